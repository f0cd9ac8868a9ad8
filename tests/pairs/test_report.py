"""The pairs report in a real Chromium, with the network off."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from app.cli import main
from app.wording import number
from tests.pairs.markets import DAY, frames, walks, write_market
from tests.support.browser import (  # noqa: F401
    PHONE,
    amounts_in,
    at_both_widths,
    browser,
    marks_of,
    opened,
    seconds,
    series_of,
    spills,
)

pytestmark = pytest.mark.slow

MARKET = frames(*walks(4 * DAY))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """One backtest, of four days."""
    folder = tmp_path_factory.mktemp("pairs")
    write_market(folder / "data", *MARKET)
    flags = ["--data-dir", folder / "data", "--out-dir", folder / "out", "--no-excel"]
    assert main(["pairs", *map(str, flags)]) == 0
    return folder / "out"


def net_of_trips(out):
    orders = pd.read_csv(out / "trades.csv")
    trips = orders.groupby(orders.index // 2 + 1)
    return trips["pnl_points"].last() - trips["cost_points"].sum()


def drawn(page, chart):
    """The values of each line of a chart."""
    return page.evaluate(
        "id => drawn[id].panes().flatMap(pane => pane.getSeries())"
        ".map(line => line.data().map(point => point.value))",
        chart,
    )


def test_the_report_shows_both_fills_and_any_days_spread_and_z(browser, out):
    fills = json.loads((out / "metrics.json").read_bytes())["fills"].values()
    gross = [figures["total_pnl"] for figures in fills]
    net = [figures["after_costs"]["total_pnl"] for figures in fills]
    spread = MARKET[0]["Close"] - 0.35 * MARKET[1]["Close"]
    z = (spread - spread.rolling(60).mean()) / spread.rolling(60).std()
    signals = pd.read_csv(out / "trades.csv")["bar"] - 1
    second_day = MARKET[0]["Date"][signals[signals // DAY == 1]].dt.strftime("%H:%M").tolist()

    with opened(browser, out) as page:
        cells = page.locator("#fills tbody td:nth-of-type(3)").all_inner_texts()
        assert cells == [number(points) for points in gross + net]
        for term in ("Sharpe", "z-score"):  # each is explained where it first appears
            assert page.locator("body").inner_text().partition(term)[2].startswith(" says how")
        ends = [line[-1] for chart in ("gross", "net") for line in drawn(page, chart)]
        assert ends == pytest.approx(gross + net, abs=0.006)

        page.select_option("#day", "2024-01-01")
        page.locator("#later").press("Enter")
        for line, values in zip(drawn(page, "minutes"), (spread, z), strict=True):
            assert line == pytest.approx(values[DAY : 2 * DAY].tolist(), abs=0.006)
        assert page.locator("#orders tbody td:first-child").all_inner_texts() == second_day

        width = page.evaluate("drawn.spread.timeScale().width()")
        page.locator("#spread").click(position={"x": width * 7 / 8, "y": 50})
        page.get_by_role("link", name="See this day").click()
        assert page.locator("#day").input_value() == "2024-01-04"


def test_a_report_with_no_trades_fits_a_phone_and_keeps_names_as_text(browser, pairs, market):
    market[0][1:].to_csv("nifty.csv", index=False)
    Path("data/banknifty_1m.csv").rename("<b>bank.csv")
    pairs("--nifty-1m", "nifty.csv", "--banknifty-1m", "<b>bank.csv", "--entry-z", 9)
    with opened(browser, Path("result-pairs"), PHONE) as page:
        assert page.locator("h1").inner_text().startswith("No trades")
        assert "<b>bank.csv: left out 1 bar" in page.locator("footer").inner_text()
        assert spills(page) == []


@at_both_widths
def test_the_top_links_to_the_largest_loss_from_entry_to_exit(browser, out, width):
    net = net_of_trips(out)
    bars = pd.read_csv(out / "trades.csv")["bar"][2 * net.idxmin() - 2 :][:2]
    signals = [seconds(MARKET[0]["Date"][bar - 1]) for bar in bars]
    with opened(browser, out, width) as page:
        expect(page.locator("#reason")).to_contain_text(f"was {number(-net.min())} points")
        page.get_by_role("link", name="largest loss").click()
        expect(page.locator("#detail-title")).to_contain_text(f"Trade {net.idxmin()}:")
        expect(page.locator("#detail-title")).to_be_in_viewport()
        expect(page.get_by_role("columnheader", name="z-score")).to_be_visible()
        times = [point["time"] for point in series_of(page, "minutes")[0]]
        assert [mark["time"] for mark in marks_of(page, "minutes")] == signals
        assert set(signals) <= set(times)
        assert spills(page) == []


def test_the_orders_headings_say_what_they_hold_and_the_sums_agree(browser, out):
    entry = pd.read_csv(out / "trades.csv").iloc[2]
    with opened(browser, out, place="trade=2") as page:
        headings = page.locator("#orders th").all_text_contents()
        cells = page.locator("#orders tbody tr").first.locator("td").all_text_contents()
        row = dict(zip(headings, cells, strict=True))
        assert row["Signal time"] == f"{MARKET[0]['Date'][entry['bar'] - 1]:%H:%M}"
        assert row["Order"] == f"{'Buy' if entry['nifty_position'] > 0 else 'Sell'} the spread"
        assert row["z-score"] == number(entry["signal_z"])
        assert row["This order's costs"] == number(entry["cost_points"])

        gross, costs, net = amounts_in(page.locator("#facts dt + dd:has(+ dd:not(:has(a)))"))
        # Each amount is rounded by itself, so a sum may be off in its last digit.
        each_order = amounts_in(page.locator("#orders tbody td:nth-child(6)"))
        assert sum(each_order) == pytest.approx(costs, abs=0.011)
        assert gross - costs == pytest.approx(net, abs=0.011)
        *steps, total = amounts_in(page.locator(".waterfall td:first-of-type"))
        assert sum(steps) == pytest.approx(total, abs=0.045)


@pytest.mark.parametrize(("spike", "headline"), [(9, "^Lost .* after costs"), (90, "but lost")])
def test_the_first_screen_says_that_one_bar_of_delay_removes_the_profit(
    browser, pairs, spike, headline
):
    nifty = 22_000 + np.resize([1.0, -1.0, 0.0], DAY)
    nifty[[102, 252]] += spike  # for one bar, so only an order with no delay can catch it
    write_market(Path("data"), *frames(nifty, np.full(DAY, 48_000.0)))
    assert "Do not trade" in pairs().out.splitlines()[-1]
    with opened(browser, Path("result-pairs"), PHONE) as page:
        expect(page.locator("h1")).to_have_text(re.compile(headline))
        expect(page.locator("#reason")).to_contain_text("one bar of delay removes the profit")
        expect(page.locator("#advice")).to_be_in_viewport()
        expect(page.locator(".tiles dt").first).to_have_text("P&L after costs")
        assert spills(page) == []


def test_the_chosen_trade_the_filter_and_the_sort_outlast_each_other(browser, out):
    net = net_of_trips(out)
    chosen, heading = net.nsmallest(2).index[1], "#trades th[aria-sort=ascending]"
    with opened(browser, out, place=f"trade={chosen}&list=losers") as page:
        page.get_by_role("button", name="Net P&L").click()
        page.reload()
        expect(page.locator("#detail-title")).to_contain_text(f"Trade {chosen}:")
        expect(page.locator("#trades tbody td:last-child").first).to_have_text(number(net.min()))

        page.get_by_role("link", name="See the whole day").click()
        expect(page.locator("#filter")).to_have_value("losers")
        expect(page.locator(heading)).to_have_text("Net P&L")

        page.locator("#spread").click(position={"x": 100, "y": 50})
        page.get_by_role("link", name="See this day").click()
        expect(page.locator("#day")).to_have_value("2024-01-01")
        expect(page.locator("#filter")).to_have_value("losers")
        expect(page.locator(heading)).to_have_text("Net P&L")


def test_a_missing_day_is_named_with_the_trade_that_was_held_across_it(browser, pairs):
    nifty = 22_000 + np.resize([1.0, -1.0], 3 * DAY)
    nifty[DAY - 5 :] += 9
    pair = frames(nifty, np.full(3 * DAY, 48_000.0))
    write_market(Path("data"), *(frame.drop(range(DAY, 2 * DAY)) for frame in pair))
    assert "1 missing day, when NSE traded" in pairs().out
    with opened(browser, Path("result-pairs"), PHONE) as page:
        expect(page.locator("header")).to_contain_text("share no bar: 2024-01-02")
        page.get_by_role("link", name="1 trade held across a missing day").click()
        expect(page.locator("#filter")).to_have_value("missing")
        expect(page.locator("#carried")).to_contain_text("Held across 2 Jan 2024")
        assert spills(page) == []
