"""Fields that the user's functions fill."""

import sys
from pathlib import Path

import pytest

from app.errors import InputError
from tests.deciders.asked import asked, sample
from tests.support.markets import files_in, run_unjudged
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT

MORNING = "2023-12-27 09:15"


def write(code, template="Mine: $mine.", name="morning_plan"):
    Path("mine").mkdir(exist_ok=True)
    Path("mine/fields.py").write_text(code)
    Path(f"mine/{name}.txt").write_text(template)
    return Path("mine")


def test_example_shows_the_true_range_of_the_hours_before_the_tick():
    prompt = asked("2023-12-27 10:15", prompts=ROOT / "examples/prompts_with_atr").prompts[-1]
    rows = sample().df_bn_hourly.set_index("datetime")[:"2023-12-27 10:15"]
    before = rows["close"].shift()
    ranges = rows["high"].combine(before, max) - rows["low"].combine(before, min)
    assert f"range of an hour: {ranges[-14:].mean():.0f} points" in prompt


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("'$time'", "$time"),
        ("48203.4567", "48203.5"),
        ("0.000123", "0.000123"),
        ("12_345_678", "12345678"),
        ("float('nan')", "n/a"),
        ("view.minutes(1).close.sum() >= 0", "True"),
        ("'\\ud83d'", "?"),
        ("view.morning_summary is None", "False"),
    ],
)
def test_value_is_shown_as_text(value, shown):
    prompts = write(f"def mine(view): return {value}")
    assert f"Mine: {shown}.\n" in asked(MORNING, prompts=prompts).prompts[-1]


def test_cached_function_is_a_field_and_an_imported_one_is_not():
    code = "from functools import cache\nfrom time import time\n@cache\ndef mine(view): return 1"
    assert "Mine: 1." in asked(MORNING, prompts=write(code)).prompts[-1]


def test_briefing_keeps_the_value_of_the_days_first_tick():
    code = "def mine(view): return f'{view.time:%H:%M} {view.position}'"
    prompts = asked(prompts=write(code, name="briefing")).prompts
    assert all("Mine: 09:15 None." in prompt for prompt in prompts)


def test_blind_prompt_withholds_it():
    prompts = write("def mine(view): return view.last_price")
    assert "Mine: Withheld" in asked(MORNING, prompts=prompts, blind=True).prompts[-1]


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("def mine(", r"fields.py failed to load: SyntaxError.*line 1"),
        ("def other(view): pass", r"\$mine is not a field here.*define a function in mine"),
        ("def hourly(view): pass", r"\$hourly is a built-in field"),
        ("def mine(view):\n 1 / 0", r"\$mine failed at 2023-12-27 09:15 .*fields.py, line 2"),
        ("def mine(view): pass", r"\$mine gave NoneType at 2023-12-27 09:15"),
        ("def mine(view): view.ask('Well?', dict)", r"\$mine failed at"),
        ("seen = []\ndef mine(view): return str(seen.append(1))", r"changed own_fields.seen at"),
    ],
)
def test_mistake_is_named(code, named):
    with pytest.raises(InputError, match=named):
        asked(MORNING, prompts=write(code))


@pytest.mark.slow
def test_resume_is_refused_if_a_past_prompt_would_now_differ(capsys):
    def resumed(helper):
        Path("helper.py").write_text(f"def level(view): return {helper}")
        sys.modules.pop("helper", None)
        return run_unjudged("out", *server.flags, "--prompts", "mine", "--max-calls", 3)

    write("import helper\ndef mine(view): return helper.level(view)", name="intrahour")
    with ModelServer() as server:
        assert resumed("1") == 0
        before = files_in("out")
        assert resumed("2") == 2
        assert "at 2023-12-27 10:15" in capsys.readouterr().err
        assert files_in("out") == before
        assert resumed("2 - 1") == 0
    assert len(server.requests) == 3
