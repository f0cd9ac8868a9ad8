"""results.xlsx: the verdict, each day's P&L and each trade, laid out for people to read."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from app.accounting import COSTS, STILL_OPEN
from app.accounting.performance import drawdown
from app.findings import cautions, excursions, slices
from app.findings.figures import Metrics
from app.findings.headline import headline, next_step
from app.findings.priced_run import PricedRun
from app.findings.slices import EXITS
from app.reporting import summary
from app.reporting.trades import endings, fill_costs, trade_notes
from app.wording import sentence
from app.writer import (
    INDENT,
    Look,
    add_sheet,
    add_table,
    excel_text,
    height_of,
    lock_notes,
    new_book,
    save,
)

_VERDICT_WIDTH = 105  # characters
_TONES = {"gain": "#0D7A5A", "loss": "#BB3529", "doubt": "#A86708", "": "#1B2129"}
_CURVES = {"Running total": "#2152C4", "Buy and hold": "#868E99", "Rule decider": "#A86708"}
_CURVES["Its usual basket"] = _CURVES["Rule decider"]
_RESULT = Look(f"#,##0.00{INDENT};[Red]-#,##0.00{INDENT}", 11, "right")
_CHARGE = Look(f"#,##0.00{INDENT}", 7, "right")
_LONG_TEXT = Look("General", 48, "left", wrap=True)
_LOOKS = {
    **dict.fromkeys(["Day's P&L", "Drawdown", *_CURVES, "Net", "Gross"], _RESULT),
    **dict.fromkeys(["Costs", "Peak margin (estimate)", *COSTS.values()], _CHARGE),
    **dict.fromkeys(["Why it entered", "Why it left", "Why not", "Legs"], _LONG_TEXT),
    "Trade": Look("0", 4, "left"),
}
_SIGNAL_COLUMNS = {
    "entry_price": "Signal to enter",
    "exit_price": "Signal to leave",
    "stoploss": "Last stop",
    "target": "Last target",
}


class _Line(NamedTuple):
    """A row of the Verdict sheet."""

    name: str
    words: str
    size: int = 11
    tone: str = ""


def write_results(path: Path, priced: PricedRun, metrics: Metrics) -> list[str]:
    """Write the workbook, and return what the user must be told of it, if anything."""
    book = new_book()
    days, cuts = _days(priced, metrics), slices.slices_of(priced)
    _add_verdict(book, priced, metrics, slices.findings(cuts) if cuts else [])
    _add_chart(book, add_table(book, "Daily P&L", days, _LOOKS), days, priced.run.info.source)
    add_table(book, "Trades", _trades(priced), _LOOKS)
    if cuts:
        add_table(book, "Slices", _slices(cuts), _LOOKS)
    add_table(book, "Fills", _fills(priced.statement.fills), _LOOKS)
    if len(priced.statement.declined):
        add_table(book, "Not traded", _declined(priced.statement.declined), _LOOKS)
    return lock_notes(path, save(book, path))


def _add_verdict(book: Any, priced: PricedRun, metrics: Metrics, findings: list[str]) -> None:
    info, top = priced.run.info, headline(metrics)
    blocks = [
        [_Line("Index", info.index), _Line("Decided by", info.source)],
        [
            _Line("Is there a real profit?", top.answer, 20, top.tone),
            _Line("", top.sentence, 13),
            _Line("What next", next_step(metrics), 13),
        ],
        _listed("Keep in mind", [*metrics.labels, *cautions.warnings(metrics)], "doubt"),
        _listed("What it rests on", cautions.rests_on(metrics)),
        [_Line(name, sentence(words)) for name, words in summary.rows(metrics).items()],
        _listed("Slices", findings),
        [_Line("The other sheets", "Money is in rupees, prices in points, and times are India's.")],
    ]
    sheet = add_sheet(book, "Verdict")
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 26, book.add_format({"bold": True, "valign": "top"}))
    sheet.set_column(1, 1, _VERDICT_WIDTH)
    lines = [line for block in blocks if block for line in [*block, _Line("", "")]]
    for row, line in enumerate(lines):
        font = {"font_size": line.size, "font_color": _TONES[line.tone]}
        style = book.add_format(font | {"valign": "top", "text_wrap": True})
        sheet.write_string(row, 0, line.name)
        sheet.write_string(row, 1, excel_text(line.words), style)
        sheet.set_row(row, height_of(line.words, _VERDICT_WIDTH * 11 // line.size, line.size))


def _listed(name: str, sentences: list[str], tone: str = "") -> list[_Line]:
    return [_Line("" if place else name, words, tone=tone) for place, words in enumerate(sentences)]


def _days(priced: PricedRun, metrics: Metrics) -> pd.DataFrame:
    total = priced.daily_pnl.cumsum()
    columns = {
        "Day": priced.marks.days.tolist(),
        "Day's P&L": priced.daily_pnl,
        "Drawdown": 0.0 - drawdown(total),
        "Running total": total,
    }
    for key, title in summary.rivals(metrics).items():
        columns[title] = priced.baseline_daily_pnl[key].cumsum()
    return pd.DataFrame(columns).round(2)


def _add_chart(book: Any, sheet: Any, days: pd.DataFrame, source: str) -> None:
    """Draw the running totals as lines, to the right of the table."""
    if days.empty:
        return
    chart = book.add_chart({"type": "line"})
    for column, name in enumerate(days.columns):
        if name in _CURVES:
            series = {
                "name": [sheet.name, 0, column],
                "categories": [sheet.name, 1, 0, len(days), 0],
                "values": [sheet.name, 1, column, len(days), column],
                "line": {"color": _CURVES[name], "width": 2 if name == "Running total" else 1},
            }
            chart.add_series(series)
    # A title that holds something like !A1 would be taken for the address of a cell.
    title = f"P&L after costs, in rupees ({excel_text(source).replace('!', ' ')})"
    chart.set_title({"name": title, "name_font": {"size": 12}})
    chart.set_legend({"position": "bottom"})
    labels = {"num_format": "d mmm yy", "label_position": "low", "major_unit": len(days) // 5 + 1}
    chart.set_x_axis({"date_axis": True, "major_unit_type": "days", **labels})
    gridlines = {"visible": True, "line": {"color": "#E3E1DA"}}
    chart.set_y_axis({"num_format": "#,##0", "major_gridlines": gridlines})
    chart.set_size({"width": 830, "height": 415})
    sheet.insert_chart(2, days.shape[1] + 1, chart)


def _trades(priced: PricedRun) -> pd.DataFrame:
    """The Trades sheet. An open position is its last row, so Net adds up to the verdict's."""
    trades, info = priced.trades, priced.run.info
    entered, left = _reasons(priced)
    if info.baskets:
        what = {"Legs": trades["legs"]}
        terms: dict[str, Any] = {"Peak margin (estimate)": trades["margin_inr"]}
    else:
        what = {"Side": trades["side"].map(str.capitalize)}
        fills = priced.statement.fills
        exits = fills[fills["purpose"] == "exit"]
        terms = {
            "Instrument": trades["contract"],
            "Units": trades["units"],
            "Entry's fill": trades["trade"].map(fills.groupby("trade")["price"].first()),
            "Exit's fill": trades["trade"].map(exits.groupby("trade")["price"].last()),
            **{title: trades[name] for name, title in _SIGNAL_COLUMNS.items()},
        }
    columns = {
        "Trade": trades["trade"],
        "Entered": trades["entry_time"],
        "Exited": trades["exit_time"],
        **what,
        "Closed by": endings(priced),
        "Net": trades["net_inr"],
        "Why it entered": entered,
        "Why it left": left,
        **terms,
        "Gross": trades["gross_inr"],
        "Costs": trades["costs_inr"],
    }
    unit = "rupees" if info.baskets else "points"
    titles = {name: f"{title}, {unit}" for name, title in excursions.COLUMNS.items()}
    reach = excursions.excursions(priced).rename(columns=titles)
    table = pd.DataFrame(columns).join(_itemised(trades)).join(reach)
    is_open = trades["exit_reason"] == STILL_OPEN
    table.loc[is_open, table.columns.isin(["Exited", _SIGNAL_COLUMNS["exit_price"]])] = None
    return table.assign(Source=info.source)


def _reasons(priced: PricedRun) -> tuple[list[str], list[str | None]]:
    """Give each trade's reasons for entering and for leaving, in the words of its plans."""
    log, fills = priced.run.trade_log, priced.statement.fills
    ticks = log[log["timestamp"].isin(fills["plan_time"])].set_index("timestamp")
    said = ticks["brief_reason"].fillna("")
    entered = said.mask(ticks["mended"], said + " (Its levels were asked for again.)")
    closing = fills.drop_duplicates("trade", keep="last").query("purpose == 'exit'")
    left = priced.trades["trade"].map(closing.set_index("trade")["plan_time"].map(said.to_dict()))
    each = zip(left.astype(object).fillna(""), trade_notes(priced), strict=True)
    why_it_left = [" ".join(texts).strip() or None for texts in each]
    return entered[priced.trades["plan_time"]].tolist(), why_it_left


def _slices(cuts: list[slices.Slice]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Split by": one.cut,
            "Slice": one.name,
            "Trades": one.trades,
            "Net": one.net_inr,
            "Won, %": round(one.won_pct, 1),
            "Luck gives such a gap, times in 100": one.p_value and one.p_value * 100,
            "Notable": "Not tested" if one.p_value is None else "Yes" if one.notable else "No",
        }
        for one in cuts
    )


def _fills(fills: pd.DataFrame) -> pd.DataFrame:
    names = ["trade", "time", "contract", "purpose", "reason", "side", "units", "price"]
    reasons = fills["reason"].map(EXITS | {"plan": "Decision", "missing_day": "A day with no bars"})
    shown = fills[names].assign(reason=reasons, costs=fill_costs(fills))
    return shown.rename(columns=str.capitalize).join(_itemised(fills))


def _itemised(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[list(COSTS)].rename(columns=COSTS)


def _declined(declined: pd.DataFrame) -> pd.DataFrame:
    names = {"entry_time": "Signal", "side": "Side", "entry_price": "Index", "reason": "Why not"}
    return declined.filter(list(names)).rename(columns=names)
