"""Settings, and the flags that are made from them."""

import argparse
from dataclasses import fields
from datetime import time

import pytest

from app.cli import run as run_command
from app.cli.shared_flags import app_config, llm_config, verdict_settings
from app.config import AppConfig, LLMConfig, ReadOptions, VerdictSettings
from app.errors import InputError


def config_of(flags):
    parser = argparse.ArgumentParser()
    run_command.add_arguments(parser)
    args = parser.parse_args(flags.split())
    return app_config(args, llm=llm_config(args), verdict=verdict_settings(args))


def test_no_flags_give_the_defaults_of_the_python_api():
    assert config_of("") == AppConfig()


def test_each_kind_of_flag_reaches_its_setting():
    flags = "--decider app.deciders:RuleDecider --param x=1 --param y=up --every 1h --no-excel"
    config = config_of(f"{flags} --model-cutoff 2024-01-31 --column open=a --column open=b")
    assert config.params == {"x": 1, "y": "up"}
    assert config.every == 60
    assert not config.excel
    assert str(config.verdict.model_cutoff) == "2024-01-31"
    assert config.read.column == {"open": ("a", "b")}


@pytest.mark.parametrize("kind", [AppConfig, ReadOptions, VerdictSettings])
def test_help_in_python_describes_each_setting(kind):
    groups = {"paths", "llm", "read", "verdict"}
    for name in {field.name for field in fields(kind)} - groups:
        assert f"\n    {name}: " in kind.__doc__


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        ("", 1),
        ("--decider app.deciders:RuleDecider", 1),
        ("--decider rules --model m", 1),
        ("--model m", 0),
        ("--decider app.deciders:RuleDecider --model m", 0),
        ("--checkpoint-interval 0", 0),
        ("--model m --checkpoint-interval 5", 5),
    ],
)
def test_only_a_run_that_may_ask_a_model_commits_every_tick_by_default(flags, seconds):
    assert config_of(flags).commit_interval == seconds


@pytest.mark.parametrize("given", ["9:30", "09:30", "09:30:00", time(9, 30)])
def test_square_off_is_a_time_of_day(given):
    assert AppConfig(llm=LLMConfig(), square_off=given).square_off == time(9, 30)


@pytest.mark.parametrize("given", ["3:15", "09:15", "25:00", "15:15Z", "15:15:30", 1515])
def test_square_off_refuses_what_is_no_minute_after_the_open(given):
    with pytest.raises(InputError, match="--square-off should be a time after 09:15"):
        AppConfig(llm=LLMConfig(), square_off=given)


def test_slippage_of_baskets_is_that_of_every_leg():
    config = config_of("--model m --trade basket --slippage 3 --future-slippage 4")
    assert config.baskets
    assert config.verdict.option_slippage == 3
    assert config.verdict.slippage == 3
    assert config.verdict.future_slippage == 4


@pytest.mark.parametrize(
    "flag",
    [
        "--fill-gaps",
        "--risk 9",
        "--margin 9",
        "--strike-offset 1",
        "--ask-ahead",
    ],
)
def test_baskets_refuse_flags_for_plans_on_the_index(flag):
    with pytest.raises(InputError, match=f"{flag.split()[0]}.* not baskets"):
        config_of(f"--model m --trade basket {flag}")


def test_baskets_refuse_the_rules():
    with pytest.raises(InputError, match="needs a decider that plans baskets"):
        config_of("--trade basket")


@pytest.mark.parametrize(
    ("given", "name"), [("BAJAJ-AUTO", "BAJAJAUTO"), ("m&m", "MM"), ("nifty50", "NIFTY50")]
)
def test_an_index_loses_its_marks_and_a_plain_name_stays(given, name):
    assert AppConfig(index=given).index == name
