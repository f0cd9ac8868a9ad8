"""report.html for each kind of run: in contracts, by an agent, and on a live clock."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

from app.accounting import ContractSource
from app.backtest import run_backtest
from app.cli import main
from app.config import AppConfig, LLMConfig, Paths
from app.dataio.sample import write_sample
from app.models import Decision, Position, TradePlan
from app.reporting.numbers import inr, number
from app.results import load_run
from app.verdict import VerdictSettings, publish
from app.verdict.live import LiveStatus
from tests.support.browser import (  # noqa: F401
    at_both_widths,
    browser,
    marks_of,
    opened,
    series_of,
    spills,
)
from tests.support.model_server import ModelServer
from tests.support.paths import SAMPLE
from tests.verdict.runs import Script, bracket, steps

pytestmark = pytest.mark.slow

OUT = Path("out")
WIDER = bracket("long", 48_000, 900, 900)


class StaysLong:
    def decide(self, view):
        if view.time.day == 5:
            return TradePlan.no_trade("enough")
        return TradePlan.at_market("long", target=90_000, stoploss=10_000, reason="stay long")


@pytest.fixture(scope="module")
def rolled(tmp_path_factory):
    """One long in synthetic options, held over the expiry of 4 January."""
    data, out_dir = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("rolled")
    write_sample(data, contracts=True)
    period = {"start": "2024-01-03", "end": "2024-01-05"}
    run_backtest(AppConfig(Paths(data, out_dir), decider=StaysLong, report=False, **period))
    assert main(["report", str(out_dir), "--trade", "option", "--data-dir", str(data)]) == 0
    return data, out_dir


@at_both_widths
def test_a_trade_shows_its_contracts_fills_and_their_candles(browser, rolled, width):
    _, out_dir = rolled
    fills = pd.read_parquet(out_dir / "fills.parquet")
    assert fills["purpose"].tolist() == ["entry", "roll out", "roll in", "exit"]
    with opened(browser, out_dir, width) as page:
        expect(page.locator(".eyebrow")).to_contain_text("on BANKNIFTY, priced in options")
        expect(page.locator("#fills tbody .words")).to_contain_text(fills["contract"].tolist())
        prices = page.locator("#fills tbody td:nth-child(3)")
        expect(prices).to_have_text([number(price) for price in fills["price"]])
        assert [mark["price"] for mark in marks_of(page, "candles", 1)] == fills["price"].tolist()
        first, second = series_of(page, "candles", 1)
        assert first[-1]["close"] == fills["price"][1]
        assert second[0]["close"] == fills["price"][2]
        assert spills(page) == []


def test_the_three_pricings_stand_side_by_side(browser, rolled):
    data, out_dir = rolled
    run, nets = load_run(out_dir), []
    with opened(browser, out_dir) as page:
        shown = page.locator("#pricings tbody td:last-child").all_text_contents()
        expect(page.locator("#pricings .total th")).to_have_text("Options")
    for trade in ("index", "future", "option"):
        settings, source = VerdictSettings(trade=trade), ContractSource(data)
        alone = publish(replace(run, out_dir=OUT), settings, source, excel=False, report=False)
        nets.append(inr(alone.metrics["net_inr"], signed=True))
    assert shown == nets


def test_the_workbook_names_the_contracts_and_lists_their_fills(rolled):
    sheets = pd.read_excel(rolled[1] / "results.xlsx", sheet_name=None)
    fills = pd.read_parquet(rolled[1] / "fills.parquet")
    assert "at-the-money BANKNIFTY options" in sheets["Verdict"].to_csv()
    assert sheets["Trades"]["Instrument"].tolist() == [fills["contract"][0]]
    assert sheets["Fills"]["Contract"].tolist() == fills["contract"].tolist()
    assert sheets["Fills"]["Costs"].sum() == pytest.approx(sheets["Trades"]["Costs"][0], abs=0.02)


@at_both_widths
def test_a_declined_signal_is_listed_with_its_reason_and_opens_its_day(browser, width):
    world = steps(("2024-01-15", {"09:15": 48_000}), ("2024-01-16", {"09:15": 48_000}))
    tight = bracket("long", 48_000, 900, 10)
    run = world.run(Script(tight, *[TradePlan.no_trade("out")] * 7, WIDER), index="NIFTY")
    publish(run, VerdictSettings(risk=1000), excel=False)
    with opened(browser, OUT, width) as page:
        expect(page.locator(".eyebrow")).to_contain_text("on NIFTY")
        expect(page.locator("#declined tbody tr")).to_contain_text(["₹1,000"])
        page.locator("#declined").get_by_role("link", name="16 Jan 2024, 09:15").click()
        expect(page.locator("#decisions > .declined")).to_contain_text("but not traded")
        assert [mark["shape"] for mark in marks_of(page, "candles")] == ["square"]
        assert spills(page) == []


class Opinion(BaseModel):
    argument: str


class Debate:
    """Hears three voices each morning, and buys at market."""

    def __init__(self, stop):
        self.stop = stop

    def decide(self, view):
        if view.position:
            held = view.position
            return TradePlan.at_market("long", held.target, held.stoploss, "hold")
        heard = [view.ask(voice, Opinion).argument for voice in ("bull", "bear", "judge")]
        price = view.last_price
        return TradePlan.at_market("long", price + self.stop, price - self.stop, heard[-1])


@pytest.fixture(scope="module")
def debated(tmp_path_factory):
    out_dir = tmp_path_factory.mktemp("debated")
    with ModelServer(lambda request: {"argument": request["messages"][-1]["content"]}) as server:
        config = AppConfig(
            Paths(SAMPLE, out_dir),
            LLMConfig(model="stand-in", base_url=server.url),
            decider=Debate,
            params={"stop": 5000},
            every=5,
            delay=2,
            start="2024-01-02",
            end="2024-01-02",
            excel=False,
        )
        run_backtest(config)
    return out_dir


@at_both_widths
def test_an_agents_questions_show_in_order_and_idle_ticks_are_folded(browser, debated, width):
    with opened(browser, debated, width, "day=2024-01-02") as page:
        expect(page.locator(".labels")).to_contain_text("Debate(stop=5000)")
        expect(page.locator(".eyebrow")).to_contain_text("a tick every 5 minutes")
        opening = page.locator("#decisions > li").first
        expect(opening).to_contain_text("Enter at market")
        expect(opening).to_contain_text("Took effect at 09:17")
        expect(page.locator(".quiet > details > summary")).to_have_text(
            "09:20 to 15:20: 73 ticks changed nothing"
        )
        opening.get_by_text("3 answers, in order").click()
        expect(opening.locator(".questions dd")).to_have_text(["bull", "bear", "judge"])
        opening.get_by_role("button", name="Exact prompts").click()
        expect(page.locator("#messages h4")).to_have_text(
            [f"Question {n} of 3: Opinion" for n in (1, 2, 3)]
        )
        assert spills(page) == []


@at_both_widths
def test_a_rehearsal_shows_its_position_next_tick_and_late_or_missed_ticks(browser, width):
    world = steps(("2024-01-15", {"09:15": 48_000}))
    late = Decision(WIDER, mended=True, arrived=datetime(2024, 1, 15, 9, 17, 30))
    missed = Decision(None, fault="the feed was stale", missed=True)
    unseen = Decision(TradePlan.no_trade("enough"), arrived=datetime(2024, 1, 15, 11, 15, 20))
    run = world.run(Script(late, missed, unseen), slice(3), mode="rehearsal")
    held = Position("long", datetime(2024, 1, 15, 9, 18), 48_000, 48_900, 47_100)
    live = LiveStatus(unseen.arrived, datetime(2024, 1, 15, 12, 15), held, 48_000, "ab" * 32)
    publish(run, VerdictSettings(), excel=False, live=live)
    with opened(browser, OUT, width) as page:
        expect(page.locator(".labels")).to_contain_text("Rehearsal")
        expect(page.locator("#live .value")).to_have_text(
            ["Long from 48,000.00", "48,000.00", "12:15", "11:15"]
        )
        expect(page.locator("#live")).to_be_in_viewport()
        first, second, third = (page.locator("#decisions > li").nth(n) for n in range(3))
        expect(first).to_contain_text("Took effect at 09:18")
        expect(first.locator(".tag")).to_have_text("Mended")
        expect(second.locator("h4")).to_have_text("10:15 · Missed")
        expect(second).to_contain_text("the feed was stale")
        expect(third).to_contain_text("Not yet in effect")
        assert spills(page) == []
