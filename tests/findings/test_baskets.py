"""The verdict on a run of baskets."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from app.accounting import load_rates
from app.accounting.margin import Margin
from app.errors import InputError
from app.findings import profit
from app.findings.headline import headline, next_step
from app.findings.priced_run import price_run
from app.models import BasketPlan, Leg
from app.models.instruments import Contract
from app.reporting import summary
from app.reporting.run_page.effects import tick_effects
from app.verdict import VerdictSettings, publish
from tests.desks.session import MONDAY, THURSDAY, Session, bars_of
from tests.verdict.baskets import run_of, straddle
from tests.verdict.runs import billed, verdict_on, with_info

# The call is stopped at 125, on a bar that reaches 140. The put falls to 40.
CALL = bars_of({"11:00": (100, 140, 100, 130)})
PUT = bars_of({"11:00": 40.0})


@pytest.fixture(scope="module")
def sold():
    daily = Session({"10:15": straddle(), "Tue 10:15": straddle()}, CALL, PUT)
    return run_of(Session({"10:15": straddle()}, CALL, PUT), habit=daily)


def test_the_verdict_gives_the_margin_and_what_the_stops_could_have_cost(sold):
    verdict = verdict_on(sold)
    basket = verdict.figures.basket
    assert verdict.metrics["gross_inr"] == (-25 + 60) * 10
    assert basket.peak_margin_inr == 2 * 10 * 1000 * 0.02  # the premiums cover the large move
    assert basket.return_on_margin_pct == verdict.metrics["net_inr"] / 4
    assert basket.stop_gap_inr == (140 - 125) * 10
    assert summary.stops(verdict.figures).endswith("would have cost ₹150 more")
    assert "the profit is gone at" in summary.slippage(verdict.figures)


def test_there_are_no_coin_flips_and_the_baseline_is_its_habit(sold):
    verdict = verdict_on(sold)
    rows = summary.rows(verdict.figures)
    assert verdict.metrics["p_value"] is None
    assert "Coin flips" not in rows
    assert "Direction" in rows
    assert verdict.metrics["direction"] is None
    assert list(verdict.metrics["baselines"]) == ["buy_and_hold", "habit"]
    assert "could be chance" in rows["Against its usual basket"]
    assert "every day at 10:15, sell 1 CE" in rows["Against its usual basket"]


@pytest.mark.parametrize(("complete", "words"), [(True, "same basket"), (False, "so far")])
def test_it_says_why_there_is_no_habit_to_compare_with(sold, complete, words):
    figures = verdict_on(replace(sold, baseline_log=None)).figures
    assert words in summary.habit(replace(figures, complete=complete))


def as_if_proven(figures):
    return replace(figures, trades=40, days=40, p_profit_corrected=0.01, tries_survived=4)


@pytest.mark.parametrize(
    ("seconds", "delay", "minutes", "finding"),
    [(20, 1, 1, "profit"), (20, 0, 1, "too_slow"), (130, 1, 3, "too_slow"), (130, 3, 3, "profit")],
)
def test_a_model_that_thinks_longer_than_its_delay_is_not_green(
    sold, seconds, delay, minutes, finding
):
    run = with_info(billed(sold, 1, seconds), delay=delay, blind=True)
    figures = as_if_proven(verdict_on(run).figures)
    assert headline(figures).finding == finding
    assert figures.timing.thinking_minutes == minutes
    assert summary.rows(figures)["Orders"].startswith(f"{minutes} minute")
    assert (f"--delay {minutes}" in next_step(figures)) == (finding == "too_slow")


def test_fills_of_an_earlier_release_are_not_green(sold):
    top = headline(as_if_proven(verdict_on(with_info(sold, old_fills=True)).figures))
    assert (top.finding, top.tone) == ("old_fills", "doubt")


@pytest.mark.parametrize(("p", "finding"), [(0.01, "profit"), (0.2, "not_established")])
def test_the_test_of_profit_alone_decides_the_headline(sold, p, finding):
    top = headline(replace(verdict_on(sold).figures, trades=40, days=40, p_profit_corrected=p))
    assert top.finding == finding
    assert "coin" not in top.sentence


def test_the_test_of_profit_is_told_of_a_gap_past_the_stops():
    bought = BasketPlan(legs=[Leg(side="buy", type="CE", stop_pct=5)])
    record = price_run(run_of(Session({"10:15": bought})), VerdictSettings()).track_record
    assert record.risked.tolist() == [100 * 10 / profit.PAST_THE_STOP, 0]  # the test doubles it


def test_an_open_basket_and_a_declined_one_are_reported():
    held = BasketPlan(legs=[Leg(side="sell", type="CE")])
    absent = BasketPlan(legs=[Leg(side="sell", type="CE", offset=7)])
    run = run_of(Session({"10:15": absent, "11:15": held}, bars_of({"12:00": 90.0})))
    figures = verdict_on(run).figures
    assert figures.open_position.gross_inr == 100
    assert summary.open_position(figures).startswith("a basket (sell 1 2024-01-04 1000 CE): up")
    assert summary.declined(figures).startswith("1 of 2 signals")


def test_each_tick_is_credited_with_its_orders():
    call, put = (Leg(side="sell", type=kind) for kind in ("CE", "PE"))
    plans = {
        "10:15": BasketPlan(legs=[call]),
        "12:15": BasketPlan(legs=[call, put]),
        "13:15": BasketPlan.close(),
    }
    effects = tick_effects(price_run(run_of(Session(plans)), VerdictSettings()))
    assert [effect.words for (effect,) in list(effects.values())[:6]] == [
        "Stayed flat",
        "Opened the basket",
        "The basket stayed as it was",
        "Changed the basket: sell 1 2024-01-04 1000 PE",
        "Closed the basket",
        "Stayed flat",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("plans", [{}, {"10:15": straddle()}], ids=["idle", "traded"])
def test_every_file_is_written_even_without_the_legs_bars(plans):
    run = run_of(Session(plans, CALL, PUT))
    verdict = publish(run, VerdictSettings())
    trades = pd.read_excel("out/results.xlsx", "Trades", engine="openpyxl")
    assert trades["Why it entered"].tolist() == ["Sell both."] * len(plans)
    assert trades["Net"].sum() == verdict.metrics["net_inr"]
    assert (run.out_dir / "report.html").is_file()


def test_baskets_cannot_be_priced_as_signals(sold):
    with pytest.raises(InputError, match="chose its own contracts"):
        verdict_on(sold, trade="option")


def sellers(strike, stop, runs, days):
    """The daily P&L of selling a call and a put for a day, at the price that just breaks even.

    The index moves 1% a day, and crashes by about 6% on one day in 100. A stop holds a loss to
    that many times the premium, except in a crash. Also gives what the account says was risked.
    """
    dice = np.random.default_rng(days)
    crash = dice.random(1_000_000) < 0.01
    moves = np.where(crash, dice.normal(-6, 1.5, len(crash)), dice.standard_normal(len(crash)))
    owed = np.maximum(np.abs(moves) - strike, 0)
    if stop:
        owed = np.where(crash, owed, np.minimum(owed, stop * owed.mean()))
    legs = [("CE", 100 + strike), ("PE", 100 - strike)]
    held = [(Contract("BANKNIFTY", THURSDAY, *leg), -1, owed.mean() / 2) for leg in legs]
    pnl = (owed.mean() - owed)[: runs * days].reshape(runs, days)
    return pnl, np.full(days, Margin(load_rates()).worst_loss(held, 100, MONDAY))


@pytest.mark.parametrize("days", [40, 250, pytest.param(1000, marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("strike", "stop"), [(0, None), (0, 1.25), (2, None), (2, 2), (4, None)], ids=str
)
def test_sellers_who_only_break_even_are_called_profitable_at_most_once_in_twenty(
    strike, stop, days
):
    runs, risked = sellers(strike, stop, 200, days)
    passed = np.mean([profit.p_profit(pnl, risked / profit.PAST_THE_STOP) < 0.05 for pnl in runs])
    naive = np.mean(runs.mean(1) > NormalDist().inv_cdf(0.95) * runs.std(1, ddof=1) / days**0.5)
    print(f"strike {strike}, stop {stop}, {days} days: {passed:.1%} pass, {naive:.1%} a z-test")
    assert passed <= 0.05
