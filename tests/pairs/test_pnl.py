import math
import statistics

import numpy as np
import pytest

from app.config import VerdictSettings
from app.pairs.backtest import Backtest
from app.pairs.pnl import Holdings, costs_of
from app.pairs.strategy import FILLS, PairsStrategy
from tests.pairs.markets import DAY, prices, trades, walks

MOVES = prices([100, 101, 103, 107, 115, 131], [200, 200, 210, 210, 200, 200])


def test_signal_close_earns_the_move_into_the_trades_own_bar():
    book = Holdings.of(trades((2, 1, -1), (4, 0, 0)), MOVES, "signal-close")
    assert book.pnl.tolist() == [0, 0, 2 - 10, 4, 0, 0]


def test_next_close_trades_one_bar_later():
    book = Holdings.of(trades((2, 1, -1), (4, 0, 0)), MOVES, "next-close")
    assert book.pnl.tolist() == [0, 0, 0, 4, 8 + 10, 0]


def test_drawdown_counts_a_fall_from_the_start_and_within_a_day():
    figures = Holdings.of(trades((2, 1, -1)), MOVES, "signal-close").figures()
    assert (figures["total_pnl"], figures["max_drawdown"]) == (30, 8)
    assert figures["annualized_sharpe"] is None  # one day


def test_sharpe_is_that_of_daily_pnl_with_idle_days_and_overnight_gaps():
    times = [f"2024-01-0{day}T{clock}" for day in (1, 2, 3) for clock in ("09:15", "15:29")]
    market = prices([100, 104, 110, 109, 109, 120], [200] * 6, times)
    figures = Holdings.of(trades((1, 1, -1), (4, 0, 0)), market, "signal-close").figures()
    assert figures["annualized_sharpe"] == pytest.approx(
        3 / statistics.stdev([4, 5, 0]) * math.sqrt(252)
    )


def test_exposure_is_checked_on_every_bar_held_and_no_other():
    market = prices([1, 20, 10, 5, 20, 1], [90] * 6)
    figures = Holdings.of(trades((1, 1, -1), (5, 0, 0)), market, "signal-close").figures()
    assert figures["max_exposure_ratio"] == pytest.approx(85 / 95)
    assert figures["exposure_breaches"] == 1  # 80/100 is on the limit, not over it
    assert figures["first_exposure_breach"] == "2024-01-01 09:18"


def test_a_reversal_is_one_change_and_one_entry():
    figures = Holdings.of(
        trades((1, 1, -1), (2, -1, 1), (3, 0, 0)), MOVES, "signal-close"
    ).figures()
    assert (figures["total_trades_per_leg"], figures["total_spread_entries"]) == (3, 2)


def test_costs_of_one_round_trip_worked_by_hand():
    market = prices([22_000, 22_000, 22_010, 22_010], [48_100, 48_100, 48_000, 48_000])
    book = Holdings.of(trades((1, 1, -1), (3, 0, 0)), market, "signal-close")
    costs = costs_of(book, VerdictSettings(slippage=1))

    def charges(bought, sold):
        taxed = 40 + (bought + sold) * (0.0019 + 0.0001) / 100
        return taxed * 1.18 + sold * 0.0125 / 100 + bought * 0.002 / 100

    nifty, banknifty = charges(50 * 22_000, 50 * 22_010), charges(15 * 48_000, 15 * 48_100)
    assert costs.points.sum() == pytest.approx(nifty / 50 + banknifty / 15 + 4)
    assert costs.costs_inr == pytest.approx(nifty + banknifty + 2 * 65, abs=0.01)
    assert costs.gross_inr == 50 * 10 + 15 * 100


def test_an_exit_closes_the_lots_that_its_entry_opened():
    times = ["2024-04-25T15:28", "2024-04-25T15:29", "2024-04-26T09:15", "2024-04-26T09:16"]
    market = prices([22_000, 22_000, 22_010, 22_010], [48_000] * 4, times)  # NIFTY's lot halves
    costs = costs_of(
        Holdings.of(trades((1, 1, -1), (3, 0, 0)), market, "signal-close"), VerdictSettings()
    )
    assert (costs.gross_inr, costs.lot_sizes) == (500, [[50, 15]])


def test_an_open_position_is_marked_and_pays_only_its_entry():
    costs = costs_of(
        Holdings.of(trades((2, -1, 1)), MOVES, "signal-close"), VerdictSettings(lots=2)
    )
    assert costs.gross_inr == -30 * 100
    assert costs.items["slippage"].tolist() == [1 + 2]  # NIFTY's, and BANKNIFTY's


@pytest.mark.parametrize("fill", FILLS)
def test_the_table_of_trades_adds_up_to_the_figures(fill):
    closes = walks(3 * DAY)
    whole = Backtest.run(prices(*closes), PairsStrategy(), fill, VerdictSettings())
    end = whole.trades["bar"].iloc[-3:][whole.trades["nifty_position"] == 0].iloc[-1] + 1
    backtest = Backtest.run(
        prices(*np.array(closes)[:, :end]), PairsStrategy(), fill, VerdictSettings()
    )
    table, metrics = backtest.trade_table(), backtest.metrics()
    assert metrics["open_position"] is None
    assert table["pnl_points"].sum() == pytest.approx(metrics["total_pnl"])
    assert table["pnl_points"].sum() - table["cost_points"].sum() == pytest.approx(
        metrics["after_costs"]["total_pnl"]
    )
