"""A rehearsal is `run --delay 1`, however often it is killed."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.checkpoint import logs
from app.cli import main
from app.dataio import load_data
from app.models import TradePlan
from app.paper.loop.clock import SimulatedClock
from tests.paper import doomed
from tests.paper.live import at
from tests.support.markets import QUICK, log, metrics, walk, write_data
from tests.support.model_server import DROP, ModelServer
from tests.support.paths import SAMPLE

pytestmark = pytest.mark.slow


def words(out_dir, data_dir, *flags):
    return ["--data-dir", str(data_dir), "--out-dir", out_dir, *QUICK, *flags]


def rehearse(data_dir, *flags):
    return main(["paper", "--rehearse", *words("live", data_dir, *flags)])


def assert_equals_the_backtest(data_dir, *flags):
    assert main(["run", "--delay=1", *words("backtest", data_dir, *flags)]) == 0
    for name in logs.SCHEMAS:
        ours, theirs = (log(out, name).drop(columns="source") for out in ("live", "backtest"))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    ours, theirs = (pd.read_parquet(f"{out}/trades.parquet") for out in ("live", "backtest"))
    assert len(ours) > 0
    pd.testing.assert_frame_equal(ours.drop(columns="source"), theirs.drop(columns="source"))


def test_real_days_with_a_split_session_and_a_missing_day(nse_2024):
    with ModelServer() as model:
        flags = ["--start=2024-03-02", "--end=2024-03-05 10:15", *model.flags]
        assert rehearse(nse_2024, *flags) == 0
        assert_equals_the_backtest(nse_2024, *flags)
    assert main(["paper", "verify", "live"]) == 0


def test_holes_a_late_open_a_sunday_and_a_last_day_that_is_cut_short(capsys):
    bars = walk(3, first="2024-01-04")
    bars.loc[750:, "datetime"] -= pd.Timedelta(days=1)  # Monday's bars, on the Sunday
    kept = bars.drop(index=[*range(50, 70), *range(375, 382), *range(730, 750), *range(900, 1125)])
    market = write_data(Path("market"), banknifty_1m=kept)
    with ModelServer() as model:
        assert rehearse(market, *model.flags) == 0
        out = capsys.readouterr().out
        assert_equals_the_backtest(market, *model.flags)
    assert all(line.startswith("Rehearsal: ") for line in out.splitlines() if "[journal" in line)
    assert log("live", "trade_log")["source"].str.contains("rehearsal").all()
    assert any("Rehearsal" in label for label in metrics("live")["labels"])
    assert out.count(" fill: closed") >= metrics("live")["trades"]


class Holder:
    def decide(self, view):
        return TradePlan.at_market("long", view.last_price * 1.02, view.last_price * 0.98)


def test_the_first_bar_is_kept_when_its_open_has_already_closed_a_position():
    bars = walk(2)
    bars.loc[375:, ["open", "high", "low", "close"]] *= 0.95  # a gap past the stop
    market, flags = write_data(Path("market"), banknifty_1m=bars), [f"--decider={__name__}:Holder"]
    assert rehearse(market, *flags) == 0
    assert_equals_the_backtest(market, *flags)
    assert log("live", "stats_log")["exit_time"].eq(bars["datetime"][375]).any()
    assert len(load_data("live/journal").df_bn_1m) == len(bars)


def test_kills_at_seeded_moments_change_nothing_and_no_reply_is_bought_twice():
    dice = random.Random(16)
    with ModelServer() as model:
        flags = ["--start=2023-12-28", "--end=2023-12-28 11:15", *model.flags]
        command = ["paper", "--rehearse", *words("live", SAMPLE, *flags)]
        endings = [doomed.run(command, dice.randint(5, 120)) for _ in range(3)]
        assert endings == [-9] * 3
        assert main(command) == 0
        bought = len(model.requests)
        assert_equals_the_backtest(SAMPLE, *flags)
    assert bought == len(model.requests) - bought
    assert main(["paper", "verify", "live"]) == 0


class Counter:
    """A decider with state: its side depends on how many ticks it has seen."""

    step = 1

    def __init__(self):
        self.seen = 0

    def decide(self, view):
        self.seen += self.step
        sign = 1 if self.seen % 3 else -1
        levels = view.last_price + 200 * sign, view.last_price - 200 * sign
        return TradePlan.at_market("long" if sign > 0 else "short", *levels)


def test_a_decider_gets_its_state_back_and_a_lost_checkpoint_is_rebuilt(monkeypatch, capsys):
    monkeypatch.setattr("tests.paper.live.Counter", Counter, raising=False)
    flags = ["--start=2023-12-28", "--decider=tests.paper.live:Counter"]
    assert rehearse(SAMPLE, *flags, "--end=2023-12-28 10:15") == 0
    shutil.rmtree("live/checkpoint")
    assert rehearse(SAMPLE, *flags, "--end=2023-12-28 12:15") == 0
    assert_equals_the_backtest(SAMPLE, *flags, "--end=2023-12-28 12:15")
    monkeypatch.setattr(Counter, "step", 3)
    assert rehearse(SAMPLE, *flags, "--end=2023-12-28 13:15") == 2
    assert "at 2023-12-28 09:15 the decider now plans a short" in capsys.readouterr().err


def test_a_rehearsal_stops_for_a_dead_server_or_its_budget_and_misses_nothing():
    flags = ["--start=2023-12-28", "--end=2023-12-28 10:15", "--retries=0"]
    with ModelServer(lambda request: DROP) as model:
        assert rehearse(SAMPLE, *flags, *model.flags) == 3
    with ModelServer() as model:
        assert rehearse(SAMPLE, *flags, *model.flags, "--max-calls=2") == 0
        assert len(log("live", "trade_log")) == 1
        assert rehearse(SAMPLE, *flags, *model.flags) == 0
    assert log("live", "trade_log")["asked"].tolist() == [True, True]


def test_a_rehearsal_goes_on_only_from_the_same_start_on_the_same_bars(capsys):
    bars = walk(1)
    market = write_data(Path("market"), banknifty_1m=bars)
    assert rehearse(market, "--end=2024-01-01 10:15") == 0
    assert rehearse(market, "--start=2024-01-01 10:15") == 2
    assert "--start was 2024-01-01 09:15" in capsys.readouterr().err
    assert rehearse(market, "--end=2024-01-01 09:15") == 2
    assert "--end or the data now stops before that" in capsys.readouterr().err
    bars.loc[3, "high"] += 1
    assert rehearse(write_data(market, banknifty_1m=bars)) == 2
    assert "bars that it has played have changed" in capsys.readouterr().err


def test_a_rehearsal_cannot_be_continued_as_a_live_run(live):
    assert rehearse("market", "--every=5m", "--end=2024-03-06 09:15") == 0
    live.run(expect=2)
    assert "holds a rehearsal run" in live.err


def test_speed_scales_the_session_and_skips_the_night(monkeypatch):
    naps = []
    monkeypatch.setattr("app.paper.loop.clock.time.sleep", naps.append)
    clock = SimulatedClock(at("15:29"), speed=30)
    clock.sleep_until(at("15:29:30"))
    clock.sleep_until(at("2024-03-15 09:15"))
    assert naps == [1, 2]
