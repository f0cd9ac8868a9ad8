import re
from pathlib import Path

import pytest

from app.llm.tokens import estimate_tokens
from tests.support.markets import copy_of_run, files_in, run, run_unjudged
from tests.support.model_server import ModelServer

PRICES = ["--price-in", 1, "--price-out", 10]


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def dry_run(server, capsys):
    """The numbers that a dry run prints: decisions, calls, and then any tokens in and out."""

    def dry_run(out_dir, *flags, **period):
        capsys.readouterr()
        assert run(out_dir, *server.flags, "--dry-run", *flags, **period) == 0
        said = capsys.readouterr().out.replace(",", "")
        numbers = re.findall(r"(\d+) (?:decisions? to go|model call|in and|out\.)", said)
        return list(map(int, numbers)), said

    return dry_run


@pytest.mark.slow
def test_dry_run_prices_its_tokens_and_touches_nothing(server, dry_run):
    (ticks, calls, tokens_in, tokens_out), said = dry_run("out", *PRICES)
    assert ticks == 24
    assert calls == 27
    assert f"about {(tokens_in + 10 * tokens_out) / 1e6:.2f}" in said
    assert server.requests == []
    assert not Path("out").exists()


@pytest.mark.slow
def test_dry_run_counts_only_the_ticks_that_are_left(dry_run):
    copy_of_run("out", model=True, end="2023-12-27")
    before = files_in("out")
    assert dry_run("out")[0][:2] == [16, 18]
    assert files_in("out") == before


@pytest.mark.slow
def test_dry_run_leaves_out_what_the_cache_holds(server, dry_run):
    cache = ["--cache", "cache.sqlite"]
    run_unjudged("first", *server.flags, *cache, end="2023-12-27")
    before = Path("cache.sqlite").read_bytes()
    assert dry_run("out", *cache, end="2023-12-27")[0] == [8, 0]
    assert dry_run("out", *cache)[0] == [24, *dry_run("first")[0][1:]]
    assert Path("cache.sqlite").read_bytes() == before


@pytest.mark.slow
def test_dry_run_counts_a_schema_that_is_sent_in_the_prompt(dry_run):
    (_, calls, enforced, _), _ = dry_run("out")
    (_, _, told, _), _ = dry_run("out", "--response-format", "plain")
    assert told > enforced + 100 * calls


# Each text's count under the tokenizer of SmolLM2, which gives each digit a token.
COUNTED = {
    "2024-01-16 10:15, 48012, 48101, 47950, 48077, 55.1, -12.5\n": 57,
    "HDFC Bank slips as FIIs sell; RBI holds the repo rate at 6.5%.": 23,
    "रिज़र्व बैंक ने रेपो दर में कोई बदलाव नहीं किया": 52,
}


@pytest.mark.parametrize(("text", "tokens"), COUNTED.items(), ids=["table", "news", "Hindi"])
def test_estimate_is_not_under_a_wasteful_tokenizers_count(text, tokens):
    assert estimate_tokens(text) >= tokens
