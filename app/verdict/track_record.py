"""A run's trades and days, put to the two tests: is there a profit, and is it skill?"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from app.accounting import closed, dates, direction
from app.market.session import Floats, Times
from app.verdict import profit
from app.verdict.luck import SIGNIFICANT, CoinFlips, bonferroni, coin_flips
from app.verdict.rows import Rows

Figures = dict[str, Any]

# With less than this, a verdict does not speak of luck.
MIN_TRADES = 30
MIN_DAYS = 10


@dataclass(frozen=True)
class TrackRecord:
    """It holds no bars or prompts, so a comparison can keep one for each of many runs."""

    ledger: pd.DataFrame  # with `opposite_inr`, `opposite_exit_time` and `mirrored_inr`
    days: Times
    daily_pnl: Floats
    daily_bill: Floats  # the model's, in rupees; zeros if it cannot be converted
    risked: Floats  # for each day, the most that a trade entered on it stood to lose
    watched: bool  # whether its owner can look every day, and stop when it looks good

    def on(self, days: Times) -> "TrackRecord":
        """The part that falls on these days, with the trades entered on them."""
        kept = np.isin(self.days, days)
        return TrackRecord(
            self.ledger[np.isin(dates(self.ledger["entry_time"]), days)],
            self.days[kept],
            self.daily_pnl[kept],
            self.daily_bill[kept],
            self.risked[kept],
            self.watched,
        )

    @cached_property
    def flips(self) -> CoinFlips | None:
        """The more sceptical of two tests, as each flatters some style of trading.

        Against its mirror image, a streak of near targets looks like skill. Against its replay,
        whose levels never move, a trailing stop does.
        """
        if self.ledger.empty:
            return None
        net = self.ledger["net_inr"]
        # A trade whose other side had no price counts the same either way, and so proves nothing.
        actual, replayed, mirrored = (
            self.ledger[name].fillna(net).to_numpy(float)
            for name in ("net_inr", "opposite_inr", "mirrored_inr")
        )
        bets = _separate_bets(self.ledger)
        tests = [
            coin_flips(np.add.reduceat(actual, bets), np.add.reduceat(replayed, bets)),
            coin_flips(actual, mirrored),
        ]
        return replace(
            max(tests, key=lambda test: test.p_value),
            p_worse=max(test.p_worse for test in tests),
            p_bound=max(test.p_bound for test in tests),
        )

    def figures(self, tried: int) -> Figures:
        """The results of both tests, also corrected for having tried `tried` variants."""
        pnl, flips = self.daily_pnl - self.daily_bill, self.flips
        test = profit.p_watched if self.watched else profit.p_profit
        p_profit = test(pnl, self.risked) if flips else None
        return {
            "p_value": flips and flips.p_value,
            "p_worse": flips and flips.p_worse,
            "p_profit": p_profit,
            "e_value": profit.e_value(pnl, self.risked) if self.watched else None,
            "p_value_corrected": flips and flips.corrected(tried),
            "p_profit_corrected": None if p_profit is None else bonferroni(p_profit, tried),
            "days_needed": self._days_needed(p_profit, SIGNIFICANT / tried),
        }

    def _days_needed(self, p_profit: float | None, level: float) -> int | None:
        """More days at this rate until a profit is established; None if it is, or there is none."""
        pnl, days = self.daily_pnl - self.daily_bill, len(self.days)
        trades = len(closed(self.ledger))
        if p_profit is None or not trades or pnl.sum() <= 0:
            return None
        needs = [MIN_DAYS - days, math.ceil(days * (MIN_TRADES - trades) / trades)]
        if p_profit >= level:
            needs.append(profit.days_needed(pnl, self.risked, level))
            if self.watched:
                needs.append(profit.watched_days_needed(pnl, self.risked, level))
        return max(needs) if max(needs) > 0 else None


def _separate_bets(ledger: pd.DataFrame) -> Rows:
    """The first row of each bet.

    A replay that outlives its trade rides the same move as the next trade's replay. So if the next
    trade is on the same side and day, the two are one bet, and share a coin.
    """
    entered, side = ledger["entry_time"].to_numpy(), direction(ledger)
    replayed_until = np.maximum.accumulate(ledger["opposite_exit_time"].to_numpy())
    day = dates(ledger["entry_time"])
    joined = (entered[1:] < replayed_until[:-1]) & (side[1:] == side[:-1]) & (day[1:] == day[:-1])
    return np.flatnonzero(np.append(True, ~joined))
