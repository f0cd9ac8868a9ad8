"""Where the money was made and lost, and how far trades went."""

from dataclasses import dataclass

import numpy as np
import pytest

from app.findings import excursions
from app.findings.priced_run import price_run
from app.findings.slices import corrected_p_values, findings, slices_of
from app.verdict import VerdictSettings
from tests.verdict.runs import Coin, Oracle, Script, World, bracket, coin_run, random_walk, steps
from tests.verdict.styles import HABITS, fat_tailed_world


def slices(run):
    return slices_of(price_run(run, VerdictSettings()))


@dataclass
class SharpInTheMorning:
    world: World

    def __post_init__(self):
        self.right, self.coin = Oracle(self.world), Coin(0, 300, 300, flat=0)

    def decide(self, view):
        if view.position:
            return Script().decide(view)
        return (self.right if view.time.hour == 9 else self.coin).decide(view)


def test_every_cut_adds_up_to_the_closed_trades():
    run = coin_run(expiries=("2024-01-04", "2024-01-11"))
    found, trades = slices(run), price_run(run, VerdictSettings()).statement.trades
    cuts = ["Entry hour", "Weekday", "Side", "Days to expiry", "Volatility at entry"]
    assert list(dict.fromkeys(one.cut for one in found)) == [*cuts, "How it ended", "Entry month"]
    for cut in cuts:
        own = [one for one in found if one.cut == cut]
        assert sum(one.trades for one in own) == len(trades)
        assert sum(one.net_inr for one in own) == pytest.approx(trades["net_inr"].sum())
    on_expiry = next(one for one in found if one.name == "Expiry day")
    assert on_expiry.trades == trades["entry_time"].dt.day.isin([4, 11]).sum()


def test_how_a_trade_ended_is_never_tested():
    assert {one.p_value for one in slices(coin_run()) if one.cut == "How it ended"} == {None}


@pytest.mark.slow
def test_an_hour_with_a_real_edge_is_notable():
    world = random_walk(100)
    found = slices(world.run(SharpInTheMorning(world), baseline=False))
    better = [one for one in found if one.net_inr / one.trades > (one.others_mean_inr or 0)]
    assert [one.name for one in better if one.notable] == ["09:00–09:59"]
    assert findings(found)[0].startswith("Entry hour: 09:00–09:59 is notable.")


def test_volatility_is_that_of_the_bars_before_the_entry():
    def bands(later_price):
        moves = {"09:15": 48_000, "09:30": 48_050, "10:20": later_price}
        run = steps(("2024-01-15", moves)).run(Script(None, bracket("long", 48_050, 900, 900)))
        return [one.name for one in slices(run) if one.cut == "Volatility at entry"]

    assert bands(48_050) == bands(48_500) == ["Low, to 0.26%"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fat tails", "rare large losses", "stormy days"])
def test_on_random_trades_at_most_one_run_in_twenty_has_a_notable_slice(kind):
    dice, notable = np.random.default_rng(0), []
    days = np.repeat(np.arange(30), 3)
    for _ in range(60):
        by_day, by_trade = dice.integers(5, size=30)[days], dice.integers(6, size=90)
        net = {
            "fat tails": dice.standard_t(3, 90) * np.where(by_trade == 0, 4, 1),
            "rare large losses": np.where(dice.random(90) < 0.05, -19.0, 1.0),
            "stormy days": (dice.standard_normal(30)[days] + dice.standard_normal(90) / 4),
        }[kind]
        members = np.column_stack([by_day[:, None] == range(5), by_trade[:, None] == range(6)])
        notable.append(corrected_p_values(net, days, members[:, members.any(0)]).min() < 0.05)
    assert np.mean(notable) <= 0.05


@pytest.mark.long
def test_that_holds_for_random_deciders_played_through_the_engine():
    world, ticks, habits = fat_tailed_world(1000, seed=2), 60 * 8, list(HABITS.values())
    notable = []
    for seed in range(200):
        first = seed * 36
        coin = Coin(seed, **habits[seed % len(habits)])
        run = world.run(coin, slice(first, first + ticks), baseline=False)
        notable.append(any(one.notable for one in slices(run)))
    print(f"{sum(notable)} of {len(notable)} runs have a notable slice")
    assert np.mean(notable) <= 0.05


def test_a_trade_went_no_further_than_the_prices_between_its_entry_and_exit():
    moves = {"09:15": 48_000, "09:20": 48_070, "09:30": 47_800}
    run = steps(("2024-01-15", moves)).run(Script(bracket("long", 48_000, 200, 100)))
    (trade,) = excursions.excursions(price_run(run, VerdictSettings())).to_dict("records")
    assert trade == {"best": 70, "target": 200, "worst": 100, "stop": 100}
