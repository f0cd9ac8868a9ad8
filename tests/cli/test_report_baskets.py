"""`run` and `report` on baskets: which flags they take, and what the run is measured against."""

import shutil
from datetime import time
from pathlib import Path

import pandas as pd
import pytest
from pydantic import BaseModel

from app.cli import main
from app.models import BasketPlan, Leg
from app.reporting import summary
from app.results import load_run
from app.verdict import VerdictSettings, publish
from tests.support.markets import files_in, metrics, run, write_with_contracts
from tests.support.model_server import ModelServer
from tests.verdict.runs import figures_of

pytestmark = pytest.mark.slow


class Buyer:
    """Buys the index at the hour given for each weekday, and never on a day with none."""

    def __init__(self, hours=(10, 10, 10, 10, 10)):
        self.hours = hours

    def decide(self, view):
        if view.time.hour != self.hours[view.time.weekday()]:
            return BasketPlan.keep()
        return BasketPlan(legs=[Leg(side="buy", type="INDEX")], exit_at=time(15, 0))


class Opinion(BaseModel):
    argument: str


class AskingBuyer(Buyer):
    def decide(self, view):
        view.ask("Why?", Opinion)
        return super().decide(view)


def baskets(out_dir, *flags, decider="Buyer", **options):
    return run(
        out_dir, "--trade", "basket", "--decider", f"{__name__}:{decider}", *flags, **options
    )


STEERED = "--capital", 500_000, "--daily-loss", 90_000


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("baskets")
    assert baskets(out, *STEERED) == 0
    return out


@pytest.fixture
def out(finished):
    return Path(shutil.copytree(finished, "out"))


@pytest.mark.parametrize(
    "flag",
    [
        "--daily-loss 500",
        "--risk 500",
        "--lots 2",
        "--capital 1000000",
        "--margin 10",
        "--thinking-time 3",
        "--trade index",
    ],
)
def test_report_refuses_a_flag_that_can_have_no_effect_and_stores_nothing(out, capsys, flag):
    before = files_in(out)
    assert main(["report", "out", *flag.split()]) == 2
    assert flag.split()[0] in capsys.readouterr().err
    assert files_in(out) == before


def test_default_settings_keep_what_steered_the_run_and_block_no_resume(out):
    before = metrics(out)
    assert publish(load_run(out), VerdictSettings(), excel=False, report=False).metrics == before
    assert main(["report", "out", "--defaults"]) == 0
    assert metrics(out)["settings"] == before["settings"]
    assert baskets(out, end="2024-01-01") == 0
    assert metrics(out)["trades"] == before["trades"] + 1 == 4


def test_slippage_reaches_every_kind_of_leg_even_with_defaults(out):
    assert main(["report", "out", "--defaults", "--slippage", "7"]) == 0
    settings = metrics(out)["settings"]
    assert settings["slippage"] == settings["option_slippage"] == settings["future_slippage"] == 7


def test_run_refuses_lots_for_a_coded_basket(capsys):
    assert baskets("out", "--lots", 2) == 2
    assert "--lots" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_baskets_trades_and_fills_keep_the_label_of_synthetic_data(finished):
    for name in ("trades", "fills"):
        (source,) = pd.read_parquet(finished / f"{name}.parquet")["source"].unique()
        assert "synthetic data" in source


def test_only_baskets_that_may_ask_a_model_wait_a_minute_by_default(finished):
    with ModelServer(lambda request: {"argument": "Banks."}) as server:
        assert baskets("out", *server.flags, decider="AskingBuyer", end="2023-12-27") == 0
    timing = metrics("out")["timing"]
    assert (timing["delay"], timing["thinking_minutes"], timing["too_slow"]) == (1, 1, False)
    entries = [load_run(out).trades["entry_time"][0].time() for out in (finished, "out")]
    assert entries == [time(10, 15), time(10, 16)]


# The run's days are a Wednesday, a Thursday and a Friday.
@pytest.mark.parametrize(
    ("hours", "baseline_entries", "words"),
    [
        ("[0,0,10,0,10]", ["27 10:15", "28 10:15", "29 10:15"], "every day at 10:15"),
        ("[0,0,11,12,11]", ["27 11:15", "28 11:15", "29 11:15"], "every day at 11:15"),
        ("[0,0,10,11,12]", [], "no one usual"),
        ("[0,0,10,11,0]", [], "no one usual"),
    ],
)
def test_a_habit_is_the_basket_and_time_of_over_half_the_entries(hours, baseline_entries, words):
    assert baskets("out", "--param", f"hours={hours}") == 0
    stored = load_run("out")
    entries = stored.baseline_log.query("event == 'fill' and side == 'buy'")["event_time"]
    assert entries.dt.strftime("%d %H:%M").tolist() == baseline_entries
    figures = figures_of(stored)
    assert (
        (figures.basket.p_habit is not None) == ("habit" in figures.baselines) == bool(len(entries))
    )
    assert words in summary.habit(figures)


def test_compare_charges_a_baskets_legs_the_slippage_that_it_is_given(capsys):
    with_options = write_with_contracts(Path("data"), until="2024-01-03")
    flags = "--decider", "examples.straddle:Straddle"
    assert run("legs", *flags, data_dir=with_options, end="2024-01-02") == 0
    assert run("plans", "--decider", "rules", data_dir=with_options, end="2024-01-02") == 0
    assert main(["compare", "legs", "plans", "--slippage", "20"]) == 0
    said = capsys.readouterr().out
    assert "contracts, with 20 points of slippage" in said
    assert "index, with 20 points of slippage" in said
