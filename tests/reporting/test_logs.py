"""The workbooks that mirror the logs leave out what says nothing, and the logs keep it."""

import pandas as pd
import pytest

from app.cli import main
from app.models import TradePlan
from app.results import load_run
from tests.support.markets import copy_of_run, run

pytestmark = pytest.mark.slow


class HoldsForAWhile:
    def decide(self, view):
        if "10:30" <= f"{view.time:%H:%M}" < "11:30":
            return TradePlan.at_market("long", 90_000, 10_000, f"At {view.last_price}.")
        return TradePlan.no_trade(f"At {view.last_price}.")


def mirror(name):
    return pd.read_excel(f"out/{name}.xlsx", engine="openpyxl")


def test_code_that_repeats_itself_fills_no_workbook():
    flags = "--decider", f"{__name__}:HoldsForAWhile", "--every", "5m"
    assert run("out", *flags, end="2023-12-27") == main(["export", "out"]) == 0
    stored = load_run("out")
    assert (len(stored.trade_log), len(stored.summary_log), len(stored.expert_log)) == (76, 74, 1)
    assert mirror("summary_log").empty
    assert mirror("expert_log").empty
    hours = [f"{hour}:00" for hour in range(10, 16)]
    changes = ["09:15", "09:20", "10:30", "10:35", "11:30", "11:35", "15:30"]
    assert mirror("trade_log")["timestamp"].dt.strftime("%H:%M").tolist() == sorted(hours + changes)


def test_a_models_mirrors_are_whole():
    stored = load_run(copy_of_run("out", model=True))
    assert main(["export", "out"]) == 0
    for name in ("trade_log", "stats_log", "expert_log", "summary_log"):
        assert mirror(name)["timestamp"].tolist() == getattr(stored, name)["timestamp"].tolist()
