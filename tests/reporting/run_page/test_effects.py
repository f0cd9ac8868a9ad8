"""The report credits each fill, move and exit to the tick that caused it."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from app.findings.priced_run import price_run
from app.models import Decision
from app.reporting.run_page.effects import tick_effects
from app.reporting.trades import trade_notes
from app.verdict import VerdictSettings
from tests.verdict.runs import Coin, Script, bracket, random_walk, steps


class Unreliable:
    """A coin that misses ticks, and can be so slow that two plans take effect on one bar."""

    def __init__(self):
        self.coin, self.dice = Coin(pullback=20, target=400, stop=300), random.Random(0)

    def decide(self, view):
        if self.dice.random() < 0.15:
            return Decision(None, fault="away", missed=True)
        arrived = view.time + timedelta(minutes=self.dice.choice([0, 3, 20]))
        return Decision(self.coin.decide(view), arrived=arrived)


@pytest.mark.parametrize("independent_days", [False, True])
def test_late_and_missed_ticks_are_credited_with_what_they_did(independent_days):
    run = random_walk().run(Unreliable(), baseline=False, independent_days=independent_days)
    priced = price_run(run, VerdictSettings())
    effects = tick_effects(priced)
    trades, seen = priced.trades.set_index("trade"), Counter()
    for tick, its_effects in zip(run.trade_log.itertuples(), effects.values(), strict=True):
        assert its_effects
        for kind, _, number in its_effects:
            seen[kind] += 1
            if number is None:  # its signal was not traded
                continue
            trade = trades.loc[number]
            if kind == "opened":
                assert (tick.type, tick.entry_at) == (trade["side"], trade["entry_price"])
                assert tick.effective_at <= trade["entry_time"]
            elif kind in ("moved", "closed"):
                assert (tick.type == trade["side"]) == (kind == "moved")
                assert trade["entry_time"] <= tick.effective_at <= trade["exit_time"]
            elif kind == "kept":
                assert trade["entry_time"] <= tick.effective_at
                assert tick.timestamp <= trade["exit_time"]
    assert seen["opened"] == len(trades)
    assert seen["moved"] == (run.stats_log["event"] == "levels").sum()
    assert seen["closed"] == run.stats_log["exit_reason"].isin(["flip", "no_trade"]).sum()
    assert min(seen[kind] for kind in ("moved", "closed", "kept", "unfilled")) > 10


def test_a_target_moved_past_the_market_is_not_called_a_gap():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_300}))
    run = world.run(Script(bracket("long", 48_000, 900, 900), bracket("long", 48_000, 100, 100)))
    (note,) = trade_notes(price_run(run, VerdictSettings()))
    assert "moved past the market, to 48,100.00" in note
    assert "200.00 points better" in note
