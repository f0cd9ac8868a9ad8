"""What the verdict says of entries that a bar jumped over, and of losses past --risk."""

import pandas as pd
import pytest

from app.findings.cautions import warnings
from app.findings.metrics import measure
from app.findings.priced_run import price_run
from app.models import TradePlan
from app.reporting import summary
from app.reporting.run_page.trades import tick_effects
from app.verdict import VerdictSettings
from tests.verdict.runs import Script, World, bracket, figures_of, steps

BELOW = bracket("long", 47_950, 200, 100)


def jumps(*moves):
    """Each bar is at one price, so every move is a jump."""
    bars = steps(("2024-01-15", {"09:15": 48_000, **dict(moves)})).bars
    return World(bars.assign(**dict.fromkeys(("open", "high", "low"), bars["close"])))


def test_a_jumped_entry_is_estimated_at_what_fill_gaps_makes_of_it():
    world = jumps(("09:30", 47_900), ("09:40", 47_800))
    run = world.run(Script(BELOW))
    missed, filled = figures_of(run), figures_of(world.run(Script(BELOW), fill_gaps=True))
    assert missed.trades == 0
    assert missed.jumped_entries.entries == 1
    assert missed.jumped_entries.net_inr == filled.net_inr < -1500
    assert summary.rows(missed)["Jumped entries"].startswith("1 plan never filled")
    assert filled.jumped_entries is None
    (effect,) = tick_effects(price_run(run, VerdictSettings()))[0]
    assert effect.words == "Not filled: a bar jumped over its entry"


@pytest.mark.parametrize(
    ("moves", "plans", "info"),
    [
        ([("09:30", 47_900), ("09:40", 47_950)], [BELOW], {}),
        ([("10:30", 47_900)], [BELOW], {}),
        ([("10:30", 47_900)], [bracket("long", 48_000, 900, 900), BELOW], {}),
        ([("09:45", 47_900)], [BELOW], {"square_off": "09:30"}),
    ],
    ids=["it filled later", "it was cancelled", "it only moved levels", "after the square-off"],
)
def test_other_plans_are_not_counted(moves, plans, info):
    figures = figures_of(jumps(*moves).run(Script(*plans), **info))
    assert figures.jumped_entries.entries == 0
    assert "Jumped entries" not in summary.rows(figures)


def test_a_plan_after_an_exit_at_the_opening_gap_is_counted():
    first = jumps().bars
    second = jumps(("09:30", 47_900)).bars
    second = second.assign(datetime=second["datetime"] + pd.Timedelta(days=1))
    world = World(pd.concat([first.assign(**dict.fromkeys(first.columns[1:], 48_500.0)), second]))
    plans = [bracket("long", 48_500, 100, 100)] * 8 + [BELOW]
    assert figures_of(world.run(Script(*plans))).jumped_entries.entries == 1


def test_a_trade_that_lost_more_than_the_risk_is_named():
    world = steps(("2024-01-15", {"09:15": 48_000, "10:30": 47_800, "12:30": 47_700}))
    tight, widened = bracket("long", 48_000, 900, 100), bracket("long", 48_000, 900, 200)
    plans = tight, widened, TradePlan.no_trade("flat"), bracket("long", 47_800, 900, 100)
    figures = figures_of(world.run(Script(*plans)), risk=1500)
    assert [loss.trade for loss in figures.losses_over_risk] == [1]
    assert "more than the --risk of ₹1,500, before costs: trade 1 (₹3,000)" in warnings(figures)[0]


def test_an_instrument_in_which_every_signal_was_declined_has_no_result():
    run = steps(("2024-01-15", {"09:15": 48_000})).run(Script(bracket("long", 48_000, 900, 900)))
    declined = price_run(run, VerdictSettings(risk=100))
    figures = measure(declined, intervals=False)
    figures.pricings["future"] = figures_of(run).pricings["index"]
    assert summary.rows(figures)["Side by side"].startswith(
        "index not traded (every signal was declined), future −₹"
    )
