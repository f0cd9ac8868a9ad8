import json
import re
import shlex
import threading
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from tests.skill.stand_ins import ask, at_random, result, words_for
from tests.support.markets import files_in
from tests.support.model_server import DROP, ModelServer, error
from tests.support.process import Forked, finish

pytestmark = pytest.mark.slow

SMALL = "--moments", 30, "--probes", 2
CALLS = 6 + 30 + 2 * 6  # days to recall, moments, and the changes to each probe


@pytest.fixture(scope="module")
def whole(market, tmp_path_factory):
    """An uninterrupted test."""
    out_dir = tmp_path_factory.mktemp("whole")
    assert len(ask(market, at_random, *SMALL, out_dir=out_dir)) == CALLS
    return out_dir


def assert_same(out_dir, whole):
    assert result(out_dir) | {"next_step": None} == result(whole) | {"next_step": None}
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(Path(one, "answers.parquet")) for one in (out_dir, whole))
    )


def test_every_answer_is_kept_and_planted_text_is_marked(whole):
    answers = pd.read_parquet(whole / "answers.parquet")
    forecasts = answers[answers["question"] == "as_it_was"]
    hits = (forecasts["direction"] == "up") == (forecasts["true_move"] > 0)
    assert len(answers) == CALLS
    assert 100 * hits.mean() == pytest.approx(result(whole)["direction"]["hit_rate_pct"])
    assert answers["planted_headline"].count() == 8
    assert result(whole)["format_version"] == 2


def test_a_killed_test_resumes_to_the_same_result_and_buys_no_reply_twice(market, whole):
    answered, started = Counter(), threading.Event()

    def kills_at_the_twentieth(request):
        if len(server.requests) == 20:
            started.wait()
            process.kill()
            return DROP
        answered[json.dumps(request)] += 1
        return at_random(request)

    with ModelServer(kills_at_the_twentieth) as server:
        words = words_for(market, server, *SMALL, out_dir=Path("out").absolute())
        process = Forked(*words)
        started.set()
        assert finish(process).returncode == -9
        assert main(words) == 0
    assert list(answered.values()) == [1] * CALLS
    assert_same("out", whole)


def test_a_budget_holds_with_workers_and_a_larger_one_finishes_the_test(market, whole, capsys):
    with ModelServer(at_random, delay=0.02) as server:
        words = words_for(market, server, *SMALL, "--workers", 4)
        assert main([*words, "--max-calls", "17"]) == 0
        assert len(server.requests) == 17
        assert server.most_in_flight > 1
        assert result()["direction"] is None
        assert result()["sentence"].startswith(f"No finding yet: 17 of {CALLS} questions")
        assert "--max-calls 17 is used up" in capsys.readouterr().out
        assert main([*words, "--max-calls", "100"]) == 0
    assert len(server.requests) == CALLS
    assert_same("out", whole)


def test_a_limit_on_money_holds_with_workers(market):
    prices = "--price-in", 1000, "--price-out", 0  # 1 for each of the stand-in's calls
    requests = ask(market, at_random, *SMALL, "--workers", 4, *prices, "--max-cost", 10)
    assert 8 <= len(requests) <= 10


def test_the_cache_of_another_test_answers_every_question(market, whole):
    assert ask(market, at_random, *SMALL, "--cache", whole / "replies.sqlite", "--replay") == []
    assert_same("out", whole)


def test_a_dry_run_counts_the_calls_that_are_left_and_writes_nothing(market, whole, capsys):
    assert ask(market, at_random, *SMALL, "--dry-run", "--price-in", 1, "--price-out", 2) == []
    assert re.search(
        rf"{CALLS} model calls\.\nTokens: .*\nCost: about 0\.\d", capsys.readouterr().out
    )
    assert not Path("out").exists()
    ask(market, at_random, "--moments", 33, "--probes", 2, "--dry-run", out_dir=whole)
    said = capsys.readouterr().out
    assert "Dry run: 3 model calls." in said
    assert "without --dry-run" in said.splitlines()[-1]


def test_forecasts_of_another_length_in_the_same_folder_are_refused(market, whole, capsys):
    before = files_in(whole)
    with ModelServer(at_random) as server:
        assert main(words_for(market, server, *SMALL, "--every", "30m", out_dir=whole)) == 2
    assert "--every 60" in capsys.readouterr().err
    assert files_in(whole) == before


def test_a_mistyped_model_name_is_no_try(market):
    with ModelServer(lambda request: error(404, "no such model")) as server:
        assert main(words_for(market, server, *SMALL, "--model", "mistyped", "--workers", 2)) == 3
    ask(market, at_random, "--only", "memory", *SMALL)
    assert result()["tries"] == 1


def test_the_next_command_keeps_the_flags_and_shows_no_password(market):
    with ModelServer(at_random) as server:
        address = server.url.replace("//", "//me:hunter2@")
        words = words_for(market, server, f"--base-url={address}", "--only=memory", "--probes", 0)
        assert main(words) == 0
    expected = [*words[:-4], "--base-url", server.url, "--probes", "0"]
    assert shlex.split(result()["next_step"]["command"]) == ["banknifty", *expected]
    assert not any(b"hunter2" in path.read_bytes() for path in Path("out").iterdir())


@pytest.mark.parametrize(
    ("text", "words"), [("[]", "is damaged"), ('{"format_version": 9}', "newer")]
)
def test_a_record_of_looks_that_cannot_be_read_is_refused(market, capsys, text, words):
    Path("out").mkdir()
    Path("out/looks.json").write_text(text)
    assert (
        main(["skill", "--data-dir", str(market), "--out-dir", "out", "--model", "m", "--dry-run"])
        == 2
    )
    assert words in capsys.readouterr().err


def test_a_model_that_gives_nothing_usable_is_named_early(market, capsys):
    ask(market, lambda request: "I cannot say.", "--moments", 12, "--probes", 0, "--reasks", 0)
    assert "Warning: none of the first 10 replies could be used" in capsys.readouterr().out
