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
from app.reporting.page import sentence
from app.reporting.rounding import rounded_parts
from app.verdict import cautions, summary
from app.verdict.exits import EXITS
from app.verdict.figures import Metrics
from app.verdict.headline import headline
from app.verdict.priced_run import PricedRun
from app.verdict.report.effects import histories_of
from app.verdict.report.trades import fill_costs, trade_note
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
_RESULT = Look(f"#,##0.00{INDENT};[Red]-#,##0.00{INDENT}", 11, "right")
_CHARGE = Look(f"#,##0.00{INDENT}", 7, "right")
_LONG_TEXT = Look("General", 48, "left", wrap=True)
_LOOKS = {
    **dict.fromkeys(["Day's P&L", "Drawdown", *_CURVES, "Net", "Gross"], _RESULT),
    **dict.fromkeys(["Costs", *COSTS.values()], _CHARGE),
    **dict.fromkeys(["Why it entered", "Why it left", "Why not"], _LONG_TEXT),
    "Trade": Look("0", 4, "left"),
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
    _add_verdict(book, priced, metrics)
    days = _days(priced)
    _add_chart(add_table(book, "Daily P&L", days, _LOOKS), days, priced.run.info.source)
    add_table(book, "Trades", _trades(priced), _LOOKS)
    if priced.settings.trade != "index":
        add_table(book, "Fills", _fills(priced.statement.fills), _LOOKS)
    if len(priced.statement.declined):
        add_table(book, "Not traded", _declined(priced.statement.declined), _LOOKS)
    return lock_notes(path, save(book, path))


def _add_verdict(book: Workbook, priced: PricedRun, metrics: Metrics) -> None:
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


def _days(priced: PricedRun) -> pd.DataFrame:
    total = priced.daily_pnl.cumsum()
    columns = {
        "Day": priced.marks.days.tolist(),
        "Day's P&L": priced.daily_pnl,
        "Drawdown": 0.0 - drawdown(total),
        "Running total": total,
        "Buy and hold": priced.baseline_daily_pnl["buy_and_hold"].cumsum(),
    }
    if priced.run.info.decider != "rules":
        columns["Rule decider"] = priced.baseline_daily_pnl["rules"].cumsum()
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
    run, ledger = priced.run, priced.ledger
    histories, reasons = histories_of(run.stats_log, run.trade_log), run.trade_log["brief_reason"]
    entered, left = [], []
    for trade in ledger.to_dict("records"):
        history = histories[trade["entry_time"]]
        reason = reasons[history.opening_tick]
        mended = run.trade_log["mended"][history.opening_tick]
        entered.append(f"{reason} (Its levels were mended.)" if mended else reason)
        closing = "" if history.closing_tick is None else reasons[history.closing_tick]
        left.append(f"{closing} {trade_note(trade, history, priced)}".strip() or None)
    on_index = priced.settings.trade == "index"
    columns = {
        "Trade": ledger["trade"],
        "Entered": ledger["entry_time"],
        "Exited": ledger["exit_time"],
        "Side": ledger["side"].map(str.capitalize),
        "Closed by": ledger["exit_reason"].map(EXITS),
        "Net": ledger["net_inr"],
        "Why it entered": entered,
        "Why it left": left,
        "Instrument": f"{run.info.index} index" if on_index else ledger["contract"],
        "Units": ledger["units"],
        "Index entry": ledger["entry_price"],
        "Index exit": ledger["exit_price"],
        "Last stop": ledger["stoploss"],
        "Last target": ledger["target"],
        "Gross": ledger["gross_inr"],
        "Costs": ledger["costs_inr"],
    }
    table = pd.DataFrame(columns).join(_itemised(ledger, ledger["costs_inr"]))
    return table.assign(Source=run.info.source)


def _fills(fills: pd.DataFrame) -> pd.DataFrame:
    names = ["trade", "time", "contract", "purpose", "side", "units", "price"]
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
    return declined[list(names)].rename(columns=names)
