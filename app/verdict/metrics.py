"""Works out a priced run's figures."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from app.accounting import COSTS, STILL_OPEN, closed, dates
from app.accounting.performance import ratio
from app.reporting.numbers import rupees
from app.settings.verdict import Instrument
from app.verdict.bill import bill_figures
from app.verdict.figures import (
    Cutoff,
    Metrics,
    OpenPosition,
    PeriodFigures,
    Pricing,
    SignalCounts,
    TickCounts,
)
from app.verdict.intervals import bootstrap_intervals
from app.verdict.luck import SIGNIFICANT, bonferroni
from app.verdict.priced_run import PricedRun
from app.verdict.rests_on import rests_on
from app.verdict.rows import bar_rows
from app.verdict.standing import Standing, Test
from app.verdict.track_record import TrackRecord, returns


def measure(priced: PricedRun, *, intervals: bool, others: Iterable[PricedRun] = ()) -> Metrics:
    """Every figure of the run.

    Args:
        priced: the run, in the instrument that it is judged in.
        intervals: whether to work out the bootstrap intervals, which are slow.
        others: the same run priced in other instruments, to show beside it.
    """
    run, info, account = priced.run, priced.run.info, priced.account
    labels = list(info.labels)
    if account.synthetic:
        labels.append("Synthetic contracts: not real prices.")
    ways = {one.settings.trade: one for one in (priced, *others)}
    return Metrics(
        **vars(_tick_counts(run.trade_log)),
        **vars(_period_figures(priced, intervals)),
        decider=info.decider,
        model=info.model,
        labels=labels,
        synthetic=info.synthetic,
        blind=info.blind,
        mode=info.mode,
        index=info.index,
        instrument=priced.settings.trade,
        priced_in=account.name,
        slippage_assumed=account.slippage,
        complete=len(run.trade_log) >= info.planned_ticks,
        planned_ticks=info.planned_ticks,
        signals=_signal_counts(priced),
        open_position=_open_position(priced),
        ruin=priced.track_record.ruin(priced.settings.capital),
        rests_on=rests_on(priced),
        held_across_missing_days=_held_across(priced.ledger, info.missing_days),
        pricings={kind: _pricing(ways[kind]) for kind in get_args(Instrument) if kind in ways},
        cutoff=_cutoff(priced, intervals),
        model_bill=bill_figures(run, priced.settings),
        settings=priced.settings,
    )


def narrowed(metrics: Metrics, part: TrackRecord) -> Metrics:
    """`metrics`, with the results, the ruin and the bill in rupees of a part of its record."""
    capital, bill = metrics.settings.capital, metrics.model_bill
    if bill and bill.cost_inr is not None:
        bill = replace(bill, cost_inr=rupees(part.daily_bill.sum()))
    results = part.results(capital, metrics.tried)
    return replace(metrics, **vars(results), ruin=part.ruin(capital), model_bill=bill)


def among(metrics: Metrics, record: TrackRecord, standing: Standing) -> Metrics:
    """`metrics`, which are those of `record`, with its tests corrected for the other variants."""
    own_tries, metrics = metrics.settings.tried, replace(metrics, standing=standing)

    def corrected(test: Test, p: float | None) -> float | None:
        return None if p is None else standing.corrected(test, p, own_tries)

    p_profit = corrected("p_profit", metrics.p_profit)
    passed = p_profit is not None and p_profit < SIGNIFICANT
    if cutoff := metrics.cutoff:
        sides = (
            side and _allowing_for(metrics.tried, side) for side in (cutoff.before, cutoff.after)
        )
        cutoff = Cutoff(cutoff.date, *sides)
    return replace(
        metrics,
        p_profit_corrected=p_profit,
        p_value_corrected=corrected("p_value", metrics.p_value),
        days_needed=record.days_needed(metrics.p_profit, 1 if passed else metrics.tried),
        cutoff=cutoff,
    )


def _allowing_for(tried: int, figures: PeriodFigures) -> PeriodFigures:
    return replace(
        figures,
        p_profit_corrected=figures.p_profit and bonferroni(figures.p_profit, tried),
        p_value_corrected=figures.p_value and bonferroni(figures.p_value, tried),
    )


def _period_figures(priced: PricedRun, intervals: bool) -> PeriodFigures:
    ledger, capital = priced.ledger, priced.settings.capital
    total, sharpe = bootstrap_intervals(priced.daily_pnl) if intervals else (None, None)
    return PeriodFigures(
        **vars(priced.track_record.results(capital, priced.settings.tried)),
        total_pnl_pct=float(closed(ledger)["pnl_pct"].sum()),
        gross_inr=rupees(ledger["gross_inr"].sum()),
        costs_inr=rupees(ledger["costs_inr"].sum()),
        cost_items_inr={name: rupees(ledger[name].sum()) for name in COSTS},
        time_in_market_pct=_time_held_pct(priced, ledger),
        time_long_pct=_time_held_pct(priced, ledger[ledger["side"] == "long"]),
        breakeven_slippage=_breakeven_slippage(ledger),
        return_pct_interval=[end / capital * 100 for end in total] if total else None,
        sharpe_interval=list(sharpe) if sharpe else None,
        baselines={
            "buy_and_hold": returns(priced.hold_daily_pnl, capital),
            "rules": returns(priced.rule_daily_pnl, capital),
        },
    )


def _tick_counts(trade_log: pd.DataFrame) -> TickCounts:
    status = trade_log["status"]
    return TickCounts(
        ticks=len(trade_log),
        asked_ticks=int(trade_log["asked"].sum()),
        invalid_ticks=int((status == "invalid").sum()),
        missed_ticks=int((status == "missed").sum()),
        trade_plans=int((status == "Trade").sum()),
        mended_ticks=int((trade_log["mended"] & (status == "Trade")).sum()),
    )


def _signal_counts(priced: PricedRun) -> SignalCounts:
    statement = priced.statement
    causes = statement.declined["cause"].value_counts()
    return SignalCounts(
        total=statement.signal_count,
        taken=len(statement.ledger),
        missing_prices=statement.missing_prices,
        declined={str(cause): int(how_many) for cause, how_many in causes.items()},
    )


def _pricing(priced: PricedRun) -> Pricing:
    ledger = priced.statement.ledger
    return Pricing(
        priced_in=priced.account.name,
        trades=len(closed(ledger)),
        gross_inr=rupees(ledger["gross_inr"].sum()),
        costs_inr=rupees(ledger["costs_inr"].sum()),
        net_inr=rupees(ledger["net_inr"].sum()),
        missing_prices=priced.statement.missing_prices,
    )


def _held_across(ledger: pd.DataFrame, days: Iterable[str]) -> list[str]:
    entered, exited = dates(ledger["entry_time"]), dates(ledger["exit_time"])
    return [
        day
        for day in days
        if ((entered < np.datetime64(day)) & (np.datetime64(day) < exited)).any()
    ]


def _time_held_pct(priced: PricedRun, trades: pd.DataFrame) -> float | None:
    """The minutes in these trades, in percent of the market's. A trade lasts at least one."""
    bars, days = priced.run.bars, priced.marks.days
    held = bar_rows(bars, trades["exit_time"]) - bar_rows(bars, trades["entry_time"])
    minutes = bar_rows(bars, pd.Series(days + 1)) - bar_rows(bars, pd.Series(days))
    return ratio(np.maximum(held, 1).sum() * 100, minutes.sum())


def _breakeven_slippage(ledger: pd.DataFrame) -> float | None:
    """The slippage, in points, that would take the whole profit; None if there is none to take."""
    profit = ledger["net_inr"].sum() + ledger["slippage"].sum()
    return ratio(profit, ledger["slipped_units"].sum()) if profit > 0 else None


def _open_position(priced: PricedRun) -> OpenPosition | None:
    held = priced.ledger[priced.ledger["exit_reason"] == STILL_OPEN]
    if held.empty:
        return None
    row = held.iloc[0]
    amounts = ("entry_price", "target", "stoploss", "gross_inr", "costs_inr", "net_inr")
    return OpenPosition(
        side=row["side"],
        entry_time=row["entry_time"].isoformat(),
        contract=row["contract"],
        units=int(row["units"]),
        last_price=float(row["exit_price"]),
        unrealized_pct=float(row["pnl_pct"]),
        **{name: float(row[name]) for name in amounts},
    )


def _cutoff(priced: PricedRun, intervals: bool) -> Cutoff | None:
    if (cutoff := priced.settings.model_cutoff) is None:
        return None
    before, after = (
        _period_figures(part, intervals) if len(part.marks.days) else None
        for part in priced.split(np.datetime64(cutoff))
    )
    return Cutoff(str(cutoff), before, after)
