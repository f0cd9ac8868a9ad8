"""Ticks that are taken again, as on a resume."""

import pytest

from app.backtest.catch_up import retake
from app.engine import Engine
from app.errors import InputError
from app.models import Book, TradePlan
from tests.desks.session import INDEX, TICKS


class StopAboveThePrice:
    def decide(self, view):
        return TradePlan.at_market("long", view.last_price + 9, view.last_price + 1)


def test_an_impossible_plan_that_was_logged_as_invalid_stays_so_and_a_new_one_stops_the_run():
    engine = Engine(INDEX, StopAboveThePrice())
    assert retake(engine, TICKS[0], Book(), {"status": "invalid"}).decision.plan is None
    with pytest.raises(InputError, match="impossible"):
        engine.step(TICKS[0], Book())
