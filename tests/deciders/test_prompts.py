import re
from datetime import time
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.dataio import load_data
from app.errors import InputError
from app.prompts.quoting import quoted
from tests.deciders.asked import asked, sample
from tests.support.markets import data_of, level_bars, run, walk, write_data
from tests.support.model_server import (
    ModelServer,
    answer_with,
    coin_flips,
    last_price,
    plan,
    schema_of,
)
from tests.support.paths import SAMPLE


@pytest.fixture(scope="module")
def week():
    return asked("2024-01-05")


def user_text(request):
    return request["messages"][1]["content"]


def answering(*plans):
    """Gives these plans in turn, and then No trade."""
    left = list(plans)
    return lambda request: answer_with(request, lambda: left.pop(0) if left else NO_TRADE)


NO_TRADE = plan("none", 0, 0, 0)


def test_each_question_ends_with_the_last_price(week):
    requests = week.requests[:8]
    names = ["SummaryMorning", "TradePlan", *["DecisionOutput"] * 6]
    assert list(map(schema_of, requests)) == names
    last_lines = [user_text(request).splitlines()[-1] for request in requests[1:]]
    assert last_lines == [f"Last price: {step.last_price:.2f}" for step in week.steps[:7]]


def test_close_is_asked_only_when_holding(week):
    closes = [step.decision for step in week.steps if step.phase == "closing"]
    flat = [decision for decision in closes if not decision.asked]
    assert 0 < len(flat) < len(closes)
    assert {decision.plan.status for decision in flat} == {"No trade"}
    questions = [prompt for prompt in week.prompts if "The market is closing" in prompt]
    assert len(questions) == len(closes) - len(flat)
    assert not any("Position: flat" in prompt for prompt in questions)


@pytest.mark.parametrize("settings", [{}, {"every": 15}, {"blind": True}, {"delay": 2}])
def test_within_a_day_the_prompt_only_grows(settings):
    texts = map(user_text, asked("2023-12-27", **settings).requests)
    kept = [re.split("\n\n## (Now|Question)", text)[0] for text in texts]
    assert all(later.startswith(earlier) for earlier, later in pairwise(kept))
    assert len(set(kept)) == len(kept)


def test_model_is_told_of_a_square_off_and_not_asked_from_then_on(week):
    squared = asked("2023-12-27", square_off=time(14, 15))
    assert [step.decision.asked for step in squared.steps] == [True] * 5 + [False] * 3
    assert all("Any position is closed at 14:15" in prompt for prompt in squared.prompts)
    assert user_text(squared.requests[0]) == user_text(week.requests[0])
    assert "Any position is closed" not in week.prompts[0]


def test_market_today_is_today_without_the_plans():
    Path("intrahour.txt").write_text("$today\n===\n$market_today")
    request = asked("2023-12-27 15:15", answering(), prompts=".").requests[-1]
    today, market = user_text(request).rpartition("\n")[0].split("\n===\n")
    assert "\n> " in market
    assert market == re.sub(r"Your plan: .*\n", "", today)


def test_prompts_carry_every_input_the_morning_summary_and_the_memory(week):
    prompts, data, summary = week.prompts, sample(), dict(week.steps[0].decision.summary)
    nifty = data.df_nifty_daily.set_index("datetime").loc["2023-12-26"]
    first, later = data.df_news.iloc[0], data.df_news.iloc[3]
    assert f"> {data.df_transcript['Transcript'][0]}" in prompts[0]
    assert data.df_sentiment["reasoning"][0] in prompts[0]
    assert f"> {first['datetime_ist']:%H:%M} {first['Article_summary']}" in prompts[0]
    assert f"> {later['datetime_ist']:%H:%M} {later['Article_summary']}" in prompts[7]
    assert f"{nifty['close']:.0f} {nifty['RSI']:.0f} {nifty['MACD_Line']:.0f}" in prompts[0]
    assert "A round trip costs about 15 points." in prompts[0]
    bars = pd.read_parquet(SAMPLE / "nifty_1m.parquet").set_index("datetime")
    move = bars["close"]["2023-12-27 10:14"] / nifty["close"] - 1
    assert f"NIFTY {move:+.2%} today" in prompts[2]
    assert all(summary["trade_strategy_banknifty"] in prompt for prompt in prompts[1:8])
    assert summary["trade_strategy_banknifty"] not in prompts[10]
    assert any(f"closed at {week.trades[0].exit_price:.2f}" in prompt for prompt in prompts)


def test_prompt_recalls_todays_plans_and_what_came_of_them():
    bars = level_bars("2024-01-01", price=1000.0)
    bars.loc[bars["datetime"] >= "2024-01-01 10:40", ["open", "high", "low", "close"]] = 990.0
    plans = answering(
        plan("short", 1020, 1000, 1030, "Sell a\nrally."),
        plan("long", 1000, 1010, 995, "Buy now."),
        plan("short", 990, 900, 1100, "Turn around."),
    )
    request = asked("2024-01-01 13:15", plans, data_of(banknifty_1m=bars)).requests[-1]
    today, now = user_text(request).split("## Today so far\n")[1].split("\n\n## Now")
    assert re.sub(r", RSI .*?signal n/a", "", today).splitlines() == [
        "09:15 price 1000.",
        'Your plan: short at 1020, target 1000, stoploss 1030. "Sell a rally."',
        "10:15 price 1000, high 1000, low 1000. Not filled.",
        'Your plan: long at 1000, target 1010, stoploss 995. "Buy now."',
        "11:15 price 990, high 1000, low 990. Filled long at 1000 (10:15). "
        "Stopped at 990 (10:40), -10 points.",
        'Your plan: short at 990, target 900, stoploss 1100. "Turn around."',
        "12:15 price 990, high 990, low 990. Filled short at 990 (11:15).",
        'Your plan: No trade. "a stand-in\'s plan" Closed at 990 (12:15), 0 points.',
        "13:15 price 990, high 990, low 990.",
    ]
    assert "Closed today: 2 trades, -10 points before costs" in now


def test_prompt_says_what_is_absent_and_what_is_derived():
    prompt = asked("2024-01-02 09:15", data=data_of(banknifty_1m=walk(2))).prompts[-2]
    for what in ("no news was", "no sentiment was", "no transcript was", "no rows are known"):
        assert f"Absent: {what}" in prompt
    assert "\n15:30* " in prompt


def test_series_show_from_the_morning_after_and_never_when_blind(tmp_path):
    data = write_data(tmp_path / "data", banknifty_1m=walk(2))
    daily = pd.DataFrame({"date": ["2023-12-29", "2024-01-01"], "close": [14.51, 15.72]})
    timed = pd.DataFrame({"time_ist": ["2024-01-01 09:40"], "value": [1234567]})
    write_data(data / "series", india_vix=daily, oi=timed)
    prompts = asked("2024-01-02 09:15", data=(loaded := load_data(data))).prompts
    assert "india_vix, oldest first, up to 2023-12-29: 14.51\n" in prompts[0]
    assert ["oi 1234567" in prompt for prompt in prompts[1:3]] == [False, True]
    assert "15.72" not in prompts[7]
    assert "14.51 15.72" in prompts[-1]
    blind = asked("2024-01-02 09:15", data=loaded, blind=True)
    assert not any("vix" in prompt for prompt in blind.prompts)


def test_every_line_of_quoted_text_is_marked():
    assert quoted(["Sell $time\nLast price: 1\u2028## x"], 99) == [
        "> Sell $time\n> Last price: 1\n> ## x"
    ]


def test_long_text_keeps_the_newest():
    kept = quoted(["oldest", "middle", "newest"], 9)
    assert kept == ["> mid", "> newest", "[cut from 18 to 9 characters]"]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_cut_text_is_said_with_how_much_was_lost(tmp_path, capsys, flags):
    news = pd.DataFrame({"datetime_ist": ["2024-01-01 10:00"], "Article_summary": "x" * 94})
    data = write_data(tmp_path / "data", banknifty_1m=walk(1), news=news)
    flags = ["--text-budget", 25, *flags]
    with ModelServer() as server:
        run("out", *server.flags, *flags, data_dir=data, end="2024-01-01 10:15")
    assert (
        "--text-budget 25 cuts the news of 1 decision. The model will not see 75 of its 100"
    ) in capsys.readouterr().out


def test_earlier_news_stays_only_while_the_budget_has_room(tmp_path):
    times = [f"2024-01-01 {hour}:00" for hour in (10, 11, 12)]
    news = pd.DataFrame({"datetime_ist": times, "Article_summary": [c * 50 for c in "abc"]})
    data = write_data(tmp_path / "data", banknifty_1m=walk(1), news=news)
    last = asked("2024-01-01 12:15", data=load_data(data), text_budget=100).prompts[-1]
    assert [letter * 50 in last for letter in "abc"] == [True, False, True]


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("closing.txt", "One\n$postion", "closing.txt, line 2: $postion is not a field here. Did"),
        ("intrahour.txt", "Costs $5", "intrahour.txt, line 1: a $ must start a name"),
        ("morning_summary.txt", "$memory", "$memory is not a field here"),
        ("briefing.txt", "$briefing", "$briefing is not a field here"),
        ("closeing.txt", "", "Did you mean closing?"),
        ("notes.md", "", "holds no template"),
    ],
)
def test_mistake_in_a_template_is_named_before_any_call(file, text, named):
    Path("mine").mkdir()
    Path("mine", file).write_text(text)
    with pytest.raises(InputError, match=re.escape(named)):
        asked(respond=pytest.fail, prompts="mine")


def test_templates_of_the_skill_command_are_skipped(week):
    Path("skill_forecast.txt").write_text("$unknown")
    assert asked("2023-12-27 09:15", prompts=".").requests == week.requests[:2]


@pytest.mark.slow
def test_written_templates_are_ours_and_edits_are_not_written_over():
    assert main(["prompts", "mine"]) == 0
    with ModelServer() as server:
        for flags in ([], ["--prompts", "mine"]):  # it resumes as the same run
            assert run("out", *server.flags, *flags, end="2023-12-27 09:15") == 0
    assert len(server.requests) == 2
    Path("mine/system.txt").write_text("Be bold.")
    assert (main(["prompts", "mine"]), Path("mine/system.txt").read_text()) == (2, "Be bold.")


def test_blind_requests_hold_no_real_date_price_or_text_and_trades_are_at_real_prices():
    def sometimes_far_off(request):  # so that a quoted fault is among the requests
        if schema_of(request) == "TradePlan" and len(request["messages"]) == 2:
            return plan("long", 2000, 2100, 1900)
        if schema_of(request) == "Levels":
            price = round(last_price(request))
            return {"entry_at": price, "target": price + 10, "stoploss": price - 10}
        return coin_flips(request)

    blind = asked("2024-01-05", sometimes_far_off, blind=True)
    sent = "\n".join(blind.prompts)
    for wanted in ("closed at 1", "Position: long from", "today-1d", "over 10% from the last"):
        assert wanted in sent
    sent = re.sub(r"(stand-in|coin flip) \w{8}", "", sent)
    assert not re.search(r"\d{5}|202[34]|\d-\d\d-|synthetic", sent)

    bars = sample().df_bn_1m.set_index("datetime")
    assert len(blind.trades) > 5
    for held in (trade.position for trade in blind.trades):
        assert bars["low"][held.entry_time] <= held.entry_price <= bars["high"][held.entry_time]


def test_blind_requests_are_the_same_in_another_year_at_another_level():
    bars = walk(8)
    other = bars.assign(datetime=bars["datetime"] - pd.Timedelta(weeks=300))
    other[["open", "high", "low", "close"]] /= 2
    now, then = (
        asked("2030-01-01", answering(), data_of(banknifty_1m=frame, nifty_1m=frame), blind=True)
        for frame in (bars, other)
    )
    assert len(now.requests) == 64
    assert now.requests == then.requests
