"""The causes that each make up a large share of a run's profit or loss."""

import numpy as np

from app.accounting import STILL_OPEN, dates
from app.findings.figures import DayShare, GroupShare, Share, TradeShare
from app.findings.priced_run import PricedRun
from app.wording import rupees

LARGE_SHARE = 1 / 3
_FEWEST_TRADES = 5  # among fewer, one always makes a large share


def rests_on(priced: PricedRun) -> list[Share]:
    trades = priced.trades
    net = float(trades["net_inr"].sum())
    if len(trades) < _FEWEST_TRADES or not net:
        return []

    def is_large(share: Share) -> bool:
        is_all = isinstance(share, GroupShare) and share.trades == len(trades)
        return share.inr / net >= LARGE_SHARE and not is_all

    trade = _largest_trade(priced, net)
    at_todays_rates = priced.at_latest_rates.trades["net_inr"].sum()
    shares = [
        trade if is_large(trade) else _largest_day(priced, net),
        *([_gaps(priced, net)] if "beyond_level" in trades else []),
        _overnight(priced, net),
        Share("old_rates", *_and_the_rest(net - at_todays_rates, net)),
    ]
    return list(filter(is_large, shares))


def _and_the_rest(amount: float, net: float) -> tuple[float, float]:
    return rupees(amount), rupees(net - amount)


def _largest_trade(priced: PricedRun, net: float) -> Share:
    trade = priced.trades.iloc[np.argmax(priced.trades["net_inr"] / net)]
    return TradeShare(
        "trade",
        *_and_the_rest(trade["net_inr"], net),
        trade=int(trade["trade"]),
        day=str(trade["exit_time"].date()),
        gap=bool(trade.get("beyond_level", 0) / net > 0),
        open=bool(trade["exit_reason"] == STILL_OPEN),
    )


def _largest_day(priced: PricedRun, net: float) -> Share:
    row = np.argmax(priced.daily_pnl / net)
    return DayShare("day", *_and_the_rest(priced.daily_pnl[row], net), str(priced.marks.days[row]))


def _gaps(priced: PricedRun, net: float) -> Share:
    """The whole result of the trades whose signal ended in a gap past a stop or a target."""
    gapped = priced.trades[priced.trades["beyond_level"] != 0]
    return GroupShare("gaps", *_and_the_rest(gapped["net_inr"].sum(), net), len(gapped))


def _overnight(priced: PricedRun, net: float) -> Share:
    trades = priced.trades
    held = trades[dates(trades["entry_time"]) != dates(trades["exit_time"])]
    return GroupShare("overnight", *_and_the_rest(held["net_inr"].sum(), net), len(held))
