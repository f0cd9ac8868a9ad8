"""The score of calls of "up" or "down", against chance and against the cost of trading them.

Every verdict scores the side of each plan with this, and `banknifty skill` a model's likelier side.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting.costs import load_rates
from app.accounting.statement import Tariff
from app.config import VerdictSettings
from app.findings.luck import SIGNIFICANT
from app.market.session import Floats, Times
from app.models import BasketPlan, Side
from app.results import RunInfo

MIN_FORECASTS = 30  # with fewer, there is no finding

Finding = Literal["none_that_pays", "skill", "undecided"]
Bools = NDArray[np.bool_]

_Z = NormalDist().inv_cdf(1 - SIGNIFICANT)


@dataclass(frozen=True)
class Score:
    finding: Finding | None  # None with too few forecasts
    forecasts: int
    hit_rate_pct: float
    interval: tuple[float, float]  # of the hit rate. Each end holds with 95% confidence.
    p_value: float  # of doing this well by chance, with the same mix of ups and downs
    break_even_pct: float  # the hit rate that pays for a round trip, on moves of the mean size
    points_per_call: float  # before costs
    round_trip_points: float
    mean_move_points: float
    said_up_pct: float
    went_up_pct: float


def score(said_up: Bools, moves: Floats, round_trips: Floats, tries: int = 1) -> Score | None:
    """Score calls. A move of zero is neither right nor wrong, and with no other there is no score.

    Args:
        said_up: each call.
        moves: the points by which the price then changed.
        round_trips: what trading each call would have cost, in points.
        tries: multiplies the p-value, where this is not the only test that was made.
    """
    moved = moves != 0
    if not moved.any():
        return None
    said_up, moves, cost = said_up[moved], moves[moved], float(round_trips[moved].mean())
    went_up, mean_move = moves > 0, float(np.abs(moves).mean())
    hits = int((said_up == went_up).sum())
    interval = hit_rate_interval(hits, len(moves))
    p = min(1.0, tries * _fisher(said_up, went_up))
    break_even = min(100.0, 50 + 50 * cost / mean_move)

    finding: Finding | None = "skill" if p < SIGNIFICANT else "undecided"
    if len(moves) < MIN_FORECASTS:
        finding = None
    elif interval[1] < break_even:
        finding = "none_that_pays"
    return Score(
        finding=finding,
        forecasts=len(moves),
        hit_rate_pct=100 * hits / len(moves),
        interval=interval,
        p_value=p,
        break_even_pct=break_even,
        points_per_call=float(np.where(said_up, moves, -moves).mean()),
        round_trip_points=cost,
        mean_move_points=mean_move,
        said_up_pct=100 * float(said_up.mean()),
        went_up_pct=100 * float(went_up.mean()),
    )


def score_plans(
    log: pd.DataFrame,
    info: RunInfo,
    settings: VerdictSettings,
    basket_log: pd.DataFrame | None = None,
) -> Score | None:
    """Score the side of each plan to trade in a `trade_log`, by the move until the next tick.

    The night and the day's short last stretch are left out. A basket has a side if all its legs
    gain from the same move, so a straddle or a spread has none.
    """
    times, prices = log["timestamp"].to_numpy("datetime64[s]"), log["last_price"].to_numpy(float)
    whole_stretch = np.diff(times) == np.timedelta64(info.every, "m")
    sides = log["type"]
    if basket_log is not None and not basket_log.empty:
        plans = basket_log[basket_log["event"] == "plan"].set_index("timestamp")["note"]
        sides = log["timestamp"].map(plans.map(_side_of_basket))
    rows = np.flatnonzero(whole_stretch & sides.isin(["long", "short"]).to_numpy()[:-1])
    if not len(rows):
        return None
    days = times[rows].astype("datetime64[D]")
    # The owner of a forward run can look on each of its days.
    looks = 1 if info.mode == "backtest" else len(np.unique(days))
    return score(
        sides.isin(["long"]).to_numpy()[rows],
        prices[rows + 1] - prices[rows],
        round_trips(info.index, days, prices[rows], settings),
        settings.tried * looks,
    )


def round_trips(index: str, days: Times, prices: Floats, settings: VerdictSettings) -> Floats:
    """Give the charges and slippage of buying and selling one lot of the future, in points."""
    rates = load_rates(settings.rates)
    rates.require_index(index)
    lot = rates.lot_size(index, days)
    charges = [rates.charges(days, buy, prices, lot, index=index).values() for buy in (True, False)]
    slippage = Tariff(rates, index, settings).slippage("index", prices)
    return np.asarray(sum(map(sum, charges)) / lot + 2 * slippage)


def hit_rate_interval(hits: int, calls: int) -> tuple[float, float]:
    """Wilson's interval, in percent."""
    middle = (hits + _Z**2 / 2) / (calls + _Z**2)
    reach = _Z * math.sqrt(hits * (calls - hits) / calls + _Z**2 / 4) / (calls + _Z**2)
    return round(100 * max(0.0, middle - reach), 6), round(100 * (middle + reach), 6)


def chance_of_at_least(hits: int, tries: int, chance: float = 0.5) -> float:
    """The upper tail of the binomial distribution."""
    if not 0 < chance < 1:
        return float(hits <= chance * tries)
    log_ways = (
        math.log(math.comb(tries, n)) + n * math.log(chance) + (tries - n) * math.log1p(-chance)
        for n in range(hits, tries + 1)
    )
    return sum(map(math.exp, log_ways))


def _side_of_basket(plan: str) -> Side | None:
    legs = BasketPlan.model_validate_json(plan).legs or ()
    sides: set[Side] = {
        "long" if (leg.side == "buy") != (leg.type == "PE") else "short" for leg in legs
    }
    return sides.pop() if len(sides) == 1 else None


def _fisher(said_up: Bools, went_up: Bools) -> float:
    """Fisher's exact test: the share of all shuffles of the calls that are right as often or more.

    SciPy has it, but importing `scipy.stats` would add half a second to every run.
    """
    calls, said, went = len(said_up), int(said_up.sum()), int(went_up.sum())
    both = np.arange(max(0, said + went - calls), min(said, went) + 1)  # each count that can be
    log_factorial = np.append(0, np.log(np.arange(1, calls + 1)).cumsum())
    cells = np.array([both, said - both, went - both, calls - said - went + both])
    log_ways = -log_factorial[cells].sum(axis=0)
    ways = np.exp(log_ways - log_ways.max())
    return float(ways[both >= (said_up & went_up).sum()].sum() / ways.sum())
