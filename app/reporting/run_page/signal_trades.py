"""What the report shows of each trade on a signal: its levels over time, and any odd fill."""

from typing import Any

from app.findings.priced_run import PricedRun
from app.reporting.page import records
from app.reporting.run_page.effects import History, histories_of
from app.wording import inr, number

Row = dict[Any, Any]

_FIELDS = ["side", "entry_price", "exit_price", "beyond_level", "contract", "units"]


def signal_details(priced: PricedRun) -> list[Row]:
    """One for each row of the ledger."""
    run, ledger, risk = priced.run, priced.ledger, priced.settings.risk
    histories, mended = histories_of(run.stats_log, run.trade_log), run.trade_log["mended"].tolist()
    over_risk = ledger.index.isin(priced.statement.losses_over(risk).index) if risk else False
    rows = records(ledger[_FIELDS].assign(opposite=ledger["opposite_inr"], over_risk=over_risk))
    for row, entered in zip(rows, ledger["entry_time"], strict=True):
        history = histories[entered]
        row["levels"] = [
            {"since": int(levels.since.timestamp()), "stop": levels.stop, "target": levels.target}
            for levels in history.levels
        ]
        row["mended"] = mended[history.opening_tick]
    return rows


def fill_notes(priced: PricedRun) -> list[str]:
    """For each row of the ledger, why it did not fill where a reader would expect."""
    histories = histories_of(priced.run.stats_log, priced.run.trade_log)
    fills, at_one_price = priced.statement.fills, {}
    if priced.settings.trade != "index":
        orders = fills.groupby("trade")
        unmoved = (orders.size() == 2) & (orders["price"].nunique() == 1)
        at_one_price = orders["time"].nunique()[unmoved].to_dict()
    notes = []
    for trade in priced.ledger.to_dict("records"):
        said = []
        if trade["beyond_level"]:
            said.append(_beyond_level(trade, histories[trade["entry_time"]], priced))
        if bars := at_one_price.get(trade["trade"]):
            cause = "the contract was back where it had started"
            if bars == 1:
                cause = (
                    "both orders filled at the open of the same bar, the first after each signal"
                )
            said.append(f"It went in and out at one price, as {cause}. It paid only its costs.")
        notes.append(" ".join(said))
    return notes


def _beyond_level(trade: Row, history: History, priced: PricedRun) -> str:
    last = history.levels[-1]
    stopped = trade["exit_reason"] == "stoploss"
    name, level = ("stop", last.stop) if stopped else ("target", last.target)
    # A level that already lay behind the price when it was set was not gapped over.
    price_then = priced.run.trade_log["last_price"].iloc[last.tick]
    already_past = (price_then - level) * (trade["exit_price"] - level) > 0
    if len(history.levels) > 1 and (already_past or last.since == trade["exit_time"]):
        cause = f"The {name} was moved past the market, to {number(level)}"
    else:
        cause = f"The price gapped past the {name} of {number(level)}"
    points = f"{number(abs(trade['beyond_level']))} points {'worse' if stopped else 'better'}"
    note = f"{cause}, so the exit came at the next price, {number(trade['exit_price'])}: {points}"
    if priced.settings.trade == "index":
        note += f", or {inr(abs(trade['beyond_level']) * trade['units'])}"
    return f"{note}."
