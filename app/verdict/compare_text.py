"""A comparison's table in words, for the terminal."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from app.reporting.numbers import UNDEFINED, inr, number, p_value, percent, points
from app.reporting.terminal import table_lines
from app.reporting.words import count
from app.verdict import summary
from app.verdict.cautions import MANY_INVALID
from app.verdict.figures import Metrics
from app.verdict.luck import SIGNIFICANT
from app.verdict.track_record import MIN_TRADES

_SENTENCES = 5  # for the top rows of a table; every run's is in its `sentence` column


def _bare_p(p: float) -> str:
    return p_value(p).removeprefix("p ").removeprefix("= ")


_GRID: dict[str, tuple[str, Callable[[Any], str]]] = {
    "run": ("Run", str),
    "trades": ("Trades", "{:,}".format),
    "net_after_bill_inr": ("Net P&L", inr),
    "sharpe": ("Sharpe", number),
    "max_drawdown_inr": ("Drawdown", inr),
    "win_rate_pct": ("Won", lambda share: percent(share, 0)),
    "p_profit_corrected": ("p profit", _bare_p),
    "p_corrected": ("p luck", _bare_p),
    "p_vs_best": ("p vs best", _bare_p),
    "answer": ("Real profit?", str),
}


def comparison_lines(table: pd.DataFrame, metrics: Mapping[str, Metrics], tried: int) -> list[str]:
    """`metrics` has those of each whole run, by its name in the table."""
    if table.empty:
        return ["No runs to compare."]
    periods = [period for _, period in table.groupby("best", sort=False)]
    first = metrics[table["run"].iloc[0]]
    instruments = " and ".join(table["priced_in"].unique())
    lines = [
        f"Priced alike: {summary.size(first.settings)} in {instruments}, with "
        f"{points(first.slippage_assumed)} of slippage.",
        f"p profit: is mean daily P&L above zero? p luck: against coin flips. Both are corrected "
        f"for trying {count(tried, 'run')}.",
        "p vs best: a paired test on daily P&L against the top row, corrected for every pair.",
        *_cautions(table, metrics),
    ]
    for period in periods:
        lines += ["", _heading(period), *_grid(period), *_spread(period), ""]
        lines += [f"{row.run}: {row.sentence}" for row in period.head(_SENTENCES).itertuples()]
        lines += [*_blind_gaps(period, metrics), *_finding(period)]
    if len(periods) > 1:
        lines += ["", "Runs in different tables cover other days or data: not comparable."]
    return lines


def _cautions(table: pd.DataFrame, metrics: Mapping[str, Metrics]) -> list[str]:
    affected: dict[str, list[str]] = {}
    for row in table.to_dict("records"):
        own = metrics[row["run"]]
        bill = own.model_bill
        doubts = {
            "WARNING: Unfinished.": not row["complete"],
            "WARNING: Many ticks got no valid reply.": row["invalid_pct"] / 100 > MANY_INVALID,
            "WARNING: Some ticks were missed.": own.missed_ticks,
            "WARNING: A position was held across a day with no bars.": own.held_across_missing_days,
            f"Under {MIN_TRADES} trades: too few to judge.": row["trades"] < MIN_TRADES,
            "Net P&L is after the model's bill.": bill and bill.cost_inr,
            "Net P&L is before the model's bill.": bill and bill.cost and not bill.cost_inr,
        }
        for caution in (*own.labels, *filter(doubts.get, doubts)):
            affected.setdefault(caution, []).append(row["run"])
    return [
        f"{caution} ({'every run' if len(names) == len(table) else ', '.join(names)})"
        for caution, names in affected.items()
    ]


def _heading(period: pd.DataFrame) -> str:
    best, left_out = period.iloc[0], period["days_left_out"].max()
    if not best["days"]:
        return "No ticks yet:"
    span = f"{best['first_day']} to {best['last_day']}, {count(best['days'], 'day')}"
    return f"{span} in common (up to {left_out:,} left out of a run):" if left_out else f"{span}:"


def _grid(period: pd.DataFrame) -> list[str]:
    rows = [[title for title, _ in _GRID.values()]]
    rows += [
        [UNDEFINED if pd.isna(row[name]) else show(row[name]) for name, (_, show) in _GRID.items()]
        for row in period.to_dict("records")
    ]
    return [f"  {line}" for line in table_lines(rows, right=range(1, len(_GRID) - 1))]


def _spread(period: pd.DataFrame) -> list[str]:
    by_group = period.groupby("group")["net_after_bill_inr"]
    groups = [(name, net) for name, net in by_group if len(net) > 1]
    lines = [
        f"  {name}: mean {inr(net.mean())}, standard deviation {inr(net.std())}, "
        f"from {inr(net.min())} to {inr(net.max())} ({len(net)} runs)"
        for name, net in sorted(groups, key=lambda group: -group[1].mean())
    ]
    return ["Spread over seeds:", *lines] if lines else []


def _blind_gaps(period: pd.DataFrame, metrics: Mapping[str, Metrics]) -> list[str]:
    """For each model that ran both ways, how much more it made when it could read the dates."""
    runs = period.assign(
        model=period["run"].map(lambda name: metrics[name].model),
        blind=period["run"].map(lambda name: metrics[name].blind),
    )
    open_, blind = (runs[runs["blind"] == way].groupby("model")["net_inr"] for way in (False, True))
    return [
        f"{model} made {inr(abs(gap))} {'less' if gap < 0 else 'more'} open than blind. "
        "A gain beyond chance from seeing real dates and prices is the sign of memory."
        for model, gap in (open_.mean() - blind.mean()).dropna().items()
    ]


def _finding(period: pd.DataFrame) -> list[str]:
    best, others = period.iloc[0], period.iloc[1:]
    if others.empty:
        return []
    beaten = int((others["p_vs_best"] < SIGNIFICANT).sum())
    lead = f"{best['run']} did best ({inr(best['net_after_bill_inr'])})"
    if not beaten:
        return [f"{lead}, but its lead could be chance."]
    whom = "every other run" if beaten == len(others) else f"{beaten} of the {len(others)} others"
    return [f"{lead}, and beats {whom} by more than chance."]
