"""results.xlsx: the verdict, each day's P&L and each trade, laid out for people to read."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.chart import LineChart, Reference
from openpyxl.chart.axis import DateAxis
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.drawing.line import LineProperties
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from app.accounting import COSTS
from app.accounting.performance import drawdown
from app.findings import cautions, excursions, slices
from app.findings.exits import EXITS
from app.findings.figures import Metrics
from app.findings.headline import headline
from app.findings.priced_run import PricedRun
from app.findings.rounding import rounded_parts
from app.reporting import summary
from app.reporting.trades import fill_costs, trade_notes
from app.wording import sentence
from app.writer import (
    INDENT,
    Look,
    add_sheet,
    add_table,
    excel_text,
    fill,
    height_of,
    lock_notes,
    save,
)

_VERDICT_WIDTH = 105  # characters
_TONES = {"gain": "0D7A5A", "loss": "BB3529", "doubt": "A86708", "": "1B2129"}
_CURVES = {"Running total": "2152C4", "Buy and hold": "868E99", "Rule decider": "A86708"}
_CURVES["Its habit"] = _CURVES["Rule decider"]
_RESULT = Look(f"#,##0.00{INDENT};[Red]-#,##0.00{INDENT}", 11, "right")
_CHARGE = Look(f"#,##0.00{INDENT}", 7, "right")
_LONG_TEXT = Look("General", 48, "left", wrap=True)
_LOOKS = {
    **dict.fromkeys(["Day's P&L", "Drawdown", *_CURVES, "Net", "Gross"], _RESULT),
    **dict.fromkeys(["Costs", "Peak margin (estimate)", *COSTS.values()], _CHARGE),
    **dict.fromkeys(["Why it entered", "Why it left", "Why not", "Legs"], _LONG_TEXT),
    "Trade": Look("0", 4, "left"),
}
_INDEX_COLUMNS = {
    "units": "Units",
    "entry_price": "Index entry",
    "exit_price": "Index exit",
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
    book = Workbook(write_only=True)
    days, cuts = _days(priced, metrics), slices.slices_of(priced)
    _add_verdict(book, priced, metrics, slices.findings(cuts) if cuts else [])
    _add_chart(add_table(book, "Daily P&L", days, _LOOKS), days, priced.run.info.source)
    add_table(book, "Trades", _trades(priced), _LOOKS)
    if cuts:
        add_table(book, "Slices", _slices(cuts), _LOOKS)
    add_table(book, "Fills", _fills(priced.statement.fills), _LOOKS)
    if len(priced.statement.declined):
        add_table(book, "Not traded", _declined(priced.statement.declined), _LOOKS)
    return lock_notes(path, save(book, path))


def _add_verdict(book: Workbook, priced: PricedRun, metrics: Metrics, findings: list[str]) -> None:
    info, top = priced.run.info, headline(metrics)
    blocks = [
        [_Line("Index", info.index), _Line("Decided by", info.source)],
        [
            _Line("Is there a real profit?", top.answer, 20, top.tone),
            _Line("", f"{top.sentence} {cautions.days_needed(metrics)}".strip(), 13),
        ],
        _listed("Keep in mind", [*metrics.labels, *cautions.warnings(metrics)], "doubt"),
        _listed("What it rests on", cautions.rests_on(metrics)),
        [_Line(name, sentence(words)) for name, words in summary.rows(metrics).items()],
        _listed("Slices", findings),
        [_Line("The other sheets", "Money is in rupees, prices in points, and times are India's.")],
    ]
    sheet = add_sheet(book, "Verdict")
    sheet.sheet_view.showGridLines = False
    sheet.column_dimensions["A"].width = 26
    sheet.column_dimensions["B"].width = _VERDICT_WIDTH
    lines = [line for block in blocks if block for line in [*block, _Line("", "")]]
    for number, line in enumerate(lines, 1):
        name, words = (fill(WriteOnlyCell(sheet), text or None) for text in (line.name, line.words))
        name.font = Font("Calibri", 11, bold=True)
        words.font = Font("Calibri", line.size, color=_TONES[line.tone])
        name.alignment = words.alignment = Alignment(vertical="top", wrap_text=True)
        letters = _VERDICT_WIDTH * 11 // line.size
        sheet.row_dimensions[number].height = height_of(line.words, letters, line.size)
        sheet.append([name, words])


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


def _add_chart(sheet: Any, days: pd.DataFrame, source: str) -> None:
    """The running totals as lines, to the right of the table."""
    if days.empty:
        return
    chart: Any = LineChart()  # its stubs leave the title, legend and gridlines optional
    last_row = len(days) + 1
    for column, name in enumerate(days.columns, 1):
        if name in _CURVES:
            chart.add_data(Reference(sheet, column, 1, column, last_row), titles_from_data=True)
            width = 25_000 if name == "Running total" else 12_000  # 12,700 is one point
            series = chart.series[-1]
            series.graphicalProperties.line = LineProperties(width, solidFill=_CURVES[name])
            series.smooth = False
    chart.set_categories(Reference(sheet, 1, 2, 1, last_row))
    chart.title = f"P&L after costs, in rupees ({excel_text(source)})"
    chart.title.overlay = False
    chart.legend.position = "b"
    chart.x_axis = DateAxis(crossAx=100, tickLblPos="low", delete=False)
    chart.x_axis.majorTimeUnit, chart.x_axis.majorUnit = "days", len(days) // 5 + 1
    chart.x_axis.number_format = "d mmm yy"
    chart.y_axis.crossAx, chart.y_axis.delete = chart.x_axis.axId, False
    chart.y_axis.number_format = "#,##0"
    chart.y_axis.majorGridlines.spPr = GraphicalProperties(ln=LineProperties(solidFill="E3E1DA"))
    chart.width, chart.height = 22, 11  # centimetres
    sheet.add_chart(chart, f"{get_column_letter(days.shape[1] + 2)}3")


def _trades(priced: PricedRun) -> pd.DataFrame:
    """The position still open is the last row, so that Net adds up to the verdict's figure."""
    trades, info = priced.trades, priced.run.info
    entered, left = _reasons(priced)
    if info.baskets:
        what = {"Legs": trades["legs"]}
        terms: dict[str, Any] = {"Peak margin (estimate)": trades["margin_inr"]}
    else:
        what = {"Side": trades["side"].map(str.capitalize)}
        terms = {
            "Instrument": trades["contract"],
            **{title: trades[name] for name, title in _INDEX_COLUMNS.items()},
        }
    columns = {
        "Trade": trades["trade"],
        "Entered": trades["entry_time"],
        "Exited": trades["exit_time"],
        **what,
        "Closed by": trades["exit_reason"].map(EXITS),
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
    table = pd.DataFrame(columns).join(_itemised(trades, trades["costs_inr"])).join(reach)
    return table.assign(Source=info.source)


def _reasons(priced: PricedRun) -> tuple[list[str], list[str | None]]:
    """For each trade, why it entered and why it left, in the words of the plans that did so."""
    ticks, fills = priced.run.trade_log.set_index("timestamp"), priced.statement.fills
    said = ticks["brief_reason"].fillna("")
    entered = said.mask(ticks["mended"], said + " (Its levels were asked for again.)")
    closing = fills.drop_duplicates("trade", keep="last").query("purpose == 'exit'")
    left = priced.trades["trade"].map(closing.set_index("trade")["plan_time"].map(said.to_dict()))
    each = zip(left.fillna(""), trade_notes(priced), strict=True)
    return entered[priced.trades["plan_time"]].tolist(), [
        " ".join(texts).strip() or None for texts in each
    ]


def _slices(cuts: list[slices.Slice]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Split by": one.cut,
            "Slice": one.name,
            "Trades": one.trades,
            "Net": one.net_inr,
            "Won, %": round(one.won_pct, 1),
            "p, allowing for all slices": one.p_value,
            "Notable": "Not tested" if one.p_value is None else "Yes" if one.notable else "No",
        }
        for one in cuts
    )


def _fills(fills: pd.DataFrame) -> pd.DataFrame:
    names = ["trade", "time", "contract", "purpose", "reason", "side", "units", "price"]
    costs = fill_costs(fills)
    shown = fills[names].rename(columns=str.capitalize).assign(Costs=costs)
    return shown.join(_itemised(fills, costs))


def _itemised(rows: pd.DataFrame, totals: "pd.Series[float]") -> pd.DataFrame:
    """Each row's costs in whole paise that add up to its total."""
    items = zip(rows[list(COSTS)].to_numpy(float).tolist(), totals, strict=True)
    paise = [rounded_parts(parts, total, places=2) for parts, total in items]
    return pd.DataFrame(paise, rows.index, list(COSTS.values()))


def _declined(declined: pd.DataFrame) -> pd.DataFrame:
    names = {"entry_time": "Signal", "side": "Side", "entry_price": "Index", "reason": "Why not"}
    return declined.filter(list(names)).rename(columns=names)
