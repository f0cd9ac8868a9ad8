"""Works out a priced run's figures."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from app.accounting import COSTS, STILL_OPEN, closed, dates
from app.accounting.performance import ratio
from app.findings.bill import bill_figures
from app.findings.direction import Score, score_plans
from app.findings.figures import (
    BasketFigures,
    Bill,
    Cutoff,
    JumpedEntries,
    Loss,
    Metrics,
    OpenBasket,
    OpenPosition,
    Part,
    PeriodFigures,
    Pricing,
    SignalCounts,
    Subtotal,
    TickCounts,
)
from app.findings.intervals import bootstrap_intervals
from app.findings.luck import SIGNIFICANT, bonferroni, coin_flips
from app.findings.priced_run import PricedBaskets, PricedRun, PricedSignals
from app.findings.rests_on import rests_on
from app.findings.rows import bar_rows
from app.findings.standing import Standing, Test
from app.findings.track_record import TrackRecord, returns
from app.models.instruments import instrument_of
from app.settings.verdict import Traded
from app.wording import rupees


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
    if part := _part(priced):
        labels.append(f"Only a part of the run: the trades entered {part}.")
    across = missing_days_crossed(priced)
    crossed = priced.ledger.loc[list(map(bool, across)), ["trade", "net_inr"]]
    basket = _basket_figures(priced) if isinstance(priced, PricedBaskets) else None
    ways = {one.settings.trade: one for one in (priced, *others)}
    return Metrics(
        **vars(_tick_counts(priced.ticks)),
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
        held_across_missing_days=sorted({day for days in across for day in days}),
        trades_across_missing_days=Subtotal(
            crossed["trade"].tolist(), rupees(crossed["net_inr"].sum())
        ),
        jumped_entries=_jumped_entries(priced),
        losses_over_risk=_losses_over_risk(priced),
        basket=basket,
        part=part,
        pricings={kind: _pricing(ways[kind]) for kind in get_args(Traded) if kind in ways},
        cutoff=_cutoff(priced, intervals),
        model_bill=_bill(priced),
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
    allowed_for, metrics = metrics.tried, replace(metrics, standing=standing)
    own_tries, more_tries = metrics.settings.tried, max(metrics.tried / allowed_for, 1)

    def corrected(test: Test, p: float | None) -> float | None:
        return None if p is None else standing.corrected(test, p, own_tries)

    def on_one_side(side: PeriodFigures | None) -> PeriodFigures | None:
        return side and replace(
            side,
            p_profit_corrected=side.p_profit and bonferroni(side.p_profit, metrics.tried),
            p_value_corrected=side.p_value and bonferroni(side.p_value, metrics.tried),
            direction=_tried_more(side.direction, more_tries),
        )

    p_profit, cutoff = corrected("p_profit", metrics.p_profit), metrics.cutoff
    passed = p_profit is not None and p_profit < SIGNIFICANT
    return replace(
        metrics,
        p_profit_corrected=p_profit,
        p_value_corrected=corrected("p_value", metrics.p_value),
        days_needed=record.days_needed(metrics.p_profit, 1 if passed else metrics.tried),
        direction=_tried_more(metrics.direction, more_tries),
        cutoff=cutoff
        and Cutoff(cutoff.date, on_one_side(cutoff.before), on_one_side(cutoff.after)),
    )


def _tried_more(score: Score | None, times: float) -> Score | None:
    if score is None:
        return None
    p = min(score.p_value * times, 1.0)
    undone = score.finding == "skill" and p >= SIGNIFICANT
    return replace(score, p_value=p, finding="undecided" if undone else score.finding)


def _period_figures(priced: PricedRun, intervals: bool) -> PeriodFigures:
    run, ledger, capital = priced.run, priced.ledger, priced.settings.capital
    has_sides = isinstance(priced, PricedSignals)
    longs = ledger[ledger["side"] == "long"] if has_sides else None
    total, sharpe = bootstrap_intervals(priced.daily_pnl) if intervals else (None, None)
    return PeriodFigures(
        **vars(priced.track_record.results(capital, priced.settings.tried)),
        total_pnl_pct=float(priced.track_record.trades["pnl_pct"].sum()) if has_sides else None,
        gross_inr=rupees(ledger["gross_inr"].sum()),
        costs_inr=rupees(ledger["costs_inr"].sum()),
        cost_items_inr={name: rupees(ledger[name].sum()) for name in COSTS},
        time_in_market_pct=_time_held_pct(priced, ledger),
        time_long_pct=None if longs is None else _time_held_pct(priced, longs),
        breakeven_slippage=_breakeven_slippage(ledger),
        return_pct_interval=[end / capital * 100 for end in total] if total else None,
        sharpe_interval=list(sharpe) if sharpe else None,
        baselines={name: returns(pnl, capital) for name, pnl in priced.baseline_daily_pnl.items()},
        direction=score_plans(priced.ticks, run.info, priced.settings, run.basket_log),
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
        declined=len(priced.statement.declined),
        traded=not ledger.empty,
        gross_inr=rupees(ledger["gross_inr"].sum()),
        costs_inr=rupees(ledger["costs_inr"].sum()),
        net_inr=rupees(ledger["net_inr"].sum()),
        missing_prices=priced.statement.missing_prices,
    )


def missing_days_crossed(priced: PricedRun) -> list[list[str]]:
    """For each row of the ledger, the trading days with no bars across which it was held."""
    missing = sorted(priced.run.info.missing_days)
    days = np.array(missing, "datetime64[D]")
    first = np.searchsorted(days, dates(priced.ledger["entry_time"]), side="right")
    end = np.searchsorted(days, dates(priced.ledger["exit_time"]))
    return [missing[start:stop] for start, stop in zip(first, end, strict=True)]


def _part(priced: PricedRun) -> Part | None:
    start, end = (None if day is None else str(day) for day in (priced.first_day, priced.last_day))
    return Part(start, end) if start or end else None


def _bill(priced: PricedRun) -> Bill | None:
    run = priced.run
    if _part(priced):
        days = set(priced.marks.days.astype(str))
        calls = [call for call in run.calls if call.tag[:10] in days]
        run = replace(run, trade_log=priced.ticks, calls=calls)
    return bill_figures(run, priced.settings)


def _jumped_entries(priced: PricedRun) -> JumpedEntries | None:
    if not isinstance(priced, PricedSignals) or priced.run.info.fill_gaps:
        return None
    if not (priced.run.trade_log["order"] == "limit").any():  # a market order always fills
        return JumpedEntries(0, 0.0)
    jumped = priced.jumped
    return JumpedEntries(jumped.signal_count, rupees(jumped.ledger["net_inr"].sum()))


def _losses_over_risk(priced: PricedRun) -> list[Loss]:
    if not (isinstance(priced, PricedSignals) and priced.settings.risk):
        return []
    losses = priced.statement.losses_over(priced.settings.risk)
    return list(map(Loss, losses["trade"].tolist(), losses["gross_inr"].tolist()))


def _basket_figures(priced: PricedBaskets) -> BasketFigures:
    ledger, fills, settings = priced.ledger, priced.statement.fills, priced.settings
    peak = rupees(ledger["margin_inr"].max()) if len(ledger) else None
    points = {
        "option": settings.option_slippage,
        "future": settings.future_slippage,
        "index": settings.slippage,
    }
    traded = {instrument_of(kind) for kind in fills["type"].unique()}
    record, habit = priced.track_record, priced.baseline_daily_pnl.get("habit")
    own = record.daily_pnl - record.daily_bill
    return BasketFigures(
        peak_margin_inr=peak,
        return_on_margin_pct=ratio(ledger["net_inr"].sum() * 100, peak or 0),
        slippage_assumed={name: points[name] for name in points if name in traded},
        stops=int((fills["reason"] == "stoploss").sum()),
        stop_gap_inr=rupees(ledger["stop_gap_inr"].sum()),
        stale_trades=ledger.loc[ledger["price_note"] != "", "trade"].tolist(),
        habit=priced.habit,
        p_habit=None if habit is None else coin_flips(own, habit).p_value,
    )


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


def _open_position(priced: PricedRun) -> OpenPosition | OpenBasket | None:
    held = priced.ledger[priced.ledger["exit_reason"] == STILL_OPEN]
    if held.empty:
        return None
    row = held.iloc[0]
    entered, note = row["entry_time"].isoformat(), row["price_note"]
    money = {name: float(row[name]) for name in ("gross_inr", "costs_inr", "net_inr")}
    if isinstance(priced, PricedBaskets):
        return OpenBasket(entered, row["legs"], note, **money)
    return OpenPosition(
        side=row["side"],
        entry_time=entered,
        contract=row["last_contract"],
        price_note=note,
        units=int(row["units"]),
        last_price=float(row["exit_price"]),
        unrealized_pct=float(row["pnl_pct"]),
        **{name: float(row[name]) for name in ("entry_price", "target", "stoploss")},
        **money,
    )


def _cutoff(priced: PricedRun, intervals: bool) -> Cutoff | None:
    if (cutoff := priced.settings.model_cutoff) is None:
        return None
    day = np.datetime64(cutoff)
    before, after = (
        _period_figures(part, intervals) if len(part.ticks) else None
        for part in (priced.between(None, day), priced.between(day + 1, None))
    )
    return Cutoff(str(cutoff), before, after)
