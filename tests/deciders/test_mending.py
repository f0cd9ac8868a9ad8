import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.deciders.model import level_bounds
from app.results import load_run
from tests.deciders.asked import asked
from tests.support.markets import log, run_unjudged, trade_plan
from tests.support.model_server import ModelServer, answer_with, plan, schema_of

MORNING = "2023-12-27 09:15"
IMPOSSIBLE = plan("short", 10.15, 11, 9, "It looks weak.")


def bounds_of(request):
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    return {name: (field["minimum"], field["maximum"]) for name, field in fields.items()}


def small_model(request):
    """Gives impossible levels, unless the schema leaves it no choice."""
    if schema_of(request) == "Levels":
        return {name: low for name, (low, _) in bounds_of(request).items()}
    return answer_with(request, lambda: IMPOSSIBLE)


@given(st.floats(100, 1e6), st.sampled_from(["long", "short"]), st.data())
def test_any_answer_within_the_bounds_can_be_traded(price, side, data):
    bounds = level_bounds(trade_plan(side, 0, 0, 0), price)
    levels = [data.draw(st.integers(*bounds[name])) for name in ("entry_at", "target", "stoploss")]
    assert trade_plan(side, *levels).fault(price) is None


@pytest.mark.slow
def test_side_and_reason_stay_and_the_model_picks_every_number():
    with ModelServer(small_model) as server:
        assert run_unjudged("out", *server.flags, end="2023-12-27 10:15") == 0
    names = ["SummaryMorning", "TradePlan", "Levels", "DecisionOutput", "Levels"]
    assert list(map(schema_of, server.requests)) == names
    assert [call.schema for call in load_run("out").calls] == names

    tick, question = log("out", "trade_log").iloc[-1], server.requests[-1]
    assert (tick["type"], tick["brief_reason"], tick["mended"]) == ("short", "It looks weak.", True)
    for name, (low, high) in bounds_of(question).items():
        assert tick[name] == low
        assert f"{name} from {low} to {high}" in question["messages"][-1]["content"]
    assert question["messages"][:2] == server.requests[-2]["messages"]  # so its cache is reused
    assert log("out", "summary_log")["sentiment"].notna().all()


@pytest.mark.parametrize("reasks", [0, 1, 2])
def test_server_that_ignores_the_bounds_gives_an_invalid_tick(reasks):
    def ignores_bounds(request):
        if schema_of(request) == "Levels":
            return {"entry_at": 10, "target": 9, "stoploss": 11}
        return small_model(request)

    requests, (step,) = asked(MORNING, ignores_bounds, reasks=reasks)
    assert list(map(schema_of, requests)).count("Levels") == reasks
    assert (step.decision.plan, step.decision.mended) == (None, False)


def test_trade_with_no_side_is_asked_again_whole():
    no_side = {**IMPOSSIBLE, "type": "none"}
    requests, _ = asked(MORNING, lambda request: answer_with(request, lambda: no_side))
    assert list(map(schema_of, requests[1:])) == ["TradePlan"] * 3


def test_blind_levels_are_bounded_at_the_blind_scale_and_traded_at_the_real_one():
    requests, (step,) = asked(MORNING, small_model, blind=True)
    assert bounds_of(requests[-1])["entry_at"] == (999, 1001)
    assert step.decision.plan.entry_at == pytest.approx(step.last_price * 0.999, abs=0.01)
