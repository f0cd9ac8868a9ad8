"""A rehearsal is `run --delay 1`, however often it is killed."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.dataio import load_data
from app.models import TradePlan
from app.paper.recorder import SimulatedClock
from tests.paper import doomed
from tests.paper.live import at
from tests.paper.rehearsed import (
    DAYS,
    assert_equals_the_backtest,
    orders,
    rehearse,
    scalps,
    short_days,
    words,
    write_market,
)
from tests.support.markets import log, metrics
from tests.support.model_server import DROP, ModelServer

pytestmark = pytest.mark.slow

START = f"--start={DAYS[1]}"


def until(time):
    return f"--end={DAYS[1]} {time}"


@pytest.mark.long
def test_real_days_with_a_split_session_and_a_missing_day(nse_2024):
    with ModelServer(scalps) as model:
        flags = ["--start=2024-03-02", "--end=2024-03-05 10:15", "--every=1h", *model.flags]
        assert rehearse(nse_2024, *flags) == 0
        assert_equals_the_backtest(nse_2024, *flags)
    assert main(["paper", "verify", "live"]) == 0


def test_holes_a_late_open_a_split_sunday_and_a_last_day_that_is_cut_short(capsys):
    bars = short_days(first="2024-01-05")
    bars.loc[25:49, "datetime"] -= pd.Timedelta(days=1)  # Monday's bars, on the Sunday
    kept = bars.drop(index=[*range(4, 11), *range(25, 28), *range(34, 41), *range(52, 75)])
    market = write_market(Path("market"), kept)
    with (market / "calendar.toml").open("a") as file:
        file.write('[days]\n2024-01-07 = "09:15-09:24, 09:31-09:40"\n')
    with ModelServer(scalps) as model:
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
    bars = short_days(2)[:31]
    bars.loc[25:, ["open", "high", "low", "close"]] *= 0.95  # a gap past the stop
    market = write_market(Path("market"), bars)
    flags = [f"--decider={__name__}:Holder", f"--start={DAYS[0]} 09:30"]
    assert rehearse(market, *flags) == 0
    assert_equals_the_backtest(market, *flags)
    assert log("live", "stats_log")["exit_time"].eq(bars["datetime"][25]).any()
    assert orders()[1]["time"] == f"{DAYS[1]}T09:16:02"
    assert len(load_data("live/journal").df_bn_1m) == len(bars)


@pytest.mark.parametrize("kills", [2, pytest.param(12, marks=pytest.mark.long)])
def test_kills_at_seeded_moments_change_nothing_and_repeat_no_question_or_order(market, kills):
    dice = random.Random(16)
    with ModelServer(scalps) as model:
        flags = [START, until("09:30") if kills == 2 else f"--end={DAYS[2]}", *model.flags]
        command = ["paper", "--rehearse", *words("live", market, *flags)]
        endings = [doomed.run(command, dice.randint(12, 30)) for _ in range(kills)]
        assert endings == [-9] * kills
        assert main(command) == 0
        bought = len(model.requests)
        assert_equals_the_backtest(market, *flags)
    assert bought == len(model.requests) - bought
    assert [one["side"] for one in orders()] == pd.read_parquet("live/fills.parquet")[
        "side"
    ].tolist()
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


def test_a_decider_gets_its_state_back_and_a_lost_checkpoint_is_rebuilt(
    market, monkeypatch, capsys
):
    monkeypatch.setattr("tests.paper.live.Counter", Counter, raising=False)
    flags = [START, "--decider=tests.paper.live:Counter"]
    assert rehearse(market, *flags, until("09:20")) == 0
    shutil.rmtree("live/checkpoint")
    assert rehearse(market, *flags, until("09:30")) == 0
    assert_equals_the_backtest(market, *flags, until("09:30"))
    monkeypatch.setattr(Counter, "step", 3)
    assert rehearse(market, *flags, until("09:35")) == 2
    assert f"at {DAYS[1]} 09:15 the decider now plans a short" in capsys.readouterr().err


def test_a_rehearsal_stops_for_a_dead_server_or_its_budget_and_misses_nothing(market, unpriced):
    flags = [START, until("09:20"), "--retries=0"]
    with ModelServer(lambda request: DROP) as model:
        assert rehearse(market, *flags, *model.flags) == 3
    with ModelServer(scalps) as model:
        assert rehearse(market, *flags, *model.flags, "--max-calls=2") == 0
        assert len(log("live", "trade_log")) == 1
        assert rehearse(market, *flags, *model.flags) == 0
    assert log("live", "trade_log")["asked"].tolist() == [True, True]


def test_a_rehearsal_goes_on_only_from_the_same_start_on_the_same_bars(capsys, unpriced):
    bars = short_days(1)
    market = write_market(Path("market"), bars)
    assert rehearse(market, f"--end={DAYS[0]} 09:20") == 0
    assert rehearse(market, f"--start={DAYS[0]} 09:20") == 2
    assert f"--start was {DAYS[0]} 09:15" in capsys.readouterr().err
    assert rehearse(market, f"--end={DAYS[0]} 09:15") == 2
    assert "--end or the data now stops before that" in capsys.readouterr().err
    assert rehearse(market, "--fill-gaps") == 2
    assert "fill_gaps was False and is now True" in capsys.readouterr().err
    bars.loc[3, "high"] += 1
    assert rehearse(write_market(market, bars)) == 2
    assert "bars that it has played have changed" in capsys.readouterr().err


def test_a_rehearsal_cannot_be_continued_as_a_live_run(live, unpriced):
    assert rehearse("market", "--end=2024-03-06 09:15") == 0
    live.run(expect=2)
    assert "holds a rehearsal run" in live.err


def test_speed_scales_the_session_and_skips_the_night(monkeypatch):
    naps = []
    monkeypatch.setattr("app.paper.recorder.time.sleep", naps.append)
    clock = SimulatedClock(at("15:29"), speed=30)
    clock.sleep_until(at("15:29:30"))
    clock.sleep_until(at("2024-03-15 09:15"))
    assert naps == [1, 2]
