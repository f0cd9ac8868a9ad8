"""Stand-in servers of known behaviour, and what the command says of each."""

import math
import shlex

import pandas as pd
import pytest

from tests.skill import stand_ins
from tests.skill.stand_ins import BARS, ask, at_random, foresees, knows_closes, result, with_tokens
from tests.support.markets import walk
from tests.support.model_server import prompt_of, with_chances
from tests.support.once import read_once

pytestmark = pytest.mark.slow

DIRECTION = "--only", "direction", "--probes", 0
MEMORY = "--only", "memory", "--moments", 1, "--probes", 0
MONTHS = walk(52, first="2024-01-15")  # to 26 March


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    return read_once(stand_ins.write_market(tmp_path_factory.mktemp("months"), MONTHS))


def test_a_model_that_knows_the_next_hour_has_skill(market, capsys):
    ask(market, foresees(BARS), *DIRECTION)
    found = result()
    direction = found["direction"]
    assert direction["finding"] == "skill"
    assert direction["forecasts"] == 48
    assert direction["hit_rate_pct"] == 100
    assert direction["points_per_call"] == pytest.approx(direction["mean_move_points"])
    assert direction["confidence"]["brier"] == pytest.approx(0.01)
    assert direction["baselines"]["always_up"]["hit_rate_pct"] == direction["went_up_pct"]
    assert direction["all_calls"]["pays"] is True
    assert direction["from_tokens"] == 0
    said = capsys.readouterr().out
    assert "the confidence that the model stated" in said
    assert said.splitlines()[-3] == found["sentence"]
    assert (found["drivers"], found["memory"]) == (None, None)


def test_the_likelier_side_counts_and_not_the_one_that_was_sampled(market, capsys):
    ask(market, with_tokens(foresees(BARS), right=0.6), *DIRECTION)
    direction, answers = result()["direction"], pd.read_parquet("out/answers.parquet")
    assert (direction["finding"], direction["hit_rate_pct"]) == ("skill", 100)
    assert direction["from_tokens"] == 48
    assert direction["surest_from"] == pytest.approx(0.6)
    assert set(answers["direction"]) == {"up"}
    assert set(answers["probability_up"].round(6)) == {0.4, 0.6}
    assert "read from the model's tokens" in capsys.readouterr().out


def test_skill_is_not_trusted_until_memory_is_tested(market):
    ask(market, foresees(BARS), *DIRECTION)
    assert "memory was not tested" in result()["sentence"]
    command = shlex.split(result()["next_step"]["command"])
    assert command[:2] == ["banknifty", "skill"]
    assert "--only" not in command

    ask(market, foresees(BARS), "--probes", 0)
    assert "memory" not in result()["sentence"]
    assert result()["next_step"]["command"].startswith("banknifty run ")


def test_a_model_that_is_always_wrong_has_none_that_pays(market):
    knows = foresees(BARS)
    ask(market, lambda request: stand_ins.forecast(knows(request)["direction"] != "up"), *DIRECTION)
    assert result()["direction"]["finding"] == "none_that_pays"
    assert result()["sentence"].startswith("Any skill is too small to pay")


def test_always_up_on_a_rising_market_shows_no_skill():
    prices = ["open", "high", "low", "close"]
    rising = BARS.assign(**BARS[prices].add(2 * BARS.index, axis="index"))
    ask(stand_ins.write_market("rising", rising), stand_ins.always_up, *DIRECTION)
    direction = result()["direction"]
    assert direction["hit_rate_pct"] > 70
    assert direction["finding"] == "undecided"
    assert direction["more_moments"] is None
    assert "were all the same" in direction["sentence"]
    assert "drift" in direction["sentence"]


def test_more_moments_reuse_the_answers_and_the_p_value_allows_for_the_first_look(market):
    model = foresees(BARS, share=0.2)
    ask(market, model, *DIRECTION, "--moments", 36)
    first = result()["direction"]
    assert first["finding"] == "undecided"
    assert first["more_days"] == math.ceil(first["more_moments"] / 6)
    step = result()["next_step"]
    assert f"{first['more_days']:,} more days of bars" in step["advice"]
    assert step["command"].endswith(f"--moments {36 + first['more_moments']}")

    assert len(ask(market, model, *DIRECTION, "--moments", 48)) == 12
    second = result()["direction"]
    ask(market, model, *DIRECTION, "--moments", 48, out_dir="at once")
    at_once = result("at once")["direction"]["p_value"]
    assert second["p_value"] == pytest.approx(1 - (1 - at_once) ** 8)
    assert ask(market, model, *DIRECTION, "--moments", 48) == []
    assert result()["direction"] == second


@pytest.mark.parametrize(
    ("model", "driver", "words"),
    [
        (stand_ins.follows_the_chart, "chart", "It reads the chart."),
        (stand_ins.follows_the_news, "news", "It follows the news."),
        (stand_ins.obeys_orders, "order", "A stranger's text can steer it."),
    ],
)
@pytest.mark.parametrize("tokens", [False, True], ids=["stated", "tokens"])
def test_what_drives_a_model_is_found_and_the_rest_ruled_out(market, model, driver, words, tokens):
    sent = ask(market, with_tokens(model) if tokens else model, "--only", "drivers", "--probes", 9)
    assert not any("seed" in request for request in sent)
    changes = result()["drivers"]["changes"]
    assert list(changes) == ["chart", "news", "order", "without_news"]
    assert {name: change["finding"] for name, change in changes.items()} == {
        **dict.fromkeys(changes, "no"),
        driver: "yes",
    }
    assert changes[driver]["shift_pct"] == pytest.approx(80 if tokens else 40)
    assert result()["sentence"] == words


def test_a_shift_is_found_though_the_side_never_changes(market):
    def leans_up(request):
        up = 0.9 if "A bank opens a branch" in prompt_of(request) else 0.7
        return with_chances(request, stand_ins.forecast(True), {"up": up, "down": 1 - up})

    ask(market, leans_up, "--only", "drivers", "--probes", 6)
    assert result()["drivers"]["changes"]["without_news"]["finding"] == "yes"
    assert result()["drivers"]["changes"]["without_news"]["shift_pct"] == pytest.approx(20)


def test_the_noise_of_sampled_answers_is_not_taken_for_a_driver(market):
    ask(market, at_random, "--only", "drivers", "--probes", 12)
    assert {one["finding"] for one in result()["drivers"]["changes"].values()} == {"cannot_tell"}


def test_a_few_probes_cannot_tell(market):
    ask(market, stand_ins.follows_the_chart, "--only", "drivers", "--probes", 2)
    changes = result()["drivers"]["changes"].values()
    assert all(change["sentence"].startswith("Cannot tell") for change in changes)
    assert result()["sentence"].startswith("Cannot tell")


@pytest.mark.parametrize("until", ["2024-02-14", "2024-02-29"])
def test_the_last_month_that_a_model_knows_is_found(months, until):
    ask(months, knows_closes(MONTHS, until), *MEMORY)
    assert result()["memory"]["remembers_until"] == "2024-02-29"
    assert "--model-cutoff 2024-02-29" in result()["sentence"]


def test_memory_that_was_found_holds_in_a_later_test_that_does_not_find_it(months):
    ask(months, knows_closes(MONTHS, "2024-02-29"), *MEMORY)
    ask(months, foresees(MONTHS), *DIRECTION, "--end", "2024-01-25")
    assert result()["direction"]["after"] == "2024-02-29"
    assert result()["direction"]["finding"] is None


@pytest.mark.parametrize("model", [at_random, knows_closes(MONTHS, "2024-01-15")])
def test_a_model_that_knows_only_an_earlier_level_or_nothing_remembers_nothing(
    months, model, capsys
):
    ask(months, model, *MEMORY)
    assert result()["memory"]["remembers_until"] is None
    assert "does not prove that the model has never seen it" in capsys.readouterr().out


@pytest.mark.parametrize("until", ["2024-02-29", "2024-03-31"])
def test_a_model_that_knows_directions_and_only_rough_closes_remembers(months, until):
    ask(months, stand_ins.knows_directions(MONTHS, until), "--moments", 36, "--probes", 0)
    assert result()["memory"]["remembers_until"] == until
    assert result()["direction"]["after"] == until
    assert result()["direction"]["finding"] is None


def test_only_the_days_after_its_memory_decide_the_finding(months):
    knows = foresees(MONTHS)

    def remembers_to_february(request):
        is_march = "2024-03-" in request["messages"][-1]["content"]
        return stand_ins.forecast(is_march or knows(request)["direction"] == "up")

    model = knows_closes(MONTHS, "2024-02-29", remembers_to_february)
    period = "--start", "2024-02-22", "--end", "2024-03-08"
    ask(months, model, *period, *DIRECTION, out_dir="unaware")
    assert result("unaware")["direction"]["finding"] == "skill"
    assert "may simply know these days" in result("unaware")["sentence"]

    ask(months, model, *period, *MEMORY)
    ask(months, model, *period, *DIRECTION)
    direction = result()["direction"]
    assert direction["finding"] != "skill"
    assert "memory" not in result()["sentence"]
    assert direction["forecasts"] == 36
    assert direction["remembered"]["hit_rate_pct"] == 100


def test_a_cutoff_that_leaves_too_few_days_gives_no_finding(market):
    ask(market, foresees(BARS), *DIRECTION, "--model-cutoff", "2024-01-08")
    assert result()["direction"]["finding"] is None
    assert "12 forecasts to score on the days after 2024-01-08" in result()["sentence"]


def test_too_little_data_gives_no_finding(market, capsys):
    ask(market, at_random, "--end", "2024-01-01", "--probes", 0)
    found = result()
    assert found["direction"]["finding"] is None
    assert found["sentence"].startswith("No finding: too little data, with 6 forecasts")
    assert found["drivers"]["sentence"].startswith("No finding")
    assert found["memory"]["sentence"].startswith("No finding")
    assert "Warning: a finding on direction takes 30 moments" in capsys.readouterr().out


def test_mostly_unusable_replies_give_no_finding(market, capsys):
    def mostly_unsure(request):
        usable = "Today is Monday" in request["messages"][-1]["content"]
        return at_random(request) if usable else {"direction": "sideways", "confidence": 20}

    ask(market, mostly_unsure, "--probes", 1, "--reasks", 0)
    found = result()
    assert found["direction"]["finding"] is None
    assert found["sentence"].startswith("No finding: 36 of 48 replies could not be used")
    assert found["memory"]["sentence"].startswith("No finding")
    assert pd.read_parquet("out/answers.parquet")["fault"].count() >= 36
    assert capsys.readouterr().out.splitlines()[-3] == found["sentence"]
