"""Works out a priced run's figures."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from app.accounting import COSTS, STILL_OPEN, closed, dates, direction
from app.accounting.baskets import legs_in_words
from app.accounting.performance import ratio
from app.config import Traded
from app.findings.bill import bill_figures
from app.findings.direction import Score, score_plans
from app.findings.figures import (
    BasketFigures,
    Bill,
    ChosenDays,
    Cutoff,
    Loss,
    Metrics,
    OpenBasket,
    OpenPosition,
    PeriodFigures,
    Pricing,
    SignalCounts,
    Subtotal,
    TickCounts,
    Timing,
)
from app.findings.luck import SIGNIFICANT, bonferroni
from app.findings.priced_run import PricedRun, plans_of
from app.findings.resampling import bootstrap_intervals, p_against_habit
from app.findings.rests_on import rests_on
from app.findings.rows import bar_rows
from app.findings.standing import Standing, Test
from app.findings.track_record import TrackRecord, returns
from app.market.session import Floats
from app.models.instruments import instrument_of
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
    crossed = priced.trades.loc[list(map(bool, across)), ["trade", "net_inr"]]
    basket = _basket_figures(priced) if info.baskets else None
    ways = {one.settings.trade: one for one in (priced, *others)}
    metrics = Metrics(
        **vars(_tick_counts(priced.ticks)),
        **vars(_period_figures(priced, intervals)),
        decider=info.decider,
        model=info.model if info.decider == "model" or info.agent else None,
        labels=labels,
        synthetic=info.synthetic,
        blind=info.blind,
        mode=info.mode,
        index=info.index,
        instrument=priced.settings.trade,
        priced_in=account.name,
        slippage_assumed=_slippage(priced, "option" if basket else priced.settings.trade),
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
        left_before_missing_days=info.leaves_before_missing_days,
        timing=_timing(priced),
        losses_over_risk=_losses_over_risk(priced),
        basket=basket,
        part=part,
        pricings={kind: _pricing(ways[kind]) for kind in get_args(Traded) if kind in ways},
        cutoff=_cutoff(priced, intervals),
        model_bill=_bill(priced),
        settings=priced.settings,
    )
    if basket and "habit" in priced.baselines:
        p_habit = _p_habit(tested_part(priced, metrics))
        return replace(metrics, basket=replace(basket, p_habit=p_habit))
    return metrics


def tested_part(priced: PricedRun, metrics: Metrics) -> PricedRun:
    """The part of the run that `metrics.tested` describes."""
    if metrics.cutoff and metrics.tested is not metrics:
        return priced.between(np.datetime64(metrics.cutoff.date) + 1, None)
    return priced


def narrowed(metrics: Metrics, part: TrackRecord) -> Metrics:
    """Replace the results, the ruin and the bill in `metrics` with those of a part of the run."""
    capital, bill = metrics.settings.capital, metrics.model_bill
    if bill and bill.cost_inr is not None:
        bill = replace(bill, cost_inr=rupees(part.daily_bill.sum()))
    results = part.results(capital, metrics.tried)
    if cutoff := metrics.cutoff:
        known = part.days <= np.datetime64(cutoff.date)
        before, after = (
            replace(side, **vars(part.on(days).results(capital, metrics.tried)))
            if side and len(days)
            else None
            for side, days in ((cutoff.before, part.days[known]), (cutoff.after, part.days[~known]))
        )
        cutoff = Cutoff(cutoff.date, before, after)
    return replace(
        metrics, **vars(results), ruin=part.ruin(capital), model_bill=bill, cutoff=cutoff
    )


def as_a_part(metrics: Metrics) -> Metrics:
    """Mark these days as only some of those that were run, so that they establish no profit."""
    return replace(metrics, part=ChosenDays(metrics.first_day, metrics.last_day))


def among(metrics: Metrics, record: TrackRecord, standing: Standing) -> Metrics:
    """Correct the tests in `metrics`, which are those of `record`, for the other variants."""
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
    run, trades, capital = priced.run, priced.trades, priced.settings.capital
    has_sides = priced.signals is not None
    longs = trades[trades["side"] == "long"] if has_sides else None
    total, sharpe = bootstrap_intervals(priced.daily_pnl) if intervals else (None, None)
    return PeriodFigures(
        **vars(priced.track_record.results(capital, priced.settings.tried)),
        total_pnl_pct=float(priced.track_record.closed["pnl_pct"].sum()) if has_sides else None,
        gross_inr=rupees(trades["gross_inr"].sum()),
        costs_inr=rupees(trades["costs_inr"].sum()),
        cost_items_inr={name: rupees(trades[name].sum()) for name in COSTS},
        time_in_market_pct=_time_held_pct(priced, trades),
        time_long_pct=None if longs is None else _time_held_pct(priced, longs),
        breakeven_slippage=_breakeven_slippage(trades),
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
        taken=len(statement.trades),
        missing_prices=statement.missing_prices,
        declined={str(cause): int(how_many) for cause, how_many in causes.items()},
    )


def _pricing(priced: PricedRun) -> Pricing:
    trades = priced.statement.trades
    return Pricing(
        priced_in=priced.account.name,
        trades=len(closed(trades)),
        declined=len(priced.statement.declined),
        traded=not trades.empty,
        gross_inr=rupees(trades["gross_inr"].sum()),
        costs_inr=rupees(trades["costs_inr"].sum()),
        net_inr=rupees(trades["net_inr"].sum()),
        missing_prices=priced.statement.missing_prices,
    )


def missing_days_crossed(priced: PricedRun) -> list[list[str]]:
    """List, for each trade, the trading days with no bars that its signal or basket crossed."""
    missing = sorted(priced.run.info.missing_days)
    days = np.array(missing, "datetime64[D]")
    first = np.searchsorted(days, dates(priced.trades["entry_time"]), side="right")
    end = np.searchsorted(days, dates(priced.trades["exit_time"]))
    return [missing[start:stop] for start, stop in zip(first, end, strict=True)]


def _part(priced: PricedRun) -> ChosenDays | None:
    start, end = (None if day is None else str(day) for day in (priced.first_day, priced.last_day))
    return ChosenDays(start, end) if start or end else None


def _bill(priced: PricedRun) -> Bill | None:
    run = priced.run
    if _part(priced):
        days = set(priced.marks.days.astype(str))
        calls = [call for call in run.calls if call.tag[:10] in days]
        run = replace(run, trade_log=priced.ticks, calls=calls)
    return bill_figures(run, priced.settings)


def _losses_over_risk(priced: PricedRun) -> list[Loss]:
    if not priced.settings.risk:
        return []
    losses = priced.statement.losses_over(priced.settings.risk)
    return list(map(Loss, losses["trade"].tolist(), losses["gross_inr"].tolist()))


def _timing(priced: PricedRun) -> Timing:
    run, minutes, simulated = priced.run, priced.thinking.minutes, None
    if priced.signals:
        statement, lots = priced.statement, priced.settings.lots
        # A signal that was too short to trade counts too, as the simulator traded it.
        unsent = statement.declined[statement.declined["cause"] == "too short"]
        units = lots * priced.account.rates.lot_size(run.info.index, dates(unsent["entry_time"]))
        taken = _points(statement.trades) * statement.trades["units"].to_numpy()
        simulated = rupees(taken.sum() + (_points(unsent) * units).sum())
    waits_for_a_model = run.info.baskets and run.info.mode == "backtest" and bool(run.calls)
    too_slow = waits_for_a_model and minutes > run.info.delay
    if run.info.decider == "model" and not run.info.baskets:  # it must keep up with its ticks
        too_slow = minutes > run.info.every
    return Timing(
        minutes, run.info.delay, too_slow, simulated, run.info.old_fills, _when_asked(priced)
    )


def _when_asked(priced: PricedRun) -> str:
    """The times of the first day's ticks, as in "every 60 minutes from 09:15 to 15:15"."""
    times = priced.ticks["timestamp"][priced.ticks["phase"] != "closing"]
    if times.empty:
        return "never"
    first_day = times[dates(times) == dates(times)[0]]
    every = priced.run.info.every
    often = "every minute" if every == 1 else f"every {every} minutes"
    return f"{often} from {first_day.iloc[0]:%H:%M} to {first_day.iloc[-1]:%H:%M}"


def _points(signals: pd.DataFrame) -> Floats:
    return np.asarray(direction(signals) * (signals["exit_price"] - signals["entry_price"]), float)


def _slippage(priced: PricedRun, instrument: str) -> float:
    """The points that an order loses, at the mean price of the run's fills in that instrument."""
    fills = priced.statement.fills
    own = fills["price"].to_numpy()[
        [instrument_of(kind) == instrument for kind in fills["type"].tolist()]
    ]
    return round(
        float(priced.account.tariff.slippage(instrument, own.mean() if len(own) else 0)), 4
    )


def _basket_figures(priced: PricedRun) -> BasketFigures:
    trades, fills = priced.trades, priced.statement.fills
    peak = rupees(trades["margin_inr"].max()) if len(trades) else None
    traded = {instrument_of(kind) for kind in fills["type"].unique()}
    habit, baseline = None, priced.run.baseline_log
    if baseline is not None and len(plans := plans_of(baseline)):
        habit = f"every day at {plans.index[0]:%H:%M}, {plans.iloc[0]}"
    return BasketFigures(
        peak_margin_inr=peak,
        return_on_margin_pct=ratio(trades["net_inr"].sum() * 100, peak or 0),
        slippage_assumed={
            name: _slippage(priced, name)
            for name in ("option", "future", "index")
            if name in traded
        },
        stops=int((fills["reason"] == "stoploss").sum()),
        stop_gap_inr=rupees(trades["stop_gap_inr"].sum()),
        stale_trades=trades.loc[trades["stale"], "trade"].tolist(),
        habit=habit,
        p_habit=None,  # `measure` sets it, once it knows which days are tested
        is_its_habit=baseline is None and priced.run.info.mode == "backtest",
    )


def _p_habit(priced: PricedRun) -> float:
    days, bill = priced.marks.days, priced.track_record.daily_bill.sum()
    own, habit = (
        trades["net_inr"].groupby(dates(trades["entry_time"])).sum().reindex(days).to_numpy()
        for trades in (priced.trades, priced.baselines["habit"].trades)
    )
    return p_against_habit(own, habit, bill)


def _time_held_pct(priced: PricedRun, trades: pd.DataFrame) -> float | None:
    """The minutes in these trades, in percent of the market's. A trade lasts at least one."""
    bars, days = priced.run.bars, priced.marks.days
    held = bar_rows(bars, trades["exit_time"]) - bar_rows(bars, trades["entry_time"])
    minutes = bar_rows(bars, pd.Series(days + 1)) - bar_rows(bars, pd.Series(days))
    return ratio(np.maximum(held, 1).sum() * 100, minutes.sum())


def _breakeven_slippage(trades: pd.DataFrame) -> float | None:
    """The slippage, in points, that would take the whole profit; None if there is none to take."""
    profit = trades["net_inr"].sum() + trades["slippage"].sum()
    return ratio(profit, trades["traded_units"].sum()) if profit > 0 else None


def _open_position(priced: PricedRun) -> OpenPosition | OpenBasket | None:
    held = priced.trades[priced.trades["exit_reason"] == STILL_OPEN]
    if held.empty:
        return None
    row = held.iloc[0]
    entered, note = row["entry_time"].isoformat(), row["price_note"]
    money = {name: float(row[name]) for name in ("gross_inr", "costs_inr", "net_inr")}
    legs = priced.statement.held[priced.statement.held["trade"] == row["trade"]]
    if priced.run.info.baskets:
        words = legs_in_words(zip(legs["contract"], legs["lots"], strict=True))
        return OpenBasket(entered, words, note, **money)
    return OpenPosition(
        side=row["side"],
        entry_time=entered,
        contract="".join(legs["contract"]),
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
