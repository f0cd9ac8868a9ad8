import pandas as pd
import pytest

from app.models import Trade, TradePlan
from app.simulator import simulate_trade_from_signal, slice_intraday
from app.verdict import opposite
from app.verdict.ledger import trades_of
from tests.verdict.runs import Coin, Script, bracket, random_walk, steps

EXIT = ["exit_time", "exit_price", "exit_reason"]


def opposites(run):
    return opposite.opposite_trades(trades_of(run.stats_log, run.trade_log), run)


@pytest.mark.parametrize("cells", [100_000, 50])
@pytest.mark.parametrize(
    "coin", [Coin(1), Coin(2, 8, 8, pullback=10), Coin(3, 5, 60), Coin(4, 500, 400, holds=True)]
)
def test_the_other_side_fills_as_the_simulator_would_fill_it(coin, cells, monkeypatch):
    monkeypatch.setattr(opposite, "_CELLS", cells)
    world = random_walk()
    run = world.run(coin)
    log, trades = run.trade_log, opposites(run)
    assert len(trades) > 15
    for trade in trades.itertuples():
        later = log[log["timestamp"] > trade.entry_time]
        left = later[later["type"].isin([trade.side, "none"])]
        tick = left.iloc[0] if len(left) else log.iloc[-1]
        bars = slice_intraday(world.market.minutes, trade.entry_time, tick["timestamp"])
        plan = bracket(trade.side, trade.entry_price, coin.target, coin.stop)
        end = simulate_trade_from_signal(bars, plan)
        expected = tick["timestamp"], tick["last_price"], "no_trade" if len(left) else "open"
        if isinstance(end, Trade):
            expected = end.exit_time, end.exit_price, end.exit_reason
        assert (trade.exit_time, trade.exit_price, trade.exit_reason) == expected


def test_both_sides_of_a_near_target_can_win():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:20": 48_020, "09:40": 47_980}))
    run = world.run(Script(bracket("long", 48_000, 10, 500)))
    assert run.trades["exit_reason"].tolist() == ["target"]
    assert opposites(run)[EXIT].values.tolist() == [
        [pd.Timestamp("2024-01-15 09:40"), 47_990, "target"]
    ]


@pytest.mark.parametrize(("independent", "end"), [(False, "16 10:15"), (True, "15 15:30")])
def test_the_other_side_is_held_for_as_long_as_the_decider_keeps_its_side(independent, end):
    world = steps(*((day, {"09:15": 48_000}) for day in ("2024-01-15", "2024-01-16")))
    long = bracket("long", 48_000, 100, 100)
    script = Script(long, *[None] * 4, *[long] * 4, TradePlan.no_trade("enough"))
    run = world.run(script, independent_days=independent)
    assert opposites(run)["exit_time"].iloc[0] == pd.Timestamp(f"2024-01-{end}")
