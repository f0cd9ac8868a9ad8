"""The contents of metrics.json. A figure that is undefined is None, never NaN or 0."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import get_args

import numpy as np
import pandas as pd

from app.accounting import COSTS, OPEN, closed, dates, performance
from app.accounting.performance import ratio
from app.market.session import Floats, Times
from app.reporting.numbers import rupees
from app.settings.verdict import Instrument
from app.storage import formats
from app.verdict import luck, summary
from app.verdict.bill import bill_figures
from app.verdict.headline import headline
from app.verdict.priced_run import PricedRun
from app.verdict.rests_on import rests_on
from app.verdict.rows import bar_rows
from app.verdict.track_record import Figures, TrackRecord


def measure(priced: PricedRun, *, intervals: bool, others: Iterable[PricedRun] = ()) -> Figures:
    """Every key of metrics.json.

    Args:
        priced: the run, priced in the instrument that it is judged in.
        intervals: whether to work out the bootstrap intervals, which are slow.
        others: the same run priced in other instruments, to show beside it.
    """
    run, info, account = priced.run, priced.run.info, priced.account
    labels = list(info.labels)
    if account.synthetic:
        labels.append("Synthetic contracts: not real prices.")
    ways = {one.settings.trade: one for one in (priced, *others)}
    metrics = {
        "format_version": formats.METRICS.version,
        "decider": info.decider,
        "model": info.model,
        "labels": labels,
        "synthetic": info.synthetic,
        "blind": info.blind,
        "mode": info.mode,
        "index": info.index,
        "instrument": priced.settings.trade,
        "priced_in": account.name,
        "slippage_assumed": account.slippage,
        "complete": len(run.trade_log) >= info.planned_ticks,
        "planned_ticks": info.planned_ticks,
        **_ticks(run.trade_log),
        "signals": _signals(priced),
        "open_position": _open_position(priced),
        **_figures(priced, intervals),
        "ruin": ruin(priced.record, priced.settings.capital),
        "rests_on": rests_on(priced),
        "held_across_missing_days": _held_across(priced.ledger, info.missing_days),
        "pricings": {kind: _pricing(ways[kind]) for kind in get_args(Instrument) if kind in ways},
        "cutoff": _cutoff(priced, intervals),
        "model_bill": bill_figures(run, priced.settings),
        "settings": priced.settings.as_json(),
    }
    top = asdict(headline(metrics))
    sentence = top.pop("sentence")
    return {**metrics, "warnings": summary.warnings(metrics), "headline": top, "sentence": sentence}


def results(record: TrackRecord, capital: float, tried: int) -> Figures:
    """The figures that need only the trades and the days."""
    days, net = record.days, closed(record.ledger)["net_inr"]
    return {
        "first_day": str(days[0]) if len(days) else None,
        "last_day": str(days[-1]) if len(days) else None,
        "days": len(days),
        "trades": len(net),
        **_returns(record.daily_pnl, capital),
        "net_after_bill_inr": rupees(record.daily_pnl.sum() - record.daily_bill.sum()),
        "drawdown": _deepest_drawdown(record.daily_pnl, days),
        "win_rate_pct": ratio((net > 0).sum() * 100, len(net)),
        "profit_factor": ratio(net[net > 0].sum(), abs(net[net < 0].sum())),
        "expectancy_inr": rupees(ratio(net.sum(), len(net))),
        **record.figures(tried),
    }


def ruin(record: TrackRecord, capital: float) -> Figures | None:
    """When equity first fell to zero or below, at a trade's exit or at a day's end."""
    trades = closed(record.ledger)
    days = np.append(dates(trades["exit_time"]), record.days)
    equity = capital + np.append(trades["net_inr"].cumsum(), record.daily_pnl.cumsum())
    if not (broke := np.flatnonzero(equity <= 0)).size:
        return None
    first = broke[days[broke].argmin()]
    return {"day": str(days[first]), "equity_inr": rupees(equity[first])}


def _figures(priced: PricedRun, intervals: bool) -> Figures:
    """Money includes the open position; counts and averages of trades do not."""
    ledger, capital = priced.ledger, priced.settings.capital
    total, sharpe = luck.intervals(priced.daily_pnl) if intervals else (None, None)
    return {
        "total_pnl_pct": float(closed(ledger)["pnl_pct"].sum()),
        "gross_inr": rupees(ledger["gross_inr"].sum()),
        "costs_inr": rupees(ledger["costs_inr"].sum()),
        "cost_items_inr": {name: rupees(ledger[name].sum()) for name in COSTS},
        **results(priced.record, capital, priced.settings.tried),
        **_exposure(priced),
        "breakeven_slippage": _breakeven_slippage(ledger),
        "return_pct_interval": total and [end / capital * 100 for end in total],
        "sharpe_interval": sharpe and list(sharpe),
        "baselines": {
            "buy_and_hold": _returns(priced.hold_daily_pnl, capital),
            "rules": _returns(priced.rule_daily_pnl, capital),
        },
    }


def _returns(daily: Floats, capital: float) -> Figures:
    equity = np.cumsum(daily)
    return {
        "net_inr": rupees(daily.sum()),
        "return_pct": float(daily.sum() / capital * 100),
        "sharpe": performance.sharpe(daily),
        "sortino": performance.sortino(daily),
        "max_drawdown_inr": rupees(performance.max_drawdown(equity)),
        "max_drawdown_pct": performance.max_drawdown_pct(equity, capital),
    }


def _deepest_drawdown(daily: Floats, days: Times) -> Figures | None:
    """Its dates. A fall from the starting capital has the first day as its peak."""
    below = performance.drawdown(np.cumsum(daily))
    if not below.any():
        return None
    trough, at_a_peak = below.argmax(), np.flatnonzero(below == 0)
    recovered = at_a_peak[at_a_peak > trough]
    return {
        "peak_day": str(days[at_a_peak[at_a_peak < trough].max(initial=0)]),
        "trough_day": str(days[trough]),
        "recovered_day": str(days[recovered[0]]) if len(recovered) else None,
    }


def _ticks(trade_log: pd.DataFrame) -> Figures:
    status = trade_log["status"]
    return {
        "ticks": len(trade_log),
        "asked_ticks": int(trade_log["asked"].sum()),
        "invalid_ticks": int((status == "invalid").sum()),
        "missed_ticks": int((status == "missed").sum()),
        "trade_plans": int((status == "Trade").sum()),
        "mended_ticks": int((trade_log["mended"] & (status == "Trade")).sum()),
    }


def _signals(priced: PricedRun) -> Figures:
    statement = priced.statement
    causes = statement.declined["cause"].value_counts()
    return {
        "total": statement.signal_count,
        "taken": len(statement.ledger),
        "missing_prices": statement.missing_prices,
        "declined": {cause: int(how_many) for cause, how_many in causes.items()},
    }


def _pricing(priced: PricedRun) -> Figures:
    ledger = priced.statement.ledger
    return {
        "priced_in": priced.account.name,
        "trades": len(closed(ledger)),
        **{name: rupees(ledger[name].sum()) for name in ("gross_inr", "costs_inr", "net_inr")},
        "missing_prices": priced.statement.missing_prices,
    }


def _held_across(ledger: pd.DataFrame, days: Iterable[str]) -> list[str]:
    entered, exited = dates(ledger["entry_time"]), dates(ledger["exit_time"])
    return [
        day
        for day in days
        if ((entered < np.datetime64(day)) & (np.datetime64(day) < exited)).any()
    ]


def _exposure(priced: PricedRun) -> Figures:
    """Minutes in a position, in percent of the minutes traded. A trade lasts at least one."""
    bars, ledger, days = priced.run.bars, priced.ledger, priced.marks.days
    held = bar_rows(bars, ledger["exit_time"]) - bar_rows(bars, ledger["entry_time"])
    held = np.maximum(held, 1)
    minutes = (bar_rows(bars, pd.Series(days + 1)) - bar_rows(bars, pd.Series(days))).sum()
    return {
        "time_in_market_pct": ratio(held.sum() * 100, minutes),
        "time_long_pct": ratio(held[ledger["side"] == "long"].sum() * 100, minutes),
    }


def _breakeven_slippage(ledger: pd.DataFrame) -> float | None:
    """The slippage, in points, that would take the whole profit; None if there is none to take."""
    profit = ledger["net_inr"].sum() + ledger["slippage"].sum()
    return ratio(profit, ledger["slipped_units"].sum()) if profit > 0 else None


def _open_position(priced: PricedRun) -> Figures | None:
    held = priced.ledger[priced.ledger["exit_reason"] == OPEN]
    if held.empty:
        return None
    row = held.iloc[0]
    amounts = ("entry_price", "target", "stoploss", "gross_inr", "costs_inr", "net_inr")
    return {
        "side": row["side"],
        "entry_time": row["entry_time"].isoformat(),
        "contract": row["contract"],
        "units": int(row["units"]),
        "last_price": float(row["exit_price"]),
        "unrealized_pct": float(row["pnl_pct"]),
        **{name: float(row[name]) for name in amounts},
    }


def _cutoff(priced: PricedRun, intervals: bool) -> Figures | None:
    """Every figure again for each side of the model's cutoff; None for a side with no days."""
    if (cutoff := priced.settings.model_cutoff) is None:
        return None
    before, after = (
        _figures(part, intervals) if len(part.marks.days) else None
        for part in priced.split(np.datetime64(cutoff))
    )
    return {"date": str(cutoff), "before": before, "after": after}
