"""`banknifty check --ask-model`, against stand-in servers."""

import json
import re
from pathlib import Path

import pytest

from app.cli import main
from app.llm.tokens import fewest_prompt_tokens
from tests.llm.services import deepseek, openai_reasoning, refusing
from tests.support.markets import walk, write_data
from tests.support.model_server import (
    DROP,
    Ollama,
    Raw,
    coin_flips,
    completion,
    error,
    prompt_of,
    tokens,
)


@pytest.fixture
def check(server, capsys):
    """The exit code, each topic's verdict, and all that was said on one line."""
    data = write_data(Path("data"), banknifty_1m=walk(2))

    def check(*flags):
        code = main(["check", "--data-dir", str(data), "--ask-model", *server.flags, *flags])
        said = capsys.readouterr().out
        verdicts = dict(re.findall(r"^  (\w[\w ]*?) +(ok|FAILED|-) ", said, re.MULTILINE))
        return code, verdicts, " ".join(said.split())

    return check


def failed(verdicts):
    return [topic for topic, verdict in verdicts.items() if verdict == "FAILED"]


@pytest.mark.slow
def test_one_question_is_sent_the_longest_and_nothing_is_written(server, check):
    story = "A long story about banks. " * 100
    Path("data/news.csv").write_text(f"datetime_ist,Article_summary\n2024-01-02 11:00,{story}\n")
    code, verdicts, _ = check("--cache", "cache.sqlite")
    assert code == 0
    assert list(verdicts.values()) == ["ok"] * 7
    (request,) = server.requests
    assert story.strip() in prompt_of(request)
    assert list(Path().iterdir()) == [Path("data")]


FAILURES = {
    "server down": (DROP, "Address", "Check that it is up"),
    "no /v1": (Raw("404 page not found", 404), "Address", "most end in /v1"),
    "wrong key": (error(401, "Incorrect API key"), "Key and credit", "OPENAI_API_KEY"),
    "no credit": (error(402, "Insufficient Balance"), "Key and credit", "add some"),
    "wrong name": (error(404, "model 'stand-in' not found"), "Model", "list of models"),
    "short context": (error(400, "maximum context length is 512"), "Context", "--text-budget"),
    "schema ignored": (
        completion("I would buy.", usage=tokens(2000)),
        "Response format",
        "--response-format plain",
    ),
    "reply cut off": (completion("{", "length", tokens(2000)), "Reply", "Raise --max-tokens"),
}


@pytest.mark.parametrize(("answer", "topic", "cure"), FAILURES.values(), ids=FAILURES)
def test_failure_is_laid_to_its_topic_with_its_cure(server, check, answer, topic, cure):
    server.respond = lambda request: answer
    code, verdicts, said = check()
    assert code == 3
    assert failed(verdicts) == [topic]
    assert cure in said


def test_refused_defaults_are_shown_as_they_were_sent_and_a_typed_one_fails(server, check):
    server.respond = refusing(openai_reasoning, deepseek)
    code, _, said = check()
    assert code == 0
    assert "ok json_object" in said
    assert "ok the server's own" in said
    code, verdicts, _ = check("--temperature", "0.6")
    assert (code, failed(verdicts)) == (3, ["Sampling"])


@pytest.mark.slow
def test_ollamas_context_must_hold_the_prompt_and_a_second_try(server, check):
    server.respond = Ollama(8192)
    assert check()[0] == 0
    needed = len(prompt_of(server.requests[0])) // 2
    for context, words in ((512, "cut the prompt to 512"), (needed + 200, "too little room")):
        server.respond = Ollama(context)
        _, verdicts, said = check()
        assert failed(verdicts) == ["Context"]
        assert words in said
        assert "OLLAMA_CONTEXT_LENGTH" in said


def test_ollama_that_counts_thinking_as_prompt_is_ready(server, check):
    server.respond = Ollama(16_384, thinks=1200)
    assert check()[0] == 0


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_count_below_the_fewest_tokens_possible_fails_the_context(server, check, share):
    def cuts(request):
        counted = int(share * fewest_prompt_tokens(server.requests[0]))
        return completion(json.dumps(coin_flips(request)), usage=tokens(counted))

    server.respond = cuts
    assert failed(check()[1]) == ["Context"]


def test_no_model_named_is_said_so(capsys):
    write_data(Path("data"), banknifty_1m=walk(1))
    assert main(["check", "--ask-model"]) == 2
    assert "--ask-model needs a model" in capsys.readouterr().err
