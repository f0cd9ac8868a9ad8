"""report.html for each kind of run: in contracts, of baskets, by an agent, and on a live clock."""

from dataclasses import replace
from datetime import datetime, time
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

from app.accounting import ContractSource
from app.backtest import run_backtest
from app.cli import main
from app.config import AppConfig, LLMConfig, Paths
from app.findings.priced_run import price_run
from app.models import BasketPlan, Decision, Leg, TradePlan
from app.reporting.live import LiveStatus
from app.reporting.trades import trade_notes
from app.results import load_run
from app.verdict import VerdictSettings, publish
from app.wording import inr, number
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
from tests.support.markets import write_with_contracts
from tests.support.model_server import ModelServer
from tests.support.once import read_once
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
def data(tmp_path_factory):
    return read_once(write_with_contracts(tmp_path_factory.mktemp("data"), until="2024-01-06"))


@pytest.fixture(scope="module")
def rolled(data, tmp_path_factory):
    """One long in synthetic options, held over the expiry of 3 January."""
    out_dir = tmp_path_factory.mktemp("rolled")
    period = {"start": "2024-01-03", "end": "2024-01-05"}
    run_backtest(
        AppConfig(Paths(data, out_dir), decider=StaysLong, report=False, excel=False, **period)
    )
    assert main(["report", str(out_dir), "--trade", "option", "--data-dir", str(data)]) == 0
    return data, out_dir


def test_a_trade_shows_its_contracts_fills_and_their_candles(browser, rolled):
    _, out_dir = rolled
    fills = pd.read_parquet(out_dir / "fills.parquet")
    assert fills["purpose"].tolist() == ["entry", "roll out", "roll in", "exit"]
    with opened(browser, out_dir, PHONE) as page:
        expect(page.locator(".eyebrow")).to_contain_text("on BANKNIFTY, priced in options")
        expect(page.locator("#fills tbody .words")).to_contain_text(fills["contract"].tolist())
        prices = page.locator("#fills tbody td:nth-child(3)")
        expect(prices).to_have_text([number(price) for price in fills["price"]])
        assert [mark["price"] for mark in marks_of(page, "candles", 1)] == fills["price"].tolist()
        first, second = series_of(page, "candles", 1)
        assert first[-1]["close"] == fills["price"][1]
        assert second[0]["close"] == fills["price"][2]
        leading = [f"{fills['contract'][0][-8:]}, 3 Jan", *map(number, fills["price"][[0, 3]])]
        expect(page.locator("#facts dt + dd")).to_contain_text(leading)
        expect(page.locator("#facts dt").first).to_have_text("Bought")
        expect(page.locator("#facts dl").last).to_contain_text("Signal to enter")
        expect(page.locator("#trades").get_by_text(leading[0])).to_be_visible()
        expect(page.locator("#pricings").get_by_text("Gross")).to_be_visible()
        assert spills(page) == []


def test_a_trade_that_went_in_and_out_at_one_price_is_explained():
    run = steps(("2024-01-15", {"09:15": 48_000})).run(Script(WIDER))
    (note,) = trade_notes(price_run(run, VerdictSettings()))
    assert "at one price" in note


class Condor:
    def __init__(self, stop_pct=None):
        self.stop_pct = stop_pct  # of the sold legs

    def decide(self, view):
        if (view.time.hour, view.time.minute) != (10, 15):
            return BasketPlan.keep()
        wings = [
            {"side": "sell", "offset": 1, "stop_pct": self.stop_pct},
            {"side": "buy", "offset": 3},
        ]
        legs = [Leg(type=kind, **wing) for kind in ("CE", "PE") for wing in wings]
        return BasketPlan(legs=legs, exit_at=time(15, 0), reason="Sell the middle.")


@pytest.fixture(scope="module")
def condor(data, tmp_path_factory):
    out_dir, settings = tmp_path_factory.mktemp("condor"), VerdictSettings(trade="basket")
    day = {"start": "2024-01-03", "end": "2024-01-03"}
    run_backtest(
        AppConfig(Paths(data, out_dir), decider=Condor, verdict=settings, excel=False, **day)
    )
    return out_dir


@at_both_widths
def test_a_basket_shows_its_legs_their_premiums_its_payoff_and_its_margin(browser, condor, width):
    (trade,) = pd.read_parquet(condor / "trades.parquet").to_dict("records")
    entries = pd.read_parquet(condor / "fills.parquet").query("purpose == 'entry'")
    credit = (entries["price"] * entries["units"]).mul(entries["side"].map({"sell": 1, "buy": -1}))
    width_of_a_wing = 200 * entries["units"].iloc[0]
    with opened(browser, condor, width, "trade=1") as page:
        expect(page.locator("#detail-title")).to_contain_text("Trade 1: 4 legs")
        expect(page.locator("#facts")).to_contain_text(f"Margin{inr(trade['margin_inr'])}")
        expect(page.locator("#legs strong")).to_have_text(["Buy 1", "Sell 1", "Sell 1", "Buy 1"])
        gross = amounts_in(page.locator("#legs tbody td:last-child"))
        assert sum(gross) == pytest.approx(trade["gross_inr"])
        best, worst = (inr(credit.sum() - lost, signed=True) for lost in (0, width_of_a_wing))
        expect(page.locator("#payoff")).to_contain_text(f"At best {best}. At worst {worst}.")
        assert [len(line) > 100 for line in series_of(page, "candles", 1)] == [True] * 4
        expect(page.locator("#decisions h4").last).to_have_text("15:00 · Planned time")
        assert spills(page) == []


def test_each_leg_has_its_own_exit_and_a_colour_that_is_no_gain_or_loss(browser, data):
    config = AppConfig(
        Paths(data, OUT),
        decider=Condor,
        params={"stop_pct": 1},
        verdict=VerdictSettings(trade="basket"),
        excel=False,
        start="2024-01-03",
        end="2024-01-03",
    )
    run_backtest(config)
    exits = pd.read_parquet(OUT / "fills.parquet").query("purpose == 'exit'").sort_values("strike")
    words = exits["reason"].map({"stoploss": "Stop", "exit_at": "Planned time"}).tolist()
    assert len(set(words)) == 2
    with opened(browser, OUT, place="trade=1") as page:
        expect(page.locator("#legs td .note")).to_have_text(words)
        expect(page.locator("#trades tbody")).to_contain_text("Stop, then planned time")
        lines = page.evaluate("drawn.candles.panes()[1].getSeries().map(s => s.options().color)")
        assert len({*lines, *page.evaluate("['gain', 'loss'].map(Charts.colour)")}) == 4 + 2
        for gross in page.locator("#legs td:last-child > span").all():
            assert gross.get_attribute("class") == ("loss" if "−" in gross.inner_text() else "gain")


def test_the_three_pricings_stand_side_by_side(browser, rolled):
    data, out_dir = rolled
    run, nets = load_run(out_dir), []
    with opened(browser, out_dir) as page:
        shown = page.locator("#pricings .total td").all_text_contents()
    for trade in ("index", "future", "option"):
        settings, source = VerdictSettings(trade=trade), ContractSource(data)
        alone = publish(replace(run, out_dir=OUT), settings, source, excel=False, report=False)
        nets.append(inr(alone.metrics["net_inr"], signed=True))
    assert shown == nets


def test_the_workbook_names_the_contracts_and_lists_their_fills(rolled):
    sheets = pd.read_excel(rolled[1] / "results.xlsx", sheet_name=None, engine="openpyxl")
    fills = pd.read_parquet(rolled[1] / "fills.parquet")
    assert "at-the-money BANKNIFTY options" in sheets["Verdict"].to_csv()
    assert sheets["Trades"]["Instrument"].tolist() == [fills["contract"][0]]
    assert sheets["Fills"]["Contract"].tolist() == fills["contract"].tolist()
    assert sheets["Fills"]["Costs"].sum() == pytest.approx(sheets["Trades"]["Costs"][0], abs=0.02)


def test_a_declined_signal_is_listed_with_its_reason_and_opens_its_day(browser):
    world = steps(("2024-01-15", {"09:15": 48_000}), ("2024-01-16", {"09:15": 48_000}))
    tight = bracket("long", 48_000, 900, 10)
    run = world.run(Script(tight, *[TradePlan.no_trade("out")] * 7, WIDER), index="NIFTY")
    publish(run, VerdictSettings(risk=1000), excel=False)
    with opened(browser, OUT, PHONE) as page:
        expect(page.locator(".eyebrow")).to_contain_text("on NIFTY")
        expect(page.locator("#declined tbody tr")).to_contain_text(["₹1,000"])
        page.locator("#declined").get_by_role("link", name="16 Jan 2024, 09:15").click()
        expect(page.locator("#decisions > .declined")).to_contain_text("not traded")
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


def test_an_agents_questions_show_in_order_and_idle_ticks_are_folded(browser, debated):
    with opened(browser, debated, PHONE, "day=2024-01-02") as page:
        expect(page.locator(".labels")).to_contain_text("Debate(stop=5000)")
        expect(page.locator(".eyebrow")).to_contain_text("a decision every 5 minutes")
        opening = page.locator("#decisions > li").first
        expect(opening).to_contain_text("Enter at market")
        expect(opening).to_contain_text("Took effect at 09:17")
        expect(page.locator(".quiet > details > summary")).to_contain_text("09:20, 73 decisions")
        opening.get_by_text("3 answers, in order").click()
        expect(opening.locator(".questions dd")).to_have_text(["bull", "bear", "judge"])
        opening.get_by_role("button", name="Exact prompts").click()
        expect(page.locator("#messages h4")).to_have_text(
            [f"Question {n} of 3: Opinion" for n in (1, 2, 3)]
        )
        assert spills(page) == []


@pytest.fixture(scope="module")
def rehearsal():
    world = steps(("2024-01-15", {"09:15": 48_000}))
    late = Decision(WIDER, mended=True, arrived=datetime(2024, 1, 15, 9, 17, 30))
    missed = Decision(None, fault="the feed was stale", missed=True)
    unseen = Decision(TradePlan.no_trade("enough"), arrived=datetime(2024, 1, 15, 11, 15, 20))
    return world.run(Script(late, missed, unseen), slice(3), mode="rehearsal")


def status(**fields):
    return LiveStatus(
        as_of=datetime(2024, 1, 15, 11, 16),
        journal_hash="ab" * 32,
        **fields,
    )


def test_a_live_page_has_one_state_with_the_last_decision_beside_the_position(browser, rehearsal):
    live = status(next_tick=datetime(2024, 1, 15, 12, 15))
    run = replace(rehearsal, latest=(live.as_of, 48_100))
    net = publish(run, VerdictSettings(), excel=False, live=live).metrics["net_inr"]
    with opened(browser, OUT, PHONE) as page:
        expect(page.locator("#live .value")).to_have_text(
            ["Long from 48,000.00", "48,100.00", "2 of 3", "12:15"]
        )
        expect(page.locator("#live")).to_contain_text(f"down {inr(-net)} after costs")
        expect(page.locator("#facts")).to_contain_text("Last price48,100.00")
        expect(page.locator("#live .decision")).to_contain_text("Not yet in effect. enough")
        expect(page.locator("#live .decision")).to_be_in_viewport()
        expect(page.locator("footer .hash")).to_contain_text(live.journal_hash)
        first, second = (page.locator("#decisions > li").nth(n) for n in range(2))
        expect(first).to_contain_text("Took effect at 09:18")
        expect(first.locator(".tag")).to_have_text("Asked again")
        expect(second.locator("h4")).to_have_text("10:15 · Missed")
        expect(second.locator(".engine")).to_contain_text("the feed was stale")
        assert spills(page) == []


def test_a_paper_run_names_the_option_that_it_holds_and_its_chart_ends_with_it(browser, data):
    flags = [f"--data-dir={data}", f"--out-dir={OUT}", f"--decider={__name__}:StaysLong"]
    period = ["--start=2024-01-03", "--end=2024-01-03 10:15", "--trade=option", "--no-excel"]
    assert main(["paper", "--rehearse", *flags, *period]) == 0
    [contract] = pd.read_parquet(OUT / "fills.parquet")["contract"]
    with opened(browser, OUT, PHONE) as page:
        expect(page.locator("#live .value").first).to_have_text(f"Long 15 of {contract}")
        expect(page.locator("#candles canvas").first).to_be_visible()
        for pane in (0, 1):
            assert series_of(page, "candles", pane)[0][-1]["time"] == seconds("2024-01-03 10:14")
        assert spills(page) == []


def test_a_rehearsal_that_has_ended_says_so_and_offers_no_next_tick(browser, rehearsal):
    publish(rehearsal, VerdictSettings(), excel=False, live=status(next_tick=None, ended=True))
    with opened(browser, OUT) as page:
        assert page.title().startswith("Rehearsal")
        expect(page.locator("#live")).to_contain_text("The rehearsalHas ended")
        expect(page.locator("#live")).not_to_contain_text("Next decision")
        expect(page.locator("#decisions")).to_contain_text("The run ended before it took effect")


class Twice:
    """Holds a put all day, and a call for two spells of it."""

    def decide(self, view):
        kinds = ["PE", "CE"] if view.time.hour in (10, 12) else ["PE"]
        if view.time.hour == 9:
            self.strike = round(view.last_price, -2)
        return BasketPlan(legs=[Leg(side="buy", type=kind, strike=self.strike) for kind in kinds])


def test_a_leg_that_is_entered_again_has_a_row_of_its_own(browser, data):
    period = {"start": "2024-01-02", "end": "2024-01-02 14:15", "excel": False}
    settings = VerdictSettings(trade="basket")
    run_backtest(AppConfig(Paths(data, OUT), decider=Twice, verdict=settings, **period))
    with opened(browser, OUT, place="trade=1") as page:
        expect(page.locator("#legs strong")).to_have_text(["Buy 1"] * 3)
