"""A baseline skips the ticks that it does not need, and trades just as it would with them."""

from datetime import time

import pandas as pd
import pytest

from app.models import BasketPlan, Leg, TradePlan
from app.results import load_run
from tests.support.markets import run_unjudged

pytestmark = pytest.mark.slow


class Buyer:
    def __init__(self, skips=None):
        self.skips = skips

    def decide(self, view):
        if view.time.time() != time(9, 20) or view.time.day == self.skips:
            return BasketPlan.keep()
        leg = Leg(side="buy", type="INDEX", stop_pct=0.4, trail=True)
        return BasketPlan(legs=[leg], max_loss=2000, take_profit=3000, exit_at=time(15, 10))


class Idle:
    def decide(self, view):
        return TradePlan.no_trade("")


def assert_same_events(one, other):
    assert len(one) > 3
    own = ["timestamp", "source", "note"]  # when a row was logged, by whom, and a plan's text
    pd.testing.assert_frame_equal(*(log.drop(columns=own, errors="ignore") for log in (one, other)))


def test_a_habit_fills_as_a_run_that_never_skips_a_day():
    flags = "--trade", "basket", "--decider", f"{__name__}:Buyer", "--every", "5m", "--delay", 7
    assert run_unjudged("always", *flags) == 0
    assert run_unjudged("skips", *flags, "--param", "skips=28") == 0
    assert_same_events(load_run("skips").baseline_log, load_run("always").basket_log)


def test_beside_a_run_of_one_minute_ticks_the_rules_decide_hourly():
    assert run_unjudged("hourly", "--decider", "rules") == 0
    assert run_unjudged("fast", "--decider", f"{__name__}:Idle", "--every", "1m") == 0
    assert_same_events(load_run("fast").baseline_log, load_run("hourly").signal_log)
