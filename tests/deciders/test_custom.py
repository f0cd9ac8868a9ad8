"""Strategies in code: state, parameters, notebooks and market entries."""

import random
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest

from app.backtest import run_backtest
from app.config import AppConfig, Paths, VerdictSettings
from app.errors import CheckpointError, InputError
from app.models import TradePlan
from app.results import load_run
from examples.crossover import Crossover
from tests.deciders.asked import asked
from tests.support import doomed
from tests.support.markets import QUICK, assert_same_run, files_in, log, run, walk
from tests.support.paths import SAMPLE

CROSSOVER = ["--decider", "examples.crossover:Crossover"]
MINE = ["--decider", "mine:Mine"]
USES_A_HELPER = """
import helper
from app.models import TradePlan

class Mine:
    def decide(self, view):
        price = view.last_price
        return TradePlan.at_market("long", price + 100, price - helper.stop(view.time))
"""


def write_helper(body):
    Path("mine.py").write_text(USES_A_HELPER)
    Path("helper.py").write_text(f"def stop(time):\n    return {body}\n")
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


def from_python(out_dir, decider, end="2024-01-05", **settings):
    paths = settings.pop("paths", Paths(SAMPLE, out_dir))
    return run_backtest(
        AppConfig(paths, decider=decider, end=end, excel=False, report=False, **settings)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kills", "end"), [(2, "2024-01-04"), pytest.param(6, "2024-01-19", marks=pytest.mark.long)]
)
def test_decider_with_state_killed_at_seeded_moments_gives_the_unbroken_run(kills, end):
    dice = random.Random(3)
    words = ["run", "--data-dir", SAMPLE, "--out-dir", "broken", "--end", end, *CROSSOVER, *QUICK]
    reached = []
    for _ in range(kills):
        child = doomed.start([*words, "--checkpoint-interval", 0], dice.randint(100, 300))
        child.join(120)
        assert child.exitcode == -signal.SIGKILL
        reached.append(len(log("broken", "trade_log")))
    assert reached == sorted(set(reached))
    assert reached[-1] > 16  # past the point at which its state starts to matter
    assert run("broken", *CROSSOVER, end=end) == run("whole", *CROSSOVER, end=end) == 0
    assert_same_run("whole", "broken")


@pytest.mark.slow
def test_mended_helper_goes_on_unless_it_changes_a_past_plan(capsys):
    write_helper("50 / (time.hour != 13)")
    assert run("out", *MINE) == 2
    message = capsys.readouterr().err
    assert "failed at 2023-12-27 13:15" in message
    assert "helper.py, line 2): ZeroDivisionError" in message

    write_helper("50 if time.hour < 12 else 60")
    before = files_in("out")
    assert run("out", *MINE) == 2
    assert "at 2023-12-27 12:15 the decider now plans a long" in capsys.readouterr().err
    assert files_in("out") == before

    write_helper("50")
    assert run("out", *MINE, end="2023-12-27") == run("whole", *MINE, end="2023-12-27") == 0
    assert_same_run("whole", "out")


class CountsTicks:
    def __init__(self):
        self.seen = 0

    def decide(self, view):
        self.seen += 1
        return TradePlan.no_trade(str(self.seen))


@pytest.mark.slow
def test_independent_days_each_get_a_fresh_instance_also_after_a_resume():
    for end, workers in (("2023-12-28 11:15", 1), ("2023-12-29", 3)):
        from_python("out", CountsTicks, end, independent_days=True, workers=workers)
    assert "".join(log("out", "trade_log")["brief_reason"]) == "12345678" * 3


@pytest.mark.slow
def test_an_instance_is_copied_so_that_running_a_cell_again_resumes():
    mine = CountsTicks()
    for end in ("2023-12-27", "2023-12-28"):
        from_python("out", mine, end)
    assert list(log("out", "trade_log")["brief_reason"]) == list(map(str, range(1, 17)))
    assert mine.seen == 0


@pytest.mark.slow
def test_class_instance_and_flags_give_the_same_trades():
    by_class = asked("2024-01-02", decider=Crossover, params={"slow": 8, "stop": 0.002}).trades
    assert asked("2024-01-02", decider=Crossover(slow=8, stop=0.002)).trades == by_class
    run("flags", *CROSSOVER, "--param", "slow=8", "--param", "stop=0.002", end="2024-01-02")
    assert len(by_class) > 0
    assert list(load_run("flags").trades["exit_price"]) == [one.exit_price for one in by_class]
    assert "Crossover(slow=8, stop=0.002)" in log("flags", "trade_log")["source"][0]


@pytest.mark.slow
def test_class_with_no_file_runs_on_a_dataframe_and_its_result_shows_itself():
    cell = {"__name__": "__main__"}
    exec(
        compile(Path(sys.modules[Crossover.__module__].__file__).read_text(), "<cell>", "exec"),
        cell,
    )
    paths = Paths("no folder", "out", files={"banknifty_1m": walk(5)})
    verdict = from_python("out", cell["Crossover"], paths=paths)
    assert verdict.metrics["trades"] > 0
    assert "__main__:Crossover" in verdict._repr_html_()


@pytest.mark.parametrize(
    ("param", "named"),
    [
        ("stpo=1", "--param stpo: the decider examples.crossover:Crossover has no such parameter"),
        ("stop=wide", "--param stop of examples.crossover:Crossover should be a valid number"),
        ("fast=99", "crossover.py, line 15): ValueError: fast must be above 0"),
    ],
)
def test_bad_parameter_is_named_before_anything_is_written(capsys, param, named):
    assert run("out", *CROSSOVER, "--param", param) == 2
    assert named in capsys.readouterr().err
    assert not Path("out").exists()


def test_parameters_need_a_class():
    with pytest.raises(InputError, match="an instance"):
        from_python("out", Crossover(), params={"stop": 0.002})


@pytest.mark.slow
def test_changed_parameter_is_refused():
    from_python("out", Crossover, "2023-12-27", params={"stop": 0.002})
    with pytest.raises(CheckpointError, match="params was"):
        from_python("out", Crossover, params={"stop": 0.003})


@pytest.mark.slow
def test_market_entry_fills_at_the_next_open_and_pays_slippage():
    from_python("out", Crossover, "2024-01-03", every=15)
    stored = load_run("out")
    trades = stored.trades.merge(stored.bars, left_on="entry_time", right_on="datetime")
    assert len(trades) == len(stored.trades) > 3
    assert trades["entry_price"].equals(trades["open"])
    assert trades["entry_time"].isin(stored.trade_log["timestamp"]).all()

    slipped = pd.read_parquet("out/trades.parquet")
    from_python("out", Crossover, "2024-01-03", every=15, verdict=VerdictSettings(slippage=0))
    extra = slipped["costs_inr"] - pd.read_parquet("out/trades.parquet")["costs_inr"]
    at_target = slipped["exit_reason"] == "target"
    assert list((extra / slipped["units"])[at_target].round(2).unique()) == [4]  # both orders
