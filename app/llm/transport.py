"""One request to an OpenAI-compatible server: retry a passing failure, explain a lasting one."""

import base64
import logging
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from app.config import LLMConfig, without_credentials
from app.llm.completion import Completion, error_in
from app.llm.failures import (
    Cause,
    ModelServerError,
    RetryableError,
    brief,
    lasting_cause,
    seconds_to_wait,
)
from app.llm.request import Request

if TYPE_CHECKING:
    from app.llm.wire import Wire

log = logging.getLogger(__name__)

FIRST_WAIT = 0.5  # seconds, doubled after each failure
QUOTA_FACTOR = 5  # a wait for a quota is this many times longer, so five waits outlast a minute
LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 600.0
MOST_BYTES = 8_000_000  # of a reply's body
_HIDDEN = "[hidden]"


class ChatTransport:
    def __init__(self, config: LLMConfig, seconds_left: Callable[[], float]) -> None:
        self._config, self._credentials = config, Credentials(config)
        self._seconds_left = seconds_left
        self._wire: Wire | None = None
        self._lock = threading.Lock()

    def send(self, request: Request) -> tuple[str, float]:
        """Return the reply's body, and the seconds that the answered try alone took."""
        retrying = Retrying(
            retry=retry_if_exception_type(RetryableError),
            stop=stop_after_attempt(1 + self._config.retries),
            wait=_pause,
            before_sleep=self._before_pause,
            reraise=True,
        )
        try:
            return retrying(self._try, self._connect(), request)
        except RetryableError as failure:
            tries = 1 + self._config.retries
            raise self.error(f"{failure} (tries: {tries})", failure.cause) from None

    def error(self, what: str, cause: Cause, refusal: str = "") -> ModelServerError:
        address = without_credentials(self._config.base_url)
        return ModelServerError(f"at {address} {what}", cause, refusal)

    def close(self) -> None:
        if self._wire:
            self._wire.close()

    def _connect(self) -> "Wire":
        from app.llm.wire import Wire  # `openai` is slow to import, and a replay never needs it

        with self._lock:
            self._wire = self._wire or Wire(self._config, MOST_BYTES)
            return self._wire

    def _before_pause(self, state: RetryCallState) -> None:
        failure, pause = _failure_of(state), state.upcoming_sleep
        if pause >= self._seconds_left():
            raise self.error(f"{failure}, with no time left to try again", Cause.LATE)
        log.warning("The server %s; trying again in %.1f s", failure, pause)

    def _try(self, wire: "Wire", request: Request) -> tuple[str, float]:
        began, seconds_left = time.perf_counter(), self._seconds_left()
        if seconds_left <= 0:
            raise self.error("was not asked, as the deadline had passed", Cause.LATE)
        try:
            status, headers, content = wire.post(request, min(self._config.timeout, seconds_left))
        except TimeoutError:
            if seconds_left <= self._config.timeout:
                raise self.error("gave no answer before the deadline", Cause.LATE) from None
            what = f"gave no answer within --timeout {self._config.timeout:g}"
            raise RetryableError(what, Cause.SLOW) from None
        except ConnectionError:
            raise RetryableError("could not be reached, or dropped the connection") from None
        seconds = time.perf_counter() - began
        if len(content) > MOST_BYTES:
            raise self.error(f"sent more than the limit of {MOST_BYTES / 1e6:g} MB", Cause.SIZE)
        body = self._credentials.hide_in_reply(content.decode(errors="replace"))
        self._raise_unless_reply(status, headers, body)
        return body, seconds

    def _raise_unless_reply(self, status: int, headers: Mapping[str, str], body: str) -> None:
        completion, code = Completion.from_body(body), error_in(body).get("code")
        if status == 200 and not (completion.server_failed or completion.rejected):
            return
        if status == 200 and completion.unfinished:
            raise RetryableError("failed while the model was writing", Cause.BUSY)
        # Gateways send 200 before the model has answered, and then put the error in the body.
        if status == 200 and isinstance(code, int) and 400 <= code < 600:
            status = code
        if status in (400, 403) and completion.rejected:
            return
        if status == 200:
            raise RetryableError(f"answered with no chat completion: {self._quote(body)}")
        raise self._failure(status, headers, body)

    def _failure(self, status: int, headers: Mapping[str, str], body: str) -> Exception:
        what = f"answered HTTP {status}: {self._quote(body)}"
        if cause := lasting_cause(status, body):
            # Changing a default cannot cure these two, whatever words their messages hold.
            return self.error(what, cause, "" if cause in (Cause.CONTEXT, Cause.CREDIT) else body)
        wait = seconds_to_wait(headers, body)
        if wait > LONGEST_RETRY_AFTER:
            pause = f"{wait / 60:.0f} minutes" if wait < 10**6 else "many days"
            return self.error(f"{what.rstrip('.')}. It asks for a pause of {pause}", Cause.BUSY)
        return RetryableError(what, Cause.BUSY if status == 429 else Cause.ADDRESS, wait)

    def _quote(self, body: str) -> str:
        return self._credentials.hide_in_message(brief(body))


def _pause(state: RetryCallState) -> float:
    failure = _failure_of(state)
    first = FIRST_WAIT * QUOTA_FACTOR if failure.cause is Cause.BUSY else FIRST_WAIT
    backoff = min(first * 2.0 ** min(state.attempt_number - 1, 20), LONGEST_BACKOFF)
    # The jitter keeps workers that failed together from trying again together.
    return max(failure.retry_after, backoff) * random.uniform(1, 1.25)


def _failure_of(state: RetryCallState) -> RetryableError:
    failure = state.outcome.exception() if state.outcome else None
    assert isinstance(failure, RetryableError)
    return failure


class Credentials:
    """Keeps a key or a password out of messages and files, should a server send it back."""

    def __init__(self, config: LLMConfig) -> None:
        url = urlsplit(config.base_url)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        secrets = {config.api_key, url.query, *(value for _, value in parse_qsl(url.query))}
        if user or password:
            basic = base64.b64encode(f"{user}:{password}".encode()).decode()
            secrets |= {user, password, url.password or "", basic}
        secrets |= {quote(secret, safe="") for secret in secrets}
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def hide_in_reply(self, text: str) -> str:
        """Hide the real secrets. A placeholder such as `anything` may be the model's own word."""
        for secret in filter(_is_no_word, self._secrets):
            text = text.replace(secret, _HIDDEN)
        return text

    def hide_in_message(self, text: str) -> str:
        """Hide every secret, and a short one only where it stands as a word."""
        text = self.hide_in_reply(text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
        return text


def _is_no_word(secret: str) -> bool:
    mixed = re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)
    return len(secret) >= (8 if mixed else 13)
