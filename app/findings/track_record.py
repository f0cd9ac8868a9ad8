"""A run's trades and daily P&L, and the figures and tests that need nothing more."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.accounting import closed, dates, direction, performance
from app.accounting.performance import ratio
from app.findings import profit
from app.findings.figures import Drawdown, Results, Returns, Ruin, Significance
from app.findings.luck import SIGNIFICANT, CoinFlips, bonferroni, coin_flips
from app.findings.rows import Rows
from app.market.session import Floats, Times
from app.wording import rupees

# With less than this, a verdict does not speak of luck.
MIN_TRADES = 30
MIN_DAYS = 10


@dataclass(frozen=True)
class TrackRecord:
    """A run's results without its bars or prompts, so a comparison can keep many in memory."""

    trades: pd.DataFrame  # trades on signals also have `opposite_inr` and the like, for `flips`
    days: Times
    daily_pnl: Floats
    daily_bill: Floats  # the model's, in rupees; zeros if it cannot be converted
    risked: Floats  # for each day, the most that a trade entered on it stood to lose
    open_ended: bool  # its owner can look every day, and stop when it looks good

    def on(self, days: Times) -> "TrackRecord":
        """The part that falls on these days, with the trades entered on them."""
        kept = np.isin(self.days, days)
        return TrackRecord(
            self.trades[np.isin(dates(self.trades["entry_time"]), days)],
            self.days[kept],
            self.daily_pnl[kept],
            self.daily_bill[kept],
            self.risked[kept],
            self.open_ended,
        )

    @property
    def after_bill(self) -> Floats:
        """The P&L of each day, less the model's bill."""
        return self.daily_pnl - self.daily_bill

    @cached_property
    def closed(self) -> pd.DataFrame:
        return closed(self.trades)

    @cached_property
    def flips(self) -> CoinFlips | None:
        """The more sceptical of two tests, as each flatters some style of trading.

        Against its mirror image, a streak of near targets looks like skill. Against its replay,
        whose levels never move, a trailing stop does.
        """
        if self.trades.empty or "opposite_inr" not in self.trades:  # a basket has no other side
            return None
        net = self.trades["net_inr"]
        # A trade whose other side had no price counts the same either way, and so proves nothing.
        actual, replayed, mirrored = (
            self.trades[name].fillna(net).to_numpy(float)
            for name in ("net_inr", "opposite_inr", "mirrored_inr")
        )
        bets = _separate_bets(self.trades)
        tests = [
            coin_flips(np.add.reduceat(actual, bets), np.add.reduceat(replayed, bets)),
            coin_flips(actual, mirrored),
        ]
        return replace(
            max(tests, key=lambda test: test.p_value),
            p_worse=max(test.p_worse for test in tests),
            p_bound=max(test.p_bound for test in tests),
        )

    def results(self, capital: float, tried: int) -> Results:
        days, net = self.days, self.closed["net_inr"]
        return Results(
            **vars(returns(self.daily_pnl, capital)),
            **vars(self.significance(tried)),
            first_day=str(days[0]) if len(days) else None,
            last_day=str(days[-1]) if len(days) else None,
            days=len(days),
            trades=len(net),
            traded=not self.trades.empty,
            net_after_bill_inr=rupees(self.daily_pnl.sum() - self.daily_bill.sum()),
            drawdown=self._deepest_drawdown(),
            win_rate_pct=ratio((net > 0).sum() * 100, len(net)),
            profit_factor=ratio(net[net > 0].sum(), abs(net[net < 0].sum())),
            expectancy_inr=rupees(net.mean()) if len(net) else None,
        )

    def significance(self, tried: int) -> Significance:
        """The results of both tests, also corrected for having tried `tried` variants."""
        pnl, flips = self.after_bill, self.flips
        test = profit.p_open_ended if self.open_ended else profit.p_profit
        p_profit = test(pnl, self.risked) if len(self.trades) else None
        return Significance(
            p_value=flips.p_value if flips else None,
            p_worse=flips.p_worse if flips else None,
            p_profit=p_profit,
            e_value=profit.e_value(pnl, self.risked) if self.open_ended else None,
            p_value_corrected=flips.corrected(tried) if flips else None,
            p_profit_corrected=None if p_profit is None else bonferroni(p_profit, tried),
            days_needed=self.days_needed(p_profit, tried),
            tries_survived=_tries_survived(p_profit, flips),
        )

    def ruin(self, capital: float) -> Ruin | None:
        """Find when equity first fell to zero or below, at a trade's exit or at a day's end."""
        done = self.closed
        days = np.append(dates(done["exit_time"]), self.days)
        equity = capital + np.append(done["net_inr"].cumsum(), self.daily_pnl.cumsum())
        if not (broke := np.flatnonzero(equity <= 0)).size:
            return None
        first = broke[days[broke].argmin()]
        return Ruin(str(days[first]), rupees(equity[first]))

    def _deepest_drawdown(self) -> Drawdown | None:
        """Date the deepest fall. A fall from the starting capital has the first day as its peak."""
        days, below = self.days, performance.drawdown(np.cumsum(self.daily_pnl))
        if not below.any():
            return None
        trough, at_a_peak = below.argmax(), np.flatnonzero(below == 0)
        recovered = at_a_peak[at_a_peak > trough]
        return Drawdown(
            peak_day=str(days[at_a_peak[at_a_peak < trough].max(initial=0)]),
            trough_day=str(days[trough]),
            recovered_day=str(days[recovered[0]]) if len(recovered) else None,
        )

    def days_needed(self, p_profit: float | None, tried: int) -> int | None:
        """Estimate the days still needed to establish a profit. None if it is, or there is none."""
        pnl, days = self.after_bill, len(self.days)
        trades, level = len(self.closed), SIGNIFICANT / tried
        if p_profit is None or not trades or pnl.sum() <= 0:
            return None
        needs = [MIN_DAYS - days, math.ceil(days * (MIN_TRADES - trades) / trades)]
        if p_profit >= level:
            needs.append(profit.days_needed(pnl, self.risked, level))
            if self.open_ended:
                needs.append(profit.open_ended_days_needed(pnl, self.risked, level))
        return max(needs) if max(needs) > 0 else None


def returns(daily_pnl: Floats, capital: float) -> Returns:
    equity = np.cumsum(daily_pnl)
    deepest = performance.max_drawdown(equity)
    return Returns(
        net_inr=rupees(daily_pnl.sum()),
        return_pct=float(daily_pnl.sum() / capital * 100),
        sharpe=performance.sharpe(daily_pnl),
        sortino=performance.sortino(daily_pnl),
        max_drawdown_inr=None if deepest is None else rupees(deepest),
        max_drawdown_pct=performance.max_drawdown_pct(equity, capital),
    )


def _separate_bets(trades: pd.DataFrame) -> Rows:
    """The first row of each bet.

    A replay that outlives its trade rides the same move as the next trade's replay. So if the next
    trade is on the same side and day, the two are one bet, and share a coin.
    """
    entered, side = trades["entry_time"].to_numpy(), direction(trades)
    replayed_until = np.maximum.accumulate(trades["opposite_exit_time"].to_numpy())
    day = dates(trades["entry_time"])
    joined = (entered[1:] < replayed_until[:-1]) & (side[1:] == side[:-1]) & (day[1:] == day[:-1])
    return np.flatnonzero(np.append(True, ~joined))


def _tries_survived(p_profit: float | None, flips: CoinFlips | None) -> int | None:
    """The largest --tried with which both tests pass, or None if they fail at a first try."""
    if p_profit is None or max(p_profit, flips.p_value if flips else 0) >= SIGNIFICANT:
        return None
    weaker = max(p_profit, flips.p_finest if flips else 0, 1e-12)
    return math.ceil(SIGNIFICANT / weaker) - 1
