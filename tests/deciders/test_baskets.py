"""A model that chooses structures of options, on a synthetic chain."""

import re
import shutil
from dataclasses import replace
from datetime import time
from pathlib import Path

import pytest

from app.cli import main
from app.config import VerdictSettings
from app.errors import InputError
from app.models import BasketPlan, Declined, Fill
from app.models.instruments import Contract
from app.prompts.structures import STRUCTURES, WIDTHS, legs_of
from tests.deciders.asked import asked
from tests.desks.session import MONDAY, THURSDAY, TUESDAY, bars_of, market_of
from tests.support.markets import data_of, level_bars, metrics, run, run_unjudged
from tests.support.model_server import ModelServer, Ollama, in_turn

DATA = data_of(banknifty_1m=level_bars(MONDAY, TUESDAY, price=1000.0))
LEVEL = {"CE": bars_of(), "PE": bars_of(price=80.0)}


def chain(changed=()):
    """Strikes from 200 to 1,800, with calls at 100 and puts at 80, unless `changed`."""
    options = [(kind, strike) for kind in LEVEL for strike in range(200, 1900, 100)]
    bars = {option: dict(changed).get(option, LEVEL[option[0]]) for option in options}
    return market_of(
        {Contract("BANKNIFTY", THURSDAY, kind, float(k)): its for (kind, k), its in bars.items()}
    )


def choice(name, width=1, stop_pct=30):
    return {"reason": "Why not.", "choice": name, "width": width, "stop_pct": stop_pct}


def traded(*choices, end="2024-01-01", changed=(), capital=1e6, **settings):
    """Nothing has traded by Monday's open, so the first question is at 10:15."""
    verdict = VerdictSettings(trade="basket", lots=2, capital=capital)
    settings = {"verdict": verdict, "delay": 0, **settings}
    return asked(end, in_turn(*choices), DATA, market=chain(changed), **settings)


def fills(result):
    events = (event for step in result.steps for event in step.events)
    return [
        (f"{fill.time:%H:%M}", fill.order.side, fill.order.lots, fill.order.contract.strike)
        for fill in events
        if isinstance(fill, Fill)
    ]


def offered(request):
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    return fields["choice"]["enum"], fields["width"]["maximum"]


def test_the_model_is_not_asked_while_its_last_plan_is_on_its_way():
    answers = choice("long call"), choice("keep")
    result = traded(*answers, end="2024-01-01 12:15", delay=60)
    assert [step.decision.asked for step in result.steps] == [False, True, False, True]
    assert fills(result) == [("11:15", "buy", 2, 1000)]


@pytest.mark.parametrize("structure", STRUCTURES)
def test_any_answer_within_the_bounds_is_a_plan_that_can_be_traded(structure):
    for width in WIDTHS:
        for stop_pct in (10, 100):
            legs = legs_of(structure, width, stop_pct, lots=1)
            assert BasketPlan(legs=legs).fault(1000) is None
            assert len({(leg.type, leg.offset) for leg in legs}) == len(legs)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_no_stop_leaves_a_sold_option_uncovered(structure):
    legs = legs_of(structure, 1, 30, lots=1)
    sold = {leg.type for leg in legs if leg.side == "sell"}
    assert not any(leg.stop_pct for leg in legs if leg.side == "buy" and leg.type in sold)


def test_condor_is_opened_at_its_width_kept_and_closed_before_the_close():
    result = traded(choice("iron condor", width=2), choice("keep"))
    assert sorted(fills(result)[:4], reverse=True) == [
        ("10:15", "sell", 2, 1200),
        ("10:15", "sell", 2, 800),
        ("10:15", "buy", 2, 1400),
        ("10:15", "buy", 2, 600),
    ]
    assert [fill[0] for fill in fills(result)[4:]] == ["15:15"] * 4
    assert [step.decision.asked for step in result.steps] == [False, *[True] * 5, False, False]
    assert result.steps[1].decision.plan.reason == "iron condor: Why not."


def test_square_off_brings_the_exit_forward():
    result = traded(choice("long call"), choice("keep"), square_off=time(12, 30))
    assert [fill[0] for fill in fills(result)] == ["10:15", "12:30"]
    assert len(result.requests) == 3


def test_keep_and_close_are_offered_only_with_a_position():
    result = traded(choice("short put"), choice("close"), choice("stay flat"))
    firsts = [offered(request)[0][0] for request in result.requests]
    assert firsts == ["stay flat", "keep", "stay flat", "stay flat", "stay flat"]
    assert [fill[:2] for fill in fills(result)] == [("10:15", "sell"), ("11:15", "buy")]


@pytest.mark.parametrize(
    ("option", "left_out", "widest"),
    [(("CE", 1600), set(), 2), (("PE", 800), {"iron condor"}, 1)],
)
def test_what_needs_an_option_with_no_recent_trade_is_not_offered(option, left_out, widest):
    stale = {option: bars_of(silent=[("10:10", "10:30")])}
    result = traded(choice("stay flat"), end="2024-01-01 10:15", changed=stale)
    choices, width = offered(result.requests[0])
    assert {*STRUCTURES} - {*choices} == left_out
    assert width == widest
    assert result.prompts[0].count("(old)") == 1


def test_option_that_traded_five_minutes_ago_is_offered_and_not_declined():
    just_fresh = {("CE", 1000): bars_of(silent=[("10:11", "10:14")])}
    result = traded(choice("long call"), choice("keep"), changed=just_fresh)
    assert fills(result)[0] == ("10:15", "buy", 2, 1000)


def test_answer_outside_the_bounds_makes_the_tick_invalid():
    result = traded(choice("short strangle", width=9), end="2024-01-01 10:15")
    assert result.steps[-1].decision.fault == "width must be at most 4"


RALLY = {("CE", 1000): bars_of({"10:40": 140.0})}


def test_prompt_shows_the_chain_the_fills_and_the_open_legs():
    result = traded(choice("short straddle"), choice("keep"), changed=RALLY)
    first, second = result.prompts[:2]
    assert re.search(r"^call 2 1200 100.0 \d+ 0\.\d\d 7%$", first, re.MULTILINE)
    assert "Days to expiry: 3. The straddle costs 180.0, or 18.00% of the index." in first
    assert "Put-call ratio of open interest: 1.00." in first
    assert "You chose short straddle: Why not." in second
    assert "Jan 1 10:40 bought the 1000 call at 140.0 (its stop)." in second
    assert "Short the 1000 put from 80.0, now 80.0, stop 104.0." in second
    assert "closed legs included: -40.0 points" in second


@pytest.mark.parametrize(
    ("blind", "told"), [(False, "Declined: The basket needs about ₹"), (True, "was declined.")]
)
def test_model_is_told_of_a_refusal(blind, told):
    result = traded(choice("short straddle"), capital=1, blind=blind)
    assert isinstance(result.steps[1].events[0], Declined)
    assert told in result.prompts[1]


def test_blind_requests_are_the_same_at_another_level_with_other_lots():
    def doubled(bars):
        prices = ("open", "high", "low", "close")
        return [
            bar._replace(**{name: 2 * getattr(bar, name) for name in prices}, lot=7) for bar in bars
        ]

    data = data_of(banknifty_1m=level_bars(MONDAY, TUESDAY, price=2000.0))
    options = {
        Contract("BANKNIFTY", THURSDAY, kind, 2.0 * k): doubled(RALLY.get((kind, k), LEVEL[kind]))
        for kind in LEVEL
        for k in range(200, 1900, 100)
    }
    market = market_of(options, data.market())
    market = replace(market, chain=replace(market.chain, strike_step=lambda day: 200.0))
    answers = choice("iron fly"), choice("keep")
    settings = {"verdict": VerdictSettings(trade="basket"), "blind": True, "delay": 0}
    high = asked("2024-01-01", in_turn(*answers), data, market=market, **settings)
    low = traded(*answers, changed=RALLY, blind=True)
    assert "Long the put now 1 strikes out" in low.prompts[1]
    assert high.requests == low.requests
    assert not re.search("2024|Jan|Monday", "".join(low.prompts))


def test_own_template_and_field_replace_ours():
    Path("fields.py").write_text("def calls(view): return len(view.chain(1)) // 2")
    Path("basket_plan.txt").write_text("$calls calls. $choices")
    Path("intrahour.txt").write_text("$position")
    prompt = traded(choice("stay flat"), end="2024-01-01 10:15", prompts=".").prompts[0]
    assert "\n3 calls. choice is one of: stay flat, short straddle" in prompt


def test_templates_for_the_other_kind_of_run_alone_are_refused():
    Path("intrahour.txt").write_text("$position")
    with pytest.raises(InputError, match="no template for this kind of run"):
        traded(choice("stay flat"), prompts=".")


@pytest.mark.slow
def test_no_option_files_is_said_before_any_call(capsys):
    with ModelServer() as server:
        assert run("out", *server.flags, "--trade", "basket") == 2
    assert "options_1m" in capsys.readouterr().err
    assert server.requests == []


@pytest.mark.slow
def test_on_real_bars_the_check_the_dry_run_and_a_resumed_run_agree(nse_2022_11, capsys):
    def respond(request):
        return choice("keep" if "keep" in offered(request)[0] else "short straddle")

    Path("data/options_1m").mkdir(parents=True)
    for name in (
        "banknifty_1m.csv",
        "options_1m/2022-11-15.csv.gz",
        "options_1m/2022-11-16.csv.gz",
    ):
        shutil.copy(nse_2022_11 / name, Path("data", name))
    day = {"data_dir": "data", "end": "2022-11-16"}
    with ModelServer(respond) as server:
        flags = [*server.flags, "--trade", "basket", "--start", "2022-11-16"]
        assert run("out", *flags, "--dry-run", **day) == 0
        assert "6 model calls" in capsys.readouterr().out
        assert run_unjudged("out", *flags, "--max-calls", 2, **day) == 0
        assert run("out", *flags, **day) == 0
        assert len(server.requests) == 6
        assert metrics("out")["trades"] == 1
        server.respond = Ollama(16_384, respond)
        words = ["check", "--ask-model", "--end", "2022-11-16"]
        assert main([*words, *flags]) == 0
    assert "## Options now" in server.requests[6]["messages"][1]["content"]
