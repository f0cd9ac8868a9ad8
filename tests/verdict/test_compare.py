import pandas as pd
import pytest

from app.findings.priced_run import price_run
from app.models import TradePlan
from app.verdict import VerdictSettings
from app.verdict.compare import compare_runs
from tests.verdict.runs import Coin, Oracle, Script, random_walk

pytestmark = pytest.mark.slow

WORLD, SETTINGS = random_walk(16), VerdictSettings()


def compared(runs, groups=None):
    comparison = compare_runs(runs, SETTINGS, groups)
    return comparison.table.set_index("run"), "\n".join(comparison.lines)


def test_the_best_comes_first_and_a_real_lead_is_significant():
    oracle = WORLD.run(Oracle(WORLD), blind=True)
    runs = {"a": WORLD.run(Coin(1)), "oracle": oracle, "b": WORLD.run(Coin(2))}
    table, text = compared(runs)
    assert table.index[0] == "oracle"
    assert (table["p_vs_best"][1:] < 0.01).all()
    assert table.loc["oracle", "p_profit_corrected"] > table.loc["oracle", "p_profit"]
    assert table["finding"].tolist() == ["profit", "loss", "loss"]
    own = price_run(runs["a"], SETTINGS)
    assert table.loc["a", "net_inr"] == pytest.approx(own.trades["net_inr"].sum())
    assert table.loc["a", "p_value"] == own.flips.p_value
    assert "beats every other run by more than luck" in text


def test_more_runs_make_the_same_lead_count_for_less():
    runs = {str(seed): WORLD.run(Coin(seed), baseline=False) for seed in range(6)}
    many, text = compared(runs)
    best, worst = many.index[[0, -1]]
    two, _ = compared({best: runs[best], worst: runs[worst]})
    assert many.loc[worst, "p_vs_best"] > 2 * two.loc[worst, "p_vs_best"]
    assert f"{best} lost least" in text


def test_identical_runs_do_not_differ():
    table, _ = compared(dict.fromkeys("ab", WORLD.run(Coin())))
    assert table["p_vs_best"].iloc[1] == 1


def test_overlapping_runs_are_compared_on_the_days_they_share():
    early, late = WORLD.run(Coin(1), slice(13 * 8)), WORLD.run(Coin(2), slice(3 * 8, None))
    table, text = compared({"early": early, "late": late})
    assert table["days"].tolist() == [10, 10]
    shared = price_run(early, SETTINGS).daily_pnl[3:].sum()
    assert table.loc["early", "net_inr"] == pytest.approx(shared)
    assert "4 Jan 2024 to 17 Jan 2024, 10 days in common" in text


def test_a_trade_that_closes_after_the_shared_days_is_still_open_on_them():
    hold, flat = TradePlan.at_market("long", 1e6, 1), TradePlan.no_trade("Enough.")
    runs = {"held": WORLD.run(Script(*[hold] * 20, flat)), "short": WORLD.run(Coin(), slice(8))}
    assert compared(runs)[0].loc["held", "trades"] == 0


def test_a_run_that_passes_only_on_the_shared_days_has_no_real_profit():
    class LuckyAtFirst(Oracle):
        def decide(self, view):
            plan = super().decide(view)
            if view.time < WORLD.ticks[10 * 8].time or not plan.side:
                return plan
            other = "short" if plan.side == "long" else "long"
            return TradePlan.at_market(other, target=plan.stoploss, stoploss=plan.target)

    lucky = WORLD.run(LuckyAtFirst(WORLD), blind=True)
    table, text = compared({"lucky": lucky, "short": WORLD.run(Coin(), slice(10 * 8))})
    assert table.loc["lucky", "p_profit_corrected"] < 0.05
    assert "Only in this part" in text
    assert "does not support trading lucky" in text


@pytest.mark.parametrize(
    "other",
    [{"ticks": slice(16, None)}, {"ticks": slice(0)}, {"ticks": slice(16), "synthetic": True}],
)
def test_runs_that_share_no_real_day_are_not_comparable(other):
    table, text = compared({"a": WORLD.run(Coin(), slice(16)), "b": WORLD.run(Coin(), **other)})
    assert table["p_vs_best"].isna().all()
    assert "not comparable" in text
    assert "did best" not in text


def test_a_group_shows_its_spread_over_seeds():
    runs = {f"seed {seed}": WORLD.run(Coin(seed)) for seed in range(3)}
    table, text = compared(runs, dict.fromkeys(runs, "coin"))
    net = table["net_inr"]
    assert table["group"].tolist() == ["coin"] * 3
    assert f"₹{abs(net.mean()):,.0f}, standard deviation ₹{net.std():,.0f}" in text


def test_the_gap_between_a_blind_and_an_open_run_is_named():
    _, text = compared({"open": WORLD.run(Oracle(WORLD)), "blind": WORLD.run(Coin(), blind=True)})
    assert "more open than blind" in text
    assert "does not support trading open" in text
    assert "beats" not in text


def test_doubtful_runs_are_named():
    runs = {
        "broken": WORLD.run(Script(*[None] * len(WORLD.ticks))),
        "stopped": WORLD.run(Coin(), planned_ticks=999, decider="rules"),
    }
    table, text = compared(runs)
    assert pd.isna(table.loc["broken", "p_value"])
    assert "no valid reply. (broken)" in text
    assert "Unfinished. (stopped)" in text
    assert "no model decided. (stopped)" in text
    assert "nan" not in text
