import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.backtest.setup import RunSetup, ticks_for
from app.config import AppConfig, LLMConfig, Paths
from app.errors import InputError
from app.sample import sample_frames
from app.skill import changes, sampling
from app.skill.questions import Questionnaire, SkillSettings
from tests.skill.stand_ins import BARS, closes_of
from tests.support.markets import data_of, walk

pytestmark = pytest.mark.slow

CONFIG = AppConfig(llm=LLMConfig(model="stand-in"))
NEWS = pd.DataFrame(
    {
        "datetime_ist": BARS["datetime"][::50],
        "Article_summary": "Item " + BARS["datetime"][::50].astype(str),
    }
)


def setup_of(config=CONFIG, **frames):
    data = data_of(**{"banknifty_1m": BARS, **frames})
    return RunSetup.of(config, data, ticks_for(config, data))


def asked(setup, **settings):
    return Questionnaire.of(setup, SkillSettings(**settings))


def text(question):
    return question.messages[-1]["content"]


@pytest.fixture(scope="module")
def long():
    return setup_of(banknifty_1m=walk(66))


def test_moments_are_whole_days_spread_over_the_period_without_the_last_stretch(long):
    moments = sampling.all_moments(long.ticks, 60)[:60]
    times = pd.DatetimeIndex([moment.tick.time for moment in moments])
    assert set(times.strftime("%H:%M")) == {f"{hour:02}:15" for hour in range(9, 15)}
    assert set(times.normalize().value_counts()) == {6}
    assert set(times.month) == {1, 2, 3}
    assert np.diff(times.normalize().unique().sort_values()).max() <= pd.Timedelta(days=21)


def test_a_longer_period_keeps_the_order_of_the_days_that_were_sampled(long):
    shorter = [moment.tick for moment in sampling.all_moments(long.ticks[80:400], 60)]
    whole = [moment.tick for moment in sampling.all_moments(long.ticks, 60)]
    assert [tick for tick in whole if tick in shorter] == shorter


def test_each_month_is_recalled_on_six_days_with_its_largest_move_among_them(long):
    days = pd.DatetimeIndex(
        [day.date for day in sampling.days_to_recall(long.market, long.ticks, ())]
    )
    moves = closes_of(walk(66)).pct_change().abs()
    assert list(days.month.value_counts().sort_index()[:3]) == [6, 6, 6]
    assert set(moves.groupby(moves.index.str[:7]).idxmax()) <= set(days.strftime("%Y-%m-%d"))


def test_a_question_of_memory_shows_no_price():
    for question in asked(setup_of()).of_section("memory"):
        assert re.findall(r"\d[\d-]*", text(question)) == [str(question.time.date())]


@pytest.mark.look_ahead
def test_no_question_changes_with_what_comes_after_its_moment():
    before = asked(setup_of(news=NEWS, nifty_1m=BARS), probes=48)
    cut = datetime(2024, 1, 8, 12, 15)
    prices = ["open", "high", "low", "close"]
    bars = BARS.assign(**BARS[prices].mask(BARS["datetime"] >= cut, BARS[prices] * 1.07, axis=0))
    news = NEWS.assign(
        Article_summary=NEWS["Article_summary"].mask(NEWS["datetime_ist"] >= cut, "x")
    )
    after = asked(setup_of(banknifty_1m=bars, news=news, nifty_1m=bars), probes=48)
    other = {question: question.messages for question in after.questions}
    for question in set(before.questions) - set(before.of_section("memory")):
        assert (other.get(question) == question.messages) == (question.time <= cut), question.tag


def test_the_mirrored_chart_has_the_indicators_of_the_mirrored_prices():
    setup = setup_of()
    view = sampling.all_moments(setup.ticks, 60)[0].view(setup.market)
    turned = (2 * view.day_open - BARS[["open", "low", "high", "close"]]).to_numpy()
    bars = BARS.assign(**dict(zip(["open", "high", "low", "close"], turned.T, strict=True)))
    recomputed = setup_of(banknifty_1m=bars).market.hourly.values
    mirrored = changes.mirrored(setup.market, view).hourly.values
    assert np.isfinite(mirrored[-1]).all()
    np.testing.assert_allclose(mirrored, recomputed, atol=1e-6)


def test_a_planted_headline_is_one_more_quoted_line():
    original, *probes = asked(setup_of(news=NEWS), probes=1).of_section("drivers")
    planted = [question for question in probes if question.planted]
    assert len(planted) == 4
    for question in planted:
        added = set(text(question).split("\n")) - set(text(original).split("\n"))
        assert added == {f"> 10:14 {question.planted}"}


def test_each_text_input_that_is_shown_is_left_out_in_turn():
    frames = sample_frames()
    texts = {name: frames[name] for name in ("sentiment", "transcript")}
    texts = {name: frame.apply(_parsed_times) for name, frame in texts.items()}
    kinds = {one.kind for one in asked(setup_of(**texts), probes=3).questions}
    assert {kind for kind in kinds if "without" in kind} == {
        "without_sentiment",
        "without_transcript",
    }


def _parsed_times(column):
    return pd.to_datetime(column) if "date" in column.name else column


def test_blind_questions_hold_no_date_level_or_text():
    questions = asked(setup_of(replace(CONFIG, blind=True), news=NEWS), probes=2).of_section(
        "drivers"
    )
    assert {question.kind for question in questions} == {"as_it_was", "mirrored"}
    for question in questions:
        assert not re.search(r"2024|Jan|Item|\d{5}", text(question))


def own_templates(**templates):
    Path("mine").mkdir()
    for name, template in templates.items():
        Path(f"mine/{name}.txt").write_text(template)
    return setup_of(replace(CONFIG, prompts=Path("mine")))


def test_own_templates_replace_ours_and_the_last_price_still_ends_a_forecast():
    setup = own_templates(
        briefing="It is $index.", skill_forecast="$briefing Up?", skill_recall="$day?"
    )
    recall, *_, forecast = asked(setup, probes=0).questions
    assert text(recall) == "2024-01-02?"
    assert re.fullmatch(r"It is BANKNIFTY\. Up\?\nLast price: [\d.]+", text(forecast))


@pytest.mark.parametrize(
    ("name", "field"), [("skill_recall", "last_price"), ("skill_forecast", "position")]
)
def test_a_field_that_a_question_may_not_show_is_refused(name, field):
    with pytest.raises(InputError, match=f"line 1: .{field} is not a field here"):
        asked(own_templates(**{name: f"${field}"}))


def test_a_period_with_no_whole_stretch_is_refused(market):
    config = replace(CONFIG, paths=Paths(market), end="2024-01-01 09:15")
    with pytest.raises(InputError, match="too little data"):
        asked(RunSetup.load(config))
