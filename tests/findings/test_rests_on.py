"""What a result rests on is named where it matters, and only there."""

import pytest

from app.verdict import VerdictSettings, publish
from tests.verdict.runs import Oracle, Script, bracket, random_walk, steps

WIN, HOLD = bracket("long", 48_000, 50, 500), bracket("long", 48_000, 200, 200)
# Each hour the price rises by 50 points and comes back.
BUMPS = {
    "09:15": 48_000,
    **{
        f"{hour:02}:{at}": price
        for hour in range(9, 14)
        for at, price in (("30", 48_050), ("45", 48_000))
    },
}


def verdict_on(run):
    return publish(run, VerdictSettings(slippage=0), excel=False, report=False)


def parts_of(verdict):
    return {part["kind"]: part for part in verdict.metrics["rests_on"]}


def five_wins_and_a_night(next_open):
    world = steps(("2024-01-15", BUMPS), ("2024-01-16", {"09:15": next_open}))
    return verdict_on(world.run(Script(*[WIN] * 5, *[HOLD] * 3)))


def test_one_gap_is_named_as_a_trade_a_gap_and_a_night():
    verdict = five_wins_and_a_night(49_000)
    parts = parts_of(verdict)
    assert list(parts) == ["trade", "gaps", "overnight"]
    assert (parts["trade"]["trade"], parts["trade"]["day"]) == (6, "2024-01-16")
    assert parts["gaps"]["inr"] == parts["trade"]["inr"] == pytest.approx(1000 * 15 - 188, abs=1)
    assert parts["overnight"]["inr"] + parts["overnight"]["without_inr"] == pytest.approx(
        verdict.metrics["net_inr"]
    )
    assert "What the result rests on:" in verdict.lines


def test_a_loss_can_rest_on_one_trade_too():
    verdict = five_wins_and_a_night(47_000)
    assert parts_of(verdict)["gaps"]["inr"] == pytest.approx(-1000 * 15 - 183, abs=1)
    assert any(
        line.startswith("- One trade (number 6") and " lost " in line for line in verdict.lines
    )


def test_a_trade_that_is_still_open_is_not_called_closed():
    world = steps(("2024-01-15", BUMPS), ("2024-01-16", {"09:15": 48_190}))
    verdict = verdict_on(world.run(Script(*[WIN] * 5, *[HOLD] * 11)))
    assert any(line.startswith("- One trade (number 6, still open)") for line in verdict.lines)


def test_many_trades_of_one_day_are_named_as_that_day():
    world = steps(("2024-01-15", BUMPS), ("2024-01-16", {"09:15": 48_000}))
    assert parts_of(verdict_on(world.run(Script(*[WIN] * 5))))["day"]["day"] == "2024-01-15"


def test_a_profit_that_higher_charges_would_take_is_named():
    world = steps(("2024-01-15", {at: min(price, 48_020) for at, price in BUMPS.items()}))
    verdict = verdict_on(world.run(Script(*[bracket("long", 48_000, 20, 500)] * 5)))
    assert verdict.metrics["net_inr"] > 0
    assert parts_of(verdict)["old_rates"]["without_inr"] < 0


@pytest.mark.slow
def test_a_profit_that_is_spread_widely_names_nothing():
    world = random_walk()
    verdict = verdict_on(world.run(Oracle(world), independent_days=True))
    assert verdict.metrics["rests_on"] == []
    assert "What the result rests on:" not in verdict.lines
