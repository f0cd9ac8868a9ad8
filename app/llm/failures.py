"""What a server's error means: whether to try again, how long to wait, and otherwise its cure."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum

from app.errors import ServerError
from app.llm.completion import error_in


class Cause(Enum):
    """Why a server cannot be used. Each value is the cure."""

    ADDRESS = (
        "Check that it is up and that OPENAI_BASE_URL is right, then run the same command to go on."
    )
    PATH = "Check that OPENAI_BASE_URL is right (most end in /v1), and then OPENAI_MODEL."
    SLOW = "If the model is slow, raise --timeout. Then run the same command to go on."
    LATE = "Check the server, or use a faster model."
    BUSY = "Wait, or send fewer requests at once. Then run the same command to go on."
    KEY = "Check OPENAI_API_KEY, and that it may use this model."
    CREDIT = "The account is out of credit: add some, then run the same command to go on."
    MODEL = "Check OPENAI_MODEL or --model against the server's own list of models."
    FORMAT = (
        "The server does not take this response format: leave --response-format out, "
        "or pass --response-format plain."
    )
    SAMPLING = "This model refuses a sampling setting: leave out --temperature and --top-p."
    MAX_TOKENS = (
        "This model refuses --max-tokens: leave it out, and pass "
        "--extra-body '{\"max_completion_tokens\": 8000}'."
    )
    CONTEXT = (
        "The prompt is too long: give the model a longer context (OLLAMA_CONTEXT_LENGTH or num_ctx "
        "for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM), or pass a smaller "
        "--text-budget. Midway through a run, a new budget needs a new --out-dir, with --cache "
        "naming the old replies.sqlite."
    )
    SIZE = "Check that OPENAI_BASE_URL names a model server, and set --max-tokens."
    OTHER = "Check the model's settings, such as --seed and --extra-body."


class ModelServerError(ServerError):
    """A failure that stops the run: `what` the server did, and the `cause` with its cure.

    `refusal` is the whole response, where the server would not take the request.
    """

    def __init__(self, what: str, cause: Cause, refusal: str = "") -> None:
        super().__init__(what, cause)
        self.what, self.cause, self.refusal = what.rstrip("."), cause, refusal

    def __str__(self) -> str:
        return f"The model server {self.what}. {self.cause.value}"


class RetryableError(Exception):
    """A failure that may be gone at the next try. After the last try, `cause` gives the cure."""

    def __init__(self, what: str, cause: Cause = Cause.ADDRESS, retry_after: float = 0.0) -> None:
        super().__init__(what)
        self.cause, self.retry_after = cause, retry_after


# Servers disagree on statuses and share no codes, so their words have to decide.
_NO_CREDIT = r"insufficient[_ ](quota|credits?|balance)|credit balance is too low"
_WORDS = {
    Cause.CONTEXT: (
        r"context.{0,12}(length|size|window)|maximum model length|(prompt|input) is too long"
    ),
    Cause.MAX_TOKENS: r"use .?max_completion_tokens",
    Cause.FORMAT: r"json_schema|response_format|structured output",
    Cause.SAMPLING: r"temperature|top_p",
    Cause.MODEL: (
        r"model_not_found|model.{0,100}(not found|not exist)|(invalid|unknown|a valid) model"
    ),
    Cause.KEY: r"api.key",
}
_STATUSES = {401: Cause.KEY, 402: Cause.CREDIT, 403: Cause.KEY, 413: Cause.CONTEXT}

_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}
_SPAN = r"(\d+(?:\.\d+)?) ?(ms|mil|s|m|h)[a-z]*"
_WAIT = re.compile(rf"(?:again|retry|wait)[^\d.]{{0,14}}((?:{_SPAN} ?)+)", re.IGNORECASE)


def lasting_cause(status: int, body: str) -> Cause | None:
    """Give the cause of a failure that no further try will cure, or None if a try may."""
    if re.search(_NO_CREDIT, body, re.IGNORECASE):
        return Cause.CREDIT
    if status in _STATUSES:
        return _STATUSES[status]
    if status in (408, 429) or status > 500:  # a gateway's page may quote any part of the request
        return None
    named = [cause for cause, words in _WORDS.items() if re.search(words, body, re.IGNORECASE)]
    if status == 500:  # llama.cpp refuses these two with a 500
        return next((cause for cause in named if cause in (Cause.CONTEXT, Cause.FORMAT)), None)
    if named:
        return named[0]
    return Cause.PATH if status in (404, 405) else Cause.OTHER


def seconds_to_wait(headers: Mapping[str, str], body: str) -> float:
    """Read the wait that a server asks for, in Retry-After or as in "try again in 1m3.5s"."""
    header = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        return parsedate_to_datetime(header).timestamp() - time.time()
    except (TypeError, ValueError, OverflowError):
        pass
    said = _WAIT.search(body)
    spans = re.findall(_SPAN, said[1].lower()) if said else []
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in spans)


def brief(body: str) -> str:
    """A server's own words, on one line and safe to print."""
    return printable(str(error_in(body).get("message") or body))[:300] or "(no message)"


def printable(text: str) -> str:
    """Text from a model or a server, on one line and with no control characters."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
