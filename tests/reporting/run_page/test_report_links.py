"""Finding one's way in report.html: links, Back, sorting and the keyboard."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.verdict import VerdictSettings, publish
from tests.support.browser import PHONE, browser, opened  # noqa: F401
from tests.verdict.runs import Coin, billed, random_walk

pytestmark = pytest.mark.slow

TITLE = "#detail-title"


@pytest.fixture(scope="module")
def out_dir(tmp_path_factory):
    weekends = ("2024-01-06", "2024-01-13", "2024-01-20")  # stand for trading days with no bars
    run = billed(random_walk(16).run(Coin(flat=0, holds=True), missing_days=weekends), 1000)
    run = replace(run, out_dir=tmp_path_factory.mktemp("links"))
    publish(run, VerdictSettings(), excel=False)
    return run.out_dir


@pytest.fixture(scope="module")
def trades(out_dir):
    return pd.read_parquet(out_dir / "trades.parquet").set_index("trade")


def listed(page):
    return page.locator("#trades tbody button")


def test_a_link_to_a_list_shows_the_list_with_its_name_and_count(browser, out_dir, trades):
    losers = trades[trades["net_inr"] <= 0].sort_values("net_inr")
    with opened(browser, out_dir, PHONE, "list=losers&sort=net") as page:
        expect(page.locator("#list")).to_be_focused()
        expect(page.locator("#list-title")).to_be_in_viewport()
        expect(page.locator("#list-title")).to_contain_text(f"Losers: {len(losers)} of")
        expect(listed(page)).to_have_text([str(number) for number in losers.index[:8]])

        page.evaluate("location.hash = 'trade=999&sort=x&list=constructor&page=z'")
        expect(page.locator("#absent")).to_have_text("This run has no trade 999.")
        page.evaluate("location.hash = 'day=2024-01-06'")
        expect(page.locator("#absent")).to_have_text("This run has no day 2024-01-06.")


def test_the_keyboard_follows_a_link_and_steps_through_the_table(browser, out_dir):
    with opened(browser, out_dir, place="trade=7") as page:
        expect(page.locator("#detail")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.locator("#day")).to_be_focused()
        expect(page.locator(TITLE)).to_be_in_viewport()

        row = page.get_by_role("button", name="Show trade 7", exact=True)
        row.evaluate("button => { button.focus(); button.scrollIntoView(false) }")
        expect(page.locator("#candles")).not_to_be_in_viewport()
        for key in ("Tab", "ArrowDown"):  # past the end of the table's first page
            page.keyboard.press(key)
        expect(page.locator(TITLE)).to_contain_text("Trade 9:")
        expect(page.get_by_role("button", name="Show trade 9", exact=True)).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#detail")).to_be_focused()
        expect(page.locator("#candles")).to_be_in_viewport(ratio=0.9)


def test_the_worst_trade_is_a_link_away_and_reload_and_back_keep_the_place(
    browser, out_dir, trades
):
    def is_at(top):
        page.wait_for_function("top => scrollY === top && history.state.top === top", arg=top)

    with opened(browser, out_dir, 390) as page:
        page.evaluate("scrollTo(0, 40)")
        page.get_by_role("link", name="the worst trade").click()
        expect(page.locator(TITLE)).to_contain_text(f"Trade {trades['net_inr'].idxmin()}:")
        expect(page.locator("#detail")).to_be_focused()
        is_at(top := page.evaluate("scrollBy(0, 300), scrollY"))
        page.reload()
        expect(page.locator("#fills")).to_be_visible()
        is_at(top)
        page.go_back()
        is_at(40)
        page.go_forward()
        is_at(top)


def test_back_closes_a_prompt_and_stays_on_the_trade(browser, out_dir):
    with opened(browser, out_dir, place="day=2024-01-09") as page:
        page.get_by_role("button", name="Show trade").first.click()
        expect(page.locator(TITLE)).to_contain_text("Trade")
        prompt = page.get_by_role("button", name="Exact prompt").first
        for close in (page.go_back, lambda: page.keyboard.press("Escape")):
            prompt.press("Enter")
            expect(page.locator("dialog")).to_be_visible()
            close()
            expect(page.locator("dialog")).to_be_hidden()
            expect(prompt).to_be_focused()
            page.wait_for_function("() => !history.state.dialog")
        page.go_back()  # the dialog left no step behind
        expect(page.locator(TITLE)).to_have_text("Every decision of 9 Jan 2024")


def test_the_trade_the_filter_and_the_sort_outlast_each_other(browser, out_dir, trades):
    shorts = trades[trades["side"] == "short"]["net_inr"]
    with opened(browser, out_dir, place="trade=11") as page:
        page.select_option("#filter", "Short")
        page.get_by_role("button", name="Net", exact=True).click()
        expect(listed(page).first).to_have_text(str(shorts.idxmin()))
        page.get_by_role("button", name="Next page").click()
        expect(listed(page).first).to_have_text(str(shorts.sort_values().index[8]))
        expect(page.locator(TITLE)).to_contain_text("Trade 11:")

        page.locator("#facts a").first.click()
        expect(page.locator(TITLE)).to_contain_text("Every decision")
        page.reload()
        expect(page.locator(TITLE)).to_contain_text("Every decision")
        expect(page.locator("#filter")).to_have_value("short")
        expect(page.locator("[aria-sort=ascending]")).to_have_text("Net")

        for _ in range(4):
            page.go_back()
        expect(page.locator("#filter")).to_have_value("all")
        expect(page.locator("#trades [aria-current=true] button")).to_have_text("11")
        page.get_by_role("link", name="Was it luck?").click()
        page.reload()
        expect(page.locator(TITLE)).to_contain_text("Trade 11:")


def test_with_no_trade_chosen_the_detail_follows_the_top_of_the_list(browser, out_dir, trades):
    shorts = trades[trades["side"] == "short"]["net_inr"]
    with opened(browser, out_dir, place="list=short&sort=net") as page:
        page.get_by_role("button", name=re.compile("^Net")).click()
        expect(page.locator(TITLE)).to_contain_text(f"Trade {shorts.idxmax()}:")
        page.get_by_role("button", name="Next trade").click()
        expect(page.locator(TITLE)).to_contain_text(f"Trade {shorts.nlargest(2).index[1]}:")


def test_a_tap_on_the_equity_curve_gives_that_day_with_a_link(browser, out_dir):
    with opened(browser, out_dir, PHONE) as page:
        page.locator("#equity").click(position={"x": 100, "y": 100})
        expect(page.locator("#equity-tapped")).to_contain_text("on the day, and")
        expect(page.locator("#equity")).to_be_in_viewport()
        day = page.inner_text("#equity-tapped strong")
        page.get_by_role("link", name="See this day").click()
        expect(page.locator(TITLE)).to_have_text(f"Every decision of {day}")
        expect(page.locator(TITLE)).to_be_in_viewport()

        page.locator(".warning").get_by_role("link", name="Trade").first.click()
        expect(page.locator("#trade-note")).to_contain_text("no bars")
