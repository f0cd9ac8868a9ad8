"""report.html in a real Chromium, with the network off."""

import json
import re
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from app import wording as text
from app.cli import main
from app.results import load_run
from app.verdict import VerdictSettings, publish
from tests.support import model_server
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
from tests.support.paths import SAMPLE
from tests.verdict.runs import Coin, Remembers, Script, bracket, coin_run, random_walk, steps

pytestmark = pytest.mark.slow

OUT = Path("out")
MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> &amp; {{ 7*7 }} <!-- ₹ 🙂'


@pytest.fixture(scope="module")
def model_run(tmp_path_factory):
    """A week of a stand-in whose every word is markup, as is the news."""
    root = tmp_path_factory.mktemp("report")
    data = shutil.copytree(SAMPLE, root / "data")
    news = pd.read_csv(data / "news.csv")
    times = pd.date_range("2024-01-01", "2024-01-06", freq="h")
    pd.DataFrame(dict(zip(news, (times, times.strftime("%d%H ") + MARKUP), strict=True))).to_csv(
        data / "news.csv", index=False
    )

    def respond(request):
        reply = model_server.coin_flips(request)
        if "status" in (plan := reply.get("trade", reply)):
            plan["brief_reason"] += MARKUP
        return reply

    with model_server.ModelServer(respond) as server:
        flags = ["--data-dir", data, "--out-dir", root / "out", "--no-excel", "--model", MARKUP]
        flags += ["--start", "2024-01-01", "--end", "2024-01-05", "--model-cutoff", "2024-01-03"]
        assert main(["run", *map(str, flags), "--base-url", server.url]) == 0
    return load_run(root / "out"), server.requests


def test_choosing_a_trade_shows_its_candles_reasons_news_and_prompt_all_as_text(browser, model_run):
    run, requests = model_run
    trade = pd.read_parquet(run.out_dir / "trades.parquet").iloc[4]
    tick = run.trade_log[run.trade_log["timestamp"] <= trade["entry_time"]].iloc[-1]
    with opened(browser, run.out_dir) as page:
        page.locator("#trades tbody tr").nth(4).click()
        expect(page.locator("#detail-title")).to_contain_text(f"Trade 5: {trade['side']}")
        expect(page.locator("#facts")).to_contain_text(f"{trade['entry_time']:%b, %H:%M}")

        candles, target, entry, stop = series_of(page, "candles")
        days = trade["entry_time"].date(), trade["exit_time"].date()
        bars = run.bars[run.bars["datetime"].dt.date.between(*days)]
        expected = bars.assign(time=bars["datetime"].map(seconds)).drop(columns="datetime")
        assert candles == expected.to_dict("records")
        assert entry[0] == {"time": seconds(trade["entry_time"]), "value": trade["entry_price"]}
        assert (target[0]["value"], stop[0]["value"]) == (tick["target"], tick["stoploss"])

        opening = page.locator("#decisions > li").first
        assert opening.locator("blockquote").text_content() == tick["brief_reason"]
        assert opening.locator(".news").text_content() == tick["news"]
        opening.get_by_role("button", name="Exact prompt").click()
        call = [call for call in run.calls if call.tag == f"{tick['timestamp']:%F %H:%M}"][-1]
        assert call.messages in [request["messages"] for request in requests]
        sent = [*(message["content"] for message in call.messages), call.text]
        assert page.locator("#messages pre").all_text_contents()[-len(sent) :] == sent

        for place in (".eyebrow", "#equity-legend", "blockquote", ".news", "#messages"):
            expect(page.locator(place).first).to_contain_text(MARKUP)
        assert page.locator("img, b:text('bold')").count() == 0
        assert page.title().startswith(MARKUP)


def test_the_page_shows_the_figures_of_metrics_json(browser):
    settings = VerdictSettings(model_cutoff=date(2024, 1, 12))
    verdict = publish(coin_run(synthetic=True), settings, excel=False)
    metrics = verdict.metrics
    with opened(browser, OUT) as page:
        expect(page.locator("h1")).to_have_text(verdict.sentence)
        expect(page.locator("header")).to_contain_text("Synthetic data")
        expect(page.locator("#cutoff")).to_contain_text(
            text.inr(metrics["cutoff"]["after"]["net_inr"])
        )
        expect(page.locator("#luck")).to_contain_text(text.number(metrics["sharpe_interval"][0]))
        expect(page.locator("#p-values")).to_contain_text(text.p_value(metrics["p_profit"]))
        expect(page.locator("#next")).to_contain_text(metrics["headline"]["next_step"])
        expect(page.locator("#next")).to_be_in_viewport()
        assert not re.search(r"\bp [=<]|\bticks?\b|[Mm]ended", page.inner_text("body"))
        expect(page.locator("#direction")).to_contain_text(
            f"{metrics['direction']['forecasts']} plans"
        )
        expect(page.locator("#slices")).to_contain_text(
            "differs from the other trades beyond chance"
        )
        ends = [curve[-1]["value"] for curve in series_of(page, "equity")[:3]]
        assert ends == [one["net_inr"] for one in (*metrics["baselines"].values(), metrics)]


def test_with_a_cutoff_the_section_on_luck_is_of_the_days_after_it(browser):
    world, cutoff = random_walk(), date(2024, 1, 26)
    after = report_of(world.run(Remembers(world, cutoff)), model_cutoff=cutoff)["cutoff"]["after"]
    with opened(browser, OUT) as page:
        expect(page.locator("#tested")).to_contain_text("20 days after")
        expect(page.locator("#profit")).to_contain_text(text.how_often(after["p_profit"]))
        expect(page.locator(".histogram")).to_contain_text(text.inr(after["net_inr"]))
        expect(page.locator("#luck")).to_contain_text(text.number(after["sharpe_interval"][0]))
        expect(page.locator("#direction")).to_contain_text(
            f"{after['direction']['forecasts']} plans"
        )
        expect(page.locator("#p-values")).to_contain_text(text.p_value(after["p_value"]))


LONG = bracket("long", 48_000, 100, 100)
WIDER = bracket("long", 48_000, 900, 900)


@pytest.mark.parametrize(
    ("plans", "ticks", "headline", "evidence"),
    [
        ([], 0, "nothing to judge", None),
        ([], 1, "No trades", "the script has ended"),
        ([bracket("long", 48_000, 100, 100, "")], 16, "too few trades", "It gave no reason."),
        ([None] * 16, 16, "No verdict", "The engine's note: the reply was not JSON"),
        ([WIDER] * 9, 9, "0 closed trades", "15 Jan 2024 to 16 Jan 2024"),
    ],
    ids=["no ticks", "one tick", "one trade", "all invalid", "still open"],
)
def test_a_thin_run_has_a_sensible_report(browser, plans, ticks, headline, evidence):
    world = steps(
        ("2024-01-15", {"09:15": 48_000, "09:45": 48_100}), ("2024-01-16", {"09:15": 48_200})
    )
    publish(world.run(Script(*plans), slice(ticks)), VerdictSettings(), excel=False)
    with opened(browser, OUT) as page:
        expect(page.locator("h1")).to_contain_text(headline)
        if evidence:
            expect(page.locator("#detail")).to_contain_text(evidence)
        words = set(page.inner_text("body").replace("%", " ").split())
        assert not words & {"None", "nan", "NaN", "null", "undefined", "inf", "₹NaN"}


def test_the_stop_and_target_step_where_a_later_plan_moved_them(browser):
    world = steps(("2024-01-15", {"09:15": 48_000, "10:45": 48_100}))
    publish(world.run(Script(WIDER, LONG)), VerdictSettings(), excel=False)
    with opened(browser, OUT) as page:
        expect(page.locator("#decisions blockquote")).to_have_count(2)
        _, target, _, stop = series_of(page, "candles")
        assert [point["value"] for point in target] == [48_900] * 60 + [48_100] * 31
        assert [point["value"] for point in stop] == [47_100] * 60 + [47_900] * 31


def test_the_page_warns_of_a_missing_cutoff_and_of_rescaled_prices():
    run = random_walk().run(Coin(), slice(16))

    def page_of(**info):
        publish(replace(run, info=replace(run.info, **info)), VerdictSettings(), excel=False)
        return Path("out/report.html").read_text(encoding="utf-8")

    warnings = ["No model cutoff was given", "quote the rescaled prices"]
    assert [warning in page_of() for warning in warnings] == [True, False]
    assert [warning in page_of(blind=True) for warning in warnings] == [False, True]


def report_of(run, **settings):
    return publish(run, VerdictSettings(**settings), excel=False).metrics


@pytest.fixture(scope="module")
def rules_on_2024(nse_2024, tmp_path_factory):
    out_dir = tmp_path_factory.mktemp("rules")
    flags = ["--decider", "rules", "--data-dir", nse_2024, "--out-dir", out_dir, "--no-excel"]
    assert main(["run", *map(str, flags)]) == 0
    return out_dir


def test_the_first_screen_says_that_the_rules_lose_on_real_prices(browser, rules_on_2024):
    with opened(browser, rules_on_2024, PHONE) as page:
        expect(page.locator("#verdict .answer")).to_have_text("No, a loss")
        expect(page.locator("#next")).to_be_in_viewport()
        assert page.locator("header .gain").count() == 0
        expect(page.locator("#pricing")).to_contain_text(re.compile("₹1,15,801 .* ₹54,092"))
        assert spills(page) == []


def test_what_a_result_rests_on_links_to_its_evidence(browser):
    """Five wins of 20 points and one of 30 overnight, which today's charges would all take."""
    bumps = {
        f"{hour:02}:{at}": 48_000 + up for hour in range(9, 14) for at, up in ((30, 20), (45, 0))
    }
    world = steps(("2024-01-15", {"09:15": 48_000, **bumps}), ("2024-01-16", {"09:15": 48_030}))
    report_of(world.run(Script(*[bracket("long", 48_000, 20, 500)] * 8)))
    with opened(browser, OUT, PHONE) as page:
        page.get_by_role("link", name="One trade, ended by a gap").click()
        expect(page.locator("#detail-title")).to_contain_text("Trade 6")
        expect(page.locator("#detail-title")).to_be_in_viewport()
        page.get_by_role("link", name="held overnight").click()
        expect(page.locator("#list-title")).to_have_text("Held overnight: 1 of 6")
        page.get_by_role("link", name="Old charges").click()
        explanation = page.locator("#old-rates p")
        expect(explanation).to_be_in_viewport()
        expect(explanation).to_contain_text("was 0.0125% and is 0.05%; a trade was 15 units")
        assert spills(page) == []


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    """A long gaps 400 points past its stop, and the next gaps 300 past its target."""
    world = steps(
        ("2024-01-15", {"09:15": 48_000}),
        ("2024-01-16", {"09:15": 47_500}),
        ("2024-01-17", {"09:15": 47_900}),
    )
    plans = [LONG] * 8 + [bracket("long", 47_500, 100, 100)] * 8
    run = replace(world.run(Script(*plans)), out_dir=tmp_path_factory.mktemp("gaps"))
    report_of(run)
    return run.out_dir


def test_a_gap_past_the_stop_is_shown_as_one(browser, gaps):
    with opened(browser, gaps, PHONE, "trade=1") as page:
        signal = page.locator("#facts dl").last.locator("div")
        expect(signal.nth(1)).to_have_text("Signal to leave47,500.0016 Jan, 09:15 · past stop")
        expect(signal.nth(2)).to_have_text("Stop47,900.00")
        expect(page.locator("#trade-note")).to_contain_text(
            re.compile("gapped .* 400.00 points worse")
        )


def test_a_trade_on_the_index_shows_its_signals_apart_from_its_fills(browser):
    world = steps(("2024-01-15", {"09:15": 48_000, "09:20": 47_950, "09:45": 48_130}))
    report_of(world.run(Script(bracket("long", 47_980, 120, 100))))
    with opened(browser, OUT, place="trade=1") as page:
        orders, signal = (page.locator("#facts dl").nth(n).locator("dt + dd") for n in (0, 1))
        expect(orders).to_contain_text(["47,950.00", "48,130.00", "+₹2,700.00"])
        expect(signal).to_contain_text(["47,980.00", "48,100.00"])
        assert [(m["time"], m["price"], m["shape"]) for m in marks_of(page, "candles")] == [
            (seconds("2024-01-15 09:20"), 47_980, "circle"),
            (seconds("2024-01-15 09:21"), 47_950, "arrowUp"),
            (seconds("2024-01-15 09:45"), 48_100, "circle"),
            (seconds("2024-01-15 09:46"), 48_130, "arrowDown"),
        ]


def test_a_fall_from_the_start_is_shaded_from_zero(browser, gaps):
    # The first day has paid 85 to enter. By the second's end, 7,500 and 329 of costs are lost.
    with opened(browser, gaps) as page:
        expect(page.locator("#drawdown")).to_contain_text("₹7,829, ran from the start")
        base = "drawn.equity.panes()[0].getSeries().at(-1).options().baseValue.price"
        assert page.evaluate(base) == 0
        assert series_of(page, "equity")[-1][-1]["value"] == pytest.approx(-7829, abs=0.5)


def test_a_sign_never_wraps_away_from_its_amount(browser, gaps):
    lines_of_each_sign_and_rupee = """() => {
        const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
        const signs = text => text.data.matchAll(/[−+]₹/g);
        for (const box of document.querySelectorAll("p, dd, h1, .note")) box.style.width = 0;
        document.body.style.overflowWrap = "normal";
        while (texts.nextNode()) for (const { index } of signs(texts.currentNode)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + 2);
            found.push(new Set([...range.getClientRects()].map(rect => rect.top)).size);
        }
        return found;
    }"""
    with opened(browser, gaps, place="trade=1") as page:
        expect(page.locator("#fills")).to_be_visible()
        lines = page.evaluate(lines_of_each_sign_and_rupee)
        assert len(lines) > 20
        assert max(lines) == 1


def test_a_level_off_the_scale_has_a_label_that_brings_it_into_view(browser):
    world = steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_100}))
    report_of(world.run(Script(bracket("long", 48_000, 1531, 1637))))
    in_view = """price => {
        const pane = drawn.candles.panes()[0], y = pane.getSeries()[0].priceToCoordinate(price);
        return y !== null && 0 <= y && y <= pane.getHeight();
    }"""
    with opened(browser, OUT, PHONE, "trade=1") as page:
        labels = page.locator("#far-levels button")
        expect(labels).to_have_text(
            [
                "↑ Target 49,531 (+1,531)",
                "↓ Stop 46,363 (−1,637)",
            ]
        )
        page.wait_for_function(in_view, arg=48_000)
        assert not page.evaluate(in_view, 49_531)
        labels.last.click()
        page.wait_for_function(in_view, arg=49_531)
        page.wait_for_function(in_view, arg=46_363)
        expect(labels).to_have_text(["Fit the candles"])


def test_the_deepest_drawdown_is_marked_and_dated(browser):
    closes = {15: 48_300, 16: 48_100, 17: 47_900, 18: 48_400}
    world = steps(*((f"2024-01-{day}", {"09:15": 48_000, "15:00": p}) for day, p in closes.items()))
    report_of(world.run(Script(*[WIDER] * 32)))
    with opened(browser, OUT, PHONE) as page:
        marked = [mark["time"] for mark in marks_of(page, "equity")]
        assert marked == [seconds("2024-01-15"), seconds("2024-01-17")]
        expect(page.locator("#drawdown")).to_contain_text("₹6,000, ran from 15 Jan 2024 to 17 Jan")


def test_a_day_shows_what_each_tick_did_and_links_to_its_trades(browser):
    world = steps(("2024-01-15", {"09:15": 48_000, "11:45": 48_100}))
    far_below = bracket("long", 47_800, 100, 100)
    short = bracket("short", 48_100, 500, 500)
    report_of(world.run(Script(far_below, WIDER, LONG, short, None)))
    with opened(browser, OUT, PHONE, "day=2024-01-15") as page:
        expect(page.locator("#decisions .effect")).to_have_text(
            [
                "No signal: no bar touched its entry in time",
                "Signalled an entry at 10:15 · Trade 1",
                "Moved the stop from 47,100.00 to 47,900.00 and the target from 48,900.00 to "
                "48,100.00 · Trade 1",
                "Signalled the end of the long at 48,100.00 · Trade 1",
                "Signalled an entry at 12:15 · Trade 2",
                "The position stayed as it was · Trade 2",
                "Signalled the end of the short at 48,100.00 · Trade 2",
                "Stayed flat",
                "Stayed flat",
            ]
        )
        marks = {
            f"{pd.Timestamp(mark['time'], unit='s'):%H:%M}": mark["shape"]
            for mark in marks_of(page, "candles")
        }
        assert marks == {
            **dict.fromkeys(["09:15", "10:15", "11:45", "12:15", "13:15", "14:15"], "circle"),
            **dict.fromkeys(["10:16", "14:16"], "arrowUp"),
            **dict.fromkeys(["11:46", "12:16"], "arrowDown"),
            "11:15": "square",
        }
        assert [point["value"] for point in series_of(page, "candles")[-1]] == [47_800] * 60

        page.get_by_role("link", name="Trade 2").first.click()
        expect(page.locator("#detail-title")).to_contain_text("Trade 2: short")
        page.go_back()
        expect(page.locator("#detail-title")).to_contain_text("Every decision")
        at = "time => drawn.candles.timeScale().timeToCoordinate(time)"
        x = page.evaluate(at, seconds("2024-01-15 10:45"))
        page.locator("#candles").click(position={"x": x, "y": 100})
        expect(page.locator("#detail-title")).to_contain_text("Trade 1: long")


def test_the_audits_result_is_shown_only_for_the_same_inputs():
    run = random_walk().run(Coin(), slice(16), inputs_digest="these")
    finding = {"outcome": "FAIL", "text": f"RSI is shifted {MARKUP}"}
    (OUT / "record").mkdir(parents=True)
    for digest, shown in [("these", True), ("others", False)]:
        audit = {"format_version": 1, "inputs_digest": digest, "findings": [finding]}
        (OUT / "record/audit.json").write_text(json.dumps(audit))
        report_of(run)
        page = (OUT / "report.html").read_text(encoding="utf-8")
        assert ("RSI is shifted &lt;/script&gt;" in page) == shown
        assert ("The audit failed" in page) == shown


@at_both_widths
def test_nothing_is_cut_off_and_the_charts_follow_a_change_of_theme(browser, model_run, width):
    colours = "Object.values(drawn).map(chart => chart.options().layout.textColor)"
    with opened(browser, model_run[0].out_dir, width) as page:
        expect(page.locator("blockquote").first).to_be_visible()
        assert spills(page) == []
        light, candles = page.evaluate(colours), series_of(page, "candles")
        page.emulate_media(color_scheme="dark")
        page.wait_for_function(f"light => {colours}.every(one => !light.includes(one))", arg=light)
        assert len(light) == 2
        assert series_of(page, "candles") == candles


def test_counts_agree_across_the_page_and_every_amount_is_the_true_one(browser):
    metrics = report_of(random_walk(20).run(Coin(flat=0, target=300, stop=300), slice(-4)))
    closed = metrics["trades"]
    assert metrics["open_position"]
    with opened(browser, OUT, PHONE) as page:
        expect(page.locator("#page")).to_have_text(f"1–8 of {closed} closed, and 1 open")
        expect(page.locator(".answers")).to_contain_text(f"{closed} trades")
        for table in page.locator(".breakdown").all():
            counts = table.locator("tbody tr:not(:last-child) td:nth-child(2)")
            assert sum(amounts_in(counts)) == closed
            nets = amounts_in(table.locator("tbody td:nth-child(3)"))
            assert sum(nets) == pytest.approx(metrics["net_inr"], abs=len(nets) / 2)
        gross, *costs, total = amounts_in(page.locator(".card > .waterfall td:first-of-type"))
        assert (gross, total) == (metrics["gross_inr"], metrics["net_inr"])
        assert costs == sorted(-paid for paid in metrics["cost_items_inr"].values())
        assert -20 * (2 * closed + 1) in costs  # the brokerage
        for row in page.locator("#trades tbody tr").all():
            gross, paid, left = amounts_in(row.locator("td:nth-last-child(-n+3)"))
            assert round(gross - paid, 2) == left
