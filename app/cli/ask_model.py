"""`banknifty check --ask-model`: one real question, to learn whether a long run would work."""

import argparse
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from app.backtest.dry_run import Unanswered, longest_question
from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE
from app.cli.flags import add_flags
from app.cli.shared_flags import add_decider_flags, add_model_flags, app_config, llm_config
from app.config import COSTS, TRADED, LLMConfig, VerdictSettings, without_credentials
from app.dataio import Data
from app.errors import InputError, InvalidReply, ServerError
from app.llm import LLMClient
from app.llm.budget import cost_at
from app.llm.context import WORDS_ADDED
from app.llm.failures import Cause, ModelServerError
from app.llm.store import ReplyStore, StoredReply
from app.llm.tokens import fewest_prompt_tokens
from app.market.clock import Tick
from app.reporting.terminal import table_lines

ADDRESS, KEY, MODEL = "Address", "Key and credit", "Model"
FORMAT, SAMPLING, CONTEXT, REPLY = "Response format", "Sampling", "Context", "Reply"
_TOPICS = (ADDRESS, KEY, MODEL, FORMAT, SAMPLING, CONTEXT, REPLY)  # in the order a server checks
_TOPIC_OF = {
    Cause.ADDRESS: ADDRESS,
    Cause.PATH: ADDRESS,
    Cause.KEY: KEY,
    Cause.CREDIT: KEY,
    Cause.MODEL: MODEL,
    Cause.FORMAT: FORMAT,
    Cause.SAMPLING: SAMPLING,
    Cause.MAX_TOKENS: SAMPLING,
    Cause.OTHER: SAMPLING,
    Cause.CONTEXT: CONTEXT,
}
_SHAPE_A_BASKET = {"trade", "min_days_to_expiry", "lots", "capital"}
_ROOM = 1000  # tokens that a context needs beyond the prompt, for a faulty reply and a second try


class Check(NamedTuple):
    topic: str
    ok: bool
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ask-model",
        action="store_true",
        help="also send the model one real question, and say whether its settings will do",
    )
    add_decider_flags(parser)
    add_model_flags(parser)
    others = {field.name for field in fields(VerdictSettings)} - _SHAPE_A_BASKET
    add_flags(parser, VerdictSettings, TRADED, COSTS, leave_out=others, defaults=False)


def ask_model(args: argparse.Namespace, data: Data, ticks: list[Tick]) -> int:
    """Print what one question shows. Returns the exit code: 0 if a run would work, else 3.

    Args:
        args: the command line, with the flags of `add_arguments`.
        data: the data that was checked.
        ticks: the ticks of its period.
    """
    llm = llm_config(args)
    if not llm.model:
        raise InputError("--ask-model needs a model. Set OPENAI_MODEL in .env, or pass --model.")
    shaping = {name: getattr(args, name) for name in _SHAPE_A_BASKET if name in args}
    config = app_config(args, llm=llm, verdict=VerdictSettings(**shaping))
    setup = RunSetup.load(config) if config.baskets else RunSetup.of(config, data, ticks)
    question = longest_question(setup)
    if question is None:
        raise InputError("This decider asks no model. Leave out --decider or --ask-model.")
    print(
        f"\nAsking {llm.model} the longest question found: that of {question.tag}, "
        f"about {question.prompt_tokens:,} tokens."
    )
    # The server itself must answer, and a user who is waiting wants few retries.
    llm = replace(llm, cache=None, replay=False, retries=getattr(args, "retries", 1))
    findings = list(_examine(llm, question))
    for line in table_lines(row for topic in _TOPICS for row in _rows(topic, findings)):
        print(f"  {line}")
    if all(finding.ok for finding in findings):
        print("The model is ready. Start the backtest with `banknifty run`.")
        return 0
    print("The model is not ready. Mend what failed, and check again.")
    return ServerError.exit_code


def _examine(llm: LLMConfig, question: Unanswered) -> Iterator[Check]:
    with (
        tempfile.TemporaryDirectory() as directory,
        ReplyStore(Path(directory) / REPLIES_FILE) as store,
        LLMClient(llm, store, note=print) as client,
    ):
        try:
            yield from _ask(client, store, llm, question)
        except ModelServerError as error:
            topic = _TOPIC_OF.get(error.cause, REPLY)
            if topic not in (ADDRESS, REPLY):
                yield from _accepted(llm, before=topic)
            yield Check(topic, False, str(error))


def _ask(
    client: LLMClient, store: ReplyStore, llm: LLMConfig, question: Unanswered
) -> Iterator[Check]:
    answer, fault = None, None
    try:
        answer = client.ask(question.messages, question.schema, tag=question.tag, reasks=0)
    except InvalidReply as invalid:
        fault = str(invalid)
    reply = list(store.replies())[-1]  # a probe of the context is stored before the answer
    completion = reply.completion

    kind = (reply.sent.get("response_format") or {}).get("type", "plain")
    yield from _accepted(llm, before=FORMAT)
    yield Check(SAMPLING, True, _sampling(llm, reply))
    yield _context(client, reply)
    if completion.cut_off:
        cure = "Raise --max-tokens or the model's context, or turn its thinking off."
        yield Check(REPLY, False, f"It was cut off before its end. {cure}")
    elif completion.fault:
        cure = "Try another model, or --blind, which leaves the news out."
        yield Check(REPLY, False, f"It could not be used: {fault}. {cure}")
    elif answer is None:
        yield Check(FORMAT, False, f"The reply did not fit: {fault}. {_format_cure(kind)}")
    else:
        yield Check(FORMAT, True, f"{kind}, and the reply fitted its schema")
        yield Check(REPLY, True, _reply(llm, reply, question.check and question.check(answer)))


def _accepted(llm: LLMConfig, before: str) -> Iterator[Check]:
    """Pass the checks that come before the topic `before`, since the server got that far."""
    passed = {ADDRESS: without_credentials(llm.base_url), KEY: "accepted", MODEL: str(llm.model)}
    for topic in _TOPICS[: _TOPICS.index(before)]:
        if topic in passed:
            yield Check(topic, True, passed[topic])


def _context(client: LLMClient, reply: StoredReply) -> Check:
    if not reply.prompt_tokens:
        return Check(CONTEXT, True, "accepted, but with no count of tokens to show a cut prompt")
    whole = f"all {reply.prompt_tokens:,} tokens were read"
    if not reply.completion.from_ollama:  # a probe costs money, so only a low count gets one
        fewest = fewest_prompt_tokens(reply.sent)
        if reply.prompt_tokens >= fewest or client.context.has_room(reply, WORDS_ADDED):
            return Check(CONTEXT, True, whole)
        cut = f"The server read {reply.prompt_tokens:,} tokens, of at least {fewest:,}."
        return Check(CONTEXT, False, f"{cut} {Cause.CONTEXT.value}")
    if client.context.has_room(reply, _ROOM):
        return Check(CONTEXT, True, f"{whole}, with room for {_ROOM:,} more")
    return Check(
        CONTEXT,
        False,
        f"The prompt's {reply.prompt_tokens:,} tokens leave too little room for a reply and a "
        f"second try. Set OLLAMA_CONTEXT_LENGTH to {2 * reply.prompt_tokens + _ROOM} or more, "
        "and start Ollama again.",
    )


def _format_cure(kind: str) -> str:
    if kind == "json_schema":
        return "The server ignores schemas, which wastes calls: pass --response-format plain."
    return "Use a server that enforces --response-format json_schema, or a larger model."


def _sampling(llm: LLMConfig, reply: StoredReply) -> str:
    names, sent = ("temperature", "top_p", "seed", "max_tokens"), reply.sent
    settings = [f"{name} {sent[name]}" for name in names if name in sent]
    others = [name for name in llm.extra_body if name not in names]
    return ", ".join([*settings, *others]) or "the server's own"


def _reply(llm: LLMConfig, reply: StoredReply, fault: str | None) -> str:
    text = f"after {reply.latency_s:.1f} s, of the {llm.timeout:g} that --timeout allows"
    if reply.completion_tokens:
        text = f"{reply.completion_tokens:,} tokens {text}"
    if llm.price_in is not None:
        text += f"; it cost {cost_at(llm, reply.completion.usage):.4g}"
    if fault:
        text += f". A run would ask again, because {fault}"
    return text


def _rows(topic: str, findings: list[Check]) -> list[tuple[str, str, str]]:
    about = [finding for finding in findings if finding.topic == topic]
    if failures := [finding.text for finding in about if not finding.ok]:
        verdict, text = "FAILED", " ".join(failures)
    elif about:
        verdict, text = "ok", about[-1].text
    else:
        verdict, text = "-", "not reached"
    first, *rest = textwrap.wrap(text, 73, break_long_words=False, break_on_hyphens=False)
    return [(topic, verdict, first), *(("", "", line) for line in rest)]
