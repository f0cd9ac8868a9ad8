"""One HTTP exchange through the `openai` client, bounded in time and in size.

The library has neither bound: its timeout starts anew with each byte, and it reads any body whole.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from app.config import LLMConfig
from app.llm.request import Request
from app.threads import done_within, started

Response = tuple[int, Mapping[str, str], bytes]  # the status, the headers and the body


class Wire:
    """A connection that threads may share. A body is read no further than `most_bytes`."""

    def __init__(self, config: LLMConfig, most_bytes: int) -> None:
        url = urlsplit(config.base_url)
        self._client = openai.OpenAI(
            base_url=url._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(url.query, keep_blank_values=True)),
            api_key=config.api_key,
            max_retries=0,
            http_client=_BoundedClient(most_bytes),
        )

    def post(self, request: Request, seconds: float) -> Response:
        """Send a request. Raises TimeoutError or ConnectionError if no whole response comes."""
        seconds = min(seconds, threading.TIMEOUT_MAX / 10)
        deadline = time.monotonic() + seconds
        outcome = started(lambda: self._post(request, seconds))
        if not done_within(seconds, outcome):
            raise TimeoutError
        try:
            return outcome.result()
        except openai.APIConnectionError as error:
            late = isinstance(error, openai.APITimeoutError) or time.monotonic() >= deadline
            raise (TimeoutError if late else ConnectionError) from None

    def close(self) -> None:
        self._client.close()

    def _post(self, request: Request, seconds: float) -> Response:
        try:
            # The body goes and comes as it is, so what is stored is what the server sent.
            body = self._client.post(
                "/chat/completions", body=request, cast_to=bytes, options={"timeout": seconds}
            )
            return 200, {}, body
        except openai.APIStatusError as error:
            return error.status_code, error.response.headers, error.response.content


class _BoundedClient(openai.DefaultHttpxClient):
    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._most_bytes = most_bytes

    def send(self, request: Any, **options: Any) -> Any:
        deadline, body = time.monotonic() + request.extensions["timeout"]["read"], bytearray()
        response = super().send(request, **{**options, "stream": True})
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:  # nobody waits any more, so end the thread
                    raise TimeoutError
                if len(body) > self._most_bytes:
                    break
        finally:
            response.close()
        response.headers.pop("content-encoding", None)  # the body is unpacked by now
        return type(response)(
            response.status_code, headers=response.headers, content=bytes(body), request=request
        )
