"""Tries, the walk forward, the hold-out and the page, on a market with one planted edge."""

import json
import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from app.cli import main
from app.findings.out_of_sample import walk_forward
from app.findings.priced_run import price_run
from app.findings.ranking import Entry, rank
from app.models.instruments import Contract
from app.results import load_run
from app.sample import random_walks
from app.sweep.tries import TRIES_FILE, Tried, Tries
from app.verdict import VerdictSettings
from app.wording import inr
from tests.support.browser import PHONE, browser  # noqa: F401
from tests.sweep.sweeps import cell, metrics_of, result, table
from tests.verdict.comparison_page import opened

pytestmark = pytest.mark.slow

PRICES = ["open", "high", "low", "close"]
DAYS = pd.bdate_range("2024-06-24", periods=66)
HOLD_OUT = DAYS[33]
PLANTED, OTHER = "timer:Timer hour=10", "timer:Timer hour=15"
WALK = "train = '2 weeks'\ntest = '1 week'"
VALIDATE = f"[validate]\n{WALK}\nhold_out = {HOLD_OUT.date()}"
KEPT_BACK = "On the days kept back"
TIMER = """
from app.models import TradePlan

class Timer:
    '''Long for an hour a day. With hour=15, it is long overnight.'''

    def __init__(self, hour):
        self.hour = hour

    def decide(self, view):
        if view.time.hour != self.hour:
            return TradePlan.no_trade("Not its hour.")
        price = view.last_price
        return TradePlan.at_market("long", price + 900, price - 300, "<b>Now</b>")
"""


def market(change=lambda times: 0):
    """A random walk that also gains 300 points from 10:15 to 11:15, plus `change` each minute."""
    bars, _ = random_walks(DAYS, np.random.RandomState(1))
    times = bars["datetime"]
    rising = (times - times.dt.normalize()).between("10:15:00", "11:14:00")
    gain = 5.0 * rising + change(times)
    bars[PRICES] = bars[PRICES].add(gain.cumsum(), axis=0)
    return bars.assign(synthetic=True)


def study(folder, hours=(10, 12, 15), tail=VALIDATE, run="report = false", bars=None):
    (folder / "data").mkdir(parents=True, exist_ok=True)
    if bars is not None:
        bars.to_parquet(folder / "data" / "banknifty_1m.parquet")
    (folder / "timer.py").write_text(TIMER)
    (folder / "sweep.toml").write_text(
        f"[run]\ndecider = 'timer:Timer'\nexcel = false\n{run}\n"
        f"[grid]\nparams.hour = {list(hours)}\n{tail}"
    )
    return folder / "sweep.toml"


@pytest.fixture(scope="module")
def swept(tmp_path_factory, cluster):
    """Three variants, before --confirm."""
    path = study(tmp_path_factory.mktemp("swept"), bars=market())
    assert main(["sweep", str(path), "--scheduler", cluster.scheduler_address]) == 0
    return path


@pytest.fixture
def copy(swept, tmp_path):
    return shutil.copytree(swept.parent, tmp_path / "copy") / swept.name


@pytest.fixture(scope="module")
def confirmed(swept, tmp_path_factory, cluster):
    """The same three variants, after --confirm."""
    path = shutil.copytree(swept.parent, tmp_path_factory.mktemp("confirmed") / "copy") / swept.name
    assert main(["sweep", str(path), "--confirm", "--scheduler", cluster.scheduler_address]) == 0
    return path


@pytest.fixture
def confirmed_copy(confirmed, tmp_path):
    return shutil.copytree(confirmed.parent, tmp_path / "copy") / confirmed.name


def text(path):
    return (result(path) / "comparison.txt").read_text(encoding="utf-8")


def steps(path):
    """Each step's first day, its choice, what that had made, and what it then made."""
    return re.findall(
        r"^  (\d+ \w+ \d{4})(?: to \d+ \w+ \d{4})? +(\S+ \S+) +(\S+) +(\S+)",
        text(path),
        re.MULTILINE,
    )


def test_the_planted_variant_is_best_and_each_step_chooses_it(swept):
    assert table(swept).index[0] == PLANTED
    assert table(swept)["finding"].tolist().count("profit") == 1
    assert table(swept)["chance_of_overfitting"].iloc[0] == 0
    assert [day for day, *_ in steps(swept)] == [f"{at.day} {at:%b %Y}" for at in DAYS[10:33:5]]
    assert {chosen for _, chosen, *_ in steps(swept)} == {PLANTED}


def test_the_walk_adds_up_the_chosen_variants_trades(swept):
    trades = load_run(cell(swept, PLANTED)).trades
    earned = trades.loc[trades["entry_time"] >= DAYS[10], "net_inr"].sum()
    walked = re.search(r"with no hindsight, made ₹([\d,]+)", text(swept))[1]
    assert int(walked.replace(",", "")) == round(earned)


HOLDER = """
from app.models import TradePlan

class Timer:
    def __init__(self, hour):
        self.side, self.way = ("long", 1) if hour else ("short", -1)

    def decide(self, view):
        price, far = view.last_price, 9000 * self.way
        return TradePlan.at_market(self.side, price + far, price - far, "It holds on.")
"""


def test_a_walk_pays_for_each_switch_between_held_positions(swept, sweep, tmp_path):
    run = f"report = false\ndata_dir = '{swept.parent}/data'\nend = {DAYS[7].date()}"
    path = study(tmp_path, [0, 1], "[validate]\ntrain = '1 day'\ntest = '1 day'", run)
    path.with_name("timer.py").write_text(HOLDER)
    sweep(path)
    runs = {label: load_run(cell(path, label)) for label in table(path).index}
    (ranking,) = rank([Entry.of(label, run, VerdictSettings()) for label, run in runs.items()])
    days = [day.date() for day in DAYS[:9]]
    walk = walk_forward(ranking, list(zip(days, days[1:], days[2:], strict=False)))

    # The same orders, worked out by hand: each change of side trades at the last close.
    account = price_run(runs[ranking.best.name], VerdictSettings()).account
    closes, units = account.marks.last, int(ranking.best.record.trades["units"].iloc[0])
    held = np.array([units if step.chosen.name[-1] == "1" else -units for step in walk.steps])
    orders = [(days[0], held[0], closes[0])]
    for at in np.flatnonzero(np.diff(held)) + 1:
        orders += [(days[at], held[at], closes[at])] * 2
    times, signed, prices = zip(*orders, strict=True)
    index = Contract("BANKNIFTY", date.max, "INDEX", 0.0)
    fills = {"time": times, "units": signed, "price": prices}
    fills |= {"contract": [index] * len(orders), "lots": [1] * len(orders)}
    fills["reason"] = ["switch"] * len(orders)
    paid = sum(item.sum() for item in account.tariff.costs(fills).values())

    assert len(orders) >= 5
    assert walk.switching_inr == pytest.approx(paid, abs=0.05)
    assert walk.metrics.net_inr == pytest.approx(held @ np.diff(closes) - paid, abs=0.1)
    assert walk.metrics.trades == len(orders) // 2
    assert walk.record.trades["net_inr"].sum() == pytest.approx(walk.metrics.net_inr, abs=0.1)
    assert f"{inr(paid)} for switching" in text(path)


@pytest.mark.look_ahead
def test_no_bar_from_the_hold_out_on_changes_anything_before_confirm(swept, sweep, tmp_path):
    path = study(tmp_path / "other", bars=market(lambda times: -1.0 * (times >= HOLD_OUT)))
    sweep(path)

    def files(path):
        kept = (f for f in result(path).rglob("*") if f.is_file() and f.name != "run.log")
        return {f.relative_to(result(path)): f.read_bytes() for f in kept}

    assert Path("index.html") in files(path)
    assert files(path) == files(swept)


@pytest.mark.look_ahead
def test_a_changed_test_window_changes_no_choice_made_before_it(swept, sweep, tmp_path):
    def surge(times):  # from the window's first minute, so a position held overnight meets it
        at_noon = (times - times.dt.normalize()).between("12:15:00", "13:14:00")
        return times.between(DAYS[20], DAYS[25]) * (14.0 * at_noon + 0.1)

    sweep(path := study(tmp_path / "other", bars=market(surge)))
    assert steps(path)[:2] == steps(swept)[:2]
    assert steps(path)[2][:3] == steps(swept)[2][:3]
    assert steps(path)[3][1] == "timer:Timer hour=12"


def test_the_count_of_tries_is_the_same_whichever_cell_ends_first(tmp_path):
    def saved(*names):
        Tries(cells={name: Tried(variant=name) for name in names}).save(tmp_path)
        return (tmp_path / TRIES_FILE).read_bytes()

    assert saved("a", "b") == saved("b", "a")


def test_confirm_runs_only_the_best_and_a_second_variant_counts_against_both(confirmed_copy, sweep):
    copy = confirmed_copy
    (first,) = (result(copy) / "hold-out").iterdir()
    alone = metrics_of(first)
    assert load_run(first).info.params == {"hour": 10}
    assert (alone["first_day"], alone["last_day"]) == (str(HOLD_OUT.date()), str(DAYS[-1].date()))
    assert alone["headline"]["finding"] == "profit"
    assert f"The evidence supports trading {PLANTED}" in text(copy)

    said = sweep(study(copy.parent, hours=[12, 15]))
    assert KEPT_BACK not in said
    assert "1 test made" in said
    assert "2 tests made" in sweep(copy, "--confirm")
    assert metrics_of(first)["p_profit_corrected"] == 2 * alone["p_profit"]
    assert "2 tests made" in sweep(copy, "--confirm")


@pytest.mark.parametrize("lost", [TRIES_FILE, "hold-out", "its days"])
def test_days_that_a_confirmation_ran_on_cannot_be_held_out_again(confirmed_copy, sweep, lost):
    copy = confirmed_copy
    if lost == "its days":  # as in format 1
        tries = json.loads((result(copy) / TRIES_FILE).read_bytes())
        del tries["confirmed_until"]
        (result(copy) / TRIES_FILE).write_text(json.dumps(tries | {"format_version": 1}))
    else:
        (result(copy) / lost).rename(copy.with_name("moved away"))
    later = study(copy.parent, tail=f"[validate]\nhold_out = {DAYS[45].date()}")
    assert f"up to {DAYS[-1].date()}" in sweep(later, "--confirm", expect=2)


def test_a_hold_out_cannot_be_cut_short_and_each_further_look_counts(copy, sweep):
    def confirm(first, last, **expected):
        tail, run = f"[validate]\nhold_out = {first.date()}", f"report = false\nend = {last.date()}"
        return sweep(study(copy.parent, [10], tail, run), "--confirm", **expected)

    confirm(HOLD_OUT, DAYS[40])
    (first,) = (result(copy) / "hold-out").iterdir()
    first.rename(copy.with_name("moved away"))
    assert f"up to {DAYS[40].date()}" in confirm(HOLD_OUT, DAYS[37], expect=2)
    confirm(HOLD_OUT, DAYS[42])
    assert metrics_of(first)["standing"]["tried"] == 2
    confirm(DAYS[43], DAYS[45])
    assert metrics_of(first)["standing"]["tried"] == 3


def test_an_edited_strategy_is_a_new_try_and_inherits_no_confirmation(confirmed_copy, sweep):
    copy = confirmed_copy
    copy.with_name("timer.py").write_text(TIMER + "# This changes no plan.")
    assert "evidence supports" not in sweep(copy)
    said = sweep(copy, "--confirm")
    assert "evidence supports" in said
    assert "1 test made" in said
    assert set(table(copy)["tried"]) == {3}

    copy.with_name("timer.py").write_text(TIMER.replace("900", "800"))
    for directory in result(copy).glob("timer-*"):
        shutil.rmtree(directory)
    said = sweep(copy)
    assert set(table(copy)["tried"]) == {6}
    assert KEPT_BACK not in said
    assert "walked forward in 2 ways" in said


def test_an_edit_that_changes_only_the_held_out_days_loses_the_confirmation(confirmed_copy, sweep):
    later = f"self.hour or str(view.time) >= '{HOLD_OUT}':"
    confirmed_copy.with_name("timer.py").write_text(TIMER.replace("self.hour:", later))
    assert "it has not run on the days kept back" in sweep(confirmed_copy)
    assert "evidence supports" not in sweep(confirmed_copy, "--confirm", expect=2)


def test_a_walk_over_only_some_of_the_days_that_were_run_establishes_nothing(
    swept, sweep, tmp_path
):
    run = f"report = false\ndata_dir = '{swept.parent}/data'"
    assert "evidence supports" in sweep(study(tmp_path, [10], f"[validate]\n{WALK}", run))
    said = sweep(study(tmp_path, [10], f"[validate]\n{WALK}", f"{run}\nstart = {DAYS[5].date()}"))
    assert "evidence supports" not in said
    assert "Only in this part" in said
    assert "Probably" not in said


def test_cells_of_two_sweeps_are_compared_among_the_variants_of_both(swept, copy, capsys):
    assert main(["compare", str(cell(swept, PLANTED)), str(cell(copy, OTHER))]) == 0
    assert "6 variants tried" in capsys.readouterr().out


def test_each_cell_says_what_the_table_says_even_when_judged_again(copy):
    assert main(["report", str(cell(copy, PLANTED))]) == 0
    for label, row in table(copy).iterrows():
        own = metrics_of(cell(copy, label))
        assert own["sentence"] == row["sentence"]
        assert own["p_profit_corrected"] == row["p_profit_corrected"]
    assert "allowing for 3 variants tried" in table(copy).loc[PLANTED, "sentence"]


@pytest.mark.parametrize("lost", ["the cell", "the count"])
def test_a_variant_that_left_the_file_still_counts(copy, sweep, lost):
    before = table(copy).loc[PLANTED, "p_profit_corrected"]
    if lost == "the cell":
        shutil.rmtree(cell(copy, OTHER))
    else:  # as in a folder of an earlier release
        (result(copy) / "tries.json").unlink()
    assert "also allow for 1 variant that ran" in sweep(study(copy.parent, hours=[10, 12]))
    assert set(table(copy)["tried"]) == {3}
    assert table(copy).loc[PLANTED, "p_profit_corrected"] >= before


def test_periods_are_not_tries_and_each_best_is_followed_into_the_next(swept, sweep, tmp_path):
    periods = "period = [[2024-06-24, 2024-06-25], [2024-06-26, 2024-06-27]]"
    path = study(tmp_path, [10, 12], periods, f"report = false\ndata_dir = '{swept.parent}/data'")
    assert "27 Jun 2024, the same variant was number 1 of 2" in sweep(path)
    assert table(path)["tried"].tolist() == [2] * 4
    (result(path) / "tries.json").unlink()
    sweep(study(tmp_path, [10], periods, f"report = false\ndata_dir = '{swept.parent}/data'"))
    assert table(path)["tried"].tolist() == [2] * 2


@pytest.mark.parametrize(
    ("tail", "words"),
    [
        ("[validate]\ntrain = '3 months'\ntest = '1 month'", "Shorten train or test, or give a"),
        (VALIDATE.replace("2 weeks", "6 weeks"), "or move hold_out later"),
        ("[validate]\nhold_out = 2025-01-01", "leaves no days held out"),
        ("[validate]\nhold_out = 2024-06-24", "leaves no days before it"),
        ("[validate]\nhold_out = 2024-08-07", "have already run up to 2024-08-07"),
        ("[validate]\nhold_out = 'October'", "hold_out should be a valid date"),
        ("[validate]\ntrain = '1 month'", "train and test go together"),
        ("[validate]\ntrain = 6\ntest = '0 days'", 'as in "6 months", not "0 days"'),
        (f"period = [[2024-07-01, 2024-07-31]]\n{VALIDATE}", "it needs one period"),
    ],
)
def test_a_validation_that_cannot_work_is_refused_before_any_cell(copy, sweep, tail, words):
    assert words in sweep(study(copy.parent, hours=[9], tail=tail), expect=2)
    assert not list(result(copy).glob("*hour-9*"))


def test_confirm_needs_a_hold_out(copy, sweep):
    assert "give hold_out = DATE" in sweep(study(copy.parent, tail=""), "--confirm", expect=2)


def test_a_damaged_count_is_not_taken_for_none(copy, sweep):
    (result(copy) / "tries.json").write_text("{")
    assert "tries.json is damaged" in sweep(copy, expect=2)


def test_a_report_leads_back_to_the_readers_place_on_the_page(confirmed_copy, sweep, browser):  # noqa: F811
    copy = confirmed_copy
    sweep(study(copy.parent, hours=[10, 15], run=""), "--confirm")
    with opened(browser, result(copy), PHONE) as page:
        expect(page.locator("h1")).to_contain_text("supports trading hour=10")
        expect(page.locator(".grounds li").first).to_contain_text(KEPT_BACK)
        expect(page.locator(".decisions q").first).to_have_text("<b>Now</b>")
        for link, title in (("#table-0 a", PLANTED), ("#hold-out a", "on the held-out days")):
            page.locator(link).first.evaluate("link => link.scrollIntoView({block: 'center'})")
            scrolled = page.evaluate("scrollY")
            assert scrolled > 200
            page.locator(link).first.click()
            expect(page).to_have_title(re.compile(title))
            page.get_by_role("link", name="Back to the comparison").click()
            expect(page).to_have_title("sweep.toml: 2 runs compared")
            assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=2)
