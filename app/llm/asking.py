"""Ask a question, and ask it again with its fault until a reply can be used."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from app.config import LLMConfig
from app.errors import InvalidReply
from app.llm.completion import Schema, after_think_tags, storable
from app.llm.failures import printable
from app.llm.request import Messages, Request, build_request, key_of, strict_schema, with_schema
from app.llm.store import ReplyStore, StoredReply, Use

log = logging.getLogger(__name__)

_QUOTED_REPLY = 1500  # characters of a faulty reply that go back with its fault
_AGAIN = "That cannot be used: {}. Send the JSON again."


class Asker(Protocol):
    def ask(
        self,
        messages: Messages,
        schema: type[Schema],
        *,
        tag: str = "",
        check: Callable[[Schema], str | None] | None = None,
        reasks: int | None = None,
        step: int = 0,
        model: str | None = None,
    ) -> Schema:
        """Return the first usable reply. Raises InvalidReply when the model runs out of tries.

        Args:
            messages: the chat so far, each with a `role` and its `content`.
            schema: the pydantic class that the reply must fit.
            tag: what the question is for, such as its tick.
            check: returns what is wrong with a reply that fits, or None.
            reasks: how often to ask again. None takes the settings' number.
            step: the number of this question among those with the same tag.
            model: another model of the same server. None takes the settings' own.
        """


class Reasker(ABC):
    """An `Asker` that asks again after a faulty reply. A subclass says where replies come from."""

    def __init__(self, config: LLMConfig) -> None:
        self._config = config

    @abstractmethod
    def _reply(self, request: Request, use: Use) -> StoredReply: ...

    def ask(
        self,
        messages: Messages,
        schema: type[Schema],
        *,
        tag: str = "",
        check: Callable[[Schema], str | None] | None = None,
        reasks: int | None = None,
        step: int = 0,
        model: str | None = None,
    ) -> Schema:
        """See `Asker.ask`."""
        for attempt in range(1 + (self._config.reasks if reasks is None else reasks)):
            request = build_request(self._config, messages, schema, model)
            reply = self._reply(request, Use(tag, step, schema.__name__, attempt))
            completion, fits = reply.completion, False
            try:
                answer, fits = completion.parse(schema, reply.format), True
                fault = check(answer) if check else None
            except InvalidReply as invalid:
                fault = str(invalid)
            if fault is None:
                return answer
            log.warning("%s %s, try %d: %s", tag, schema.__name__, attempt + 1, printable(fault))
            if completion.filtered:  # the content filter would stop a second try too
                break
            quoted = after_think_tags(completion.text)[:_QUOTED_REPLY]
            again = [{"role": "user", "content": storable(_AGAIN.format(fault))}]
            # Some servers ignore a schema in silence, so the model may never have seen it. The
            # replies of earlier formats were asked again without it, and their keys must stay.
            broke_it = not (fits or completion.fault) and reply.format >= 3
            if broke_it and self._config.response_format == "json_schema":
                again = with_schema(again, strict_schema(schema))
            messages = [*messages, {"role": "assistant", "content": quoted or "(nothing)"}, *again]
        raise InvalidReply(printable(str(fault)))


class NotStored(Exception):
    """No file holds a reply to `request`."""

    def __init__(self, request: Request) -> None:
        super().__init__("the reply is not stored")
        self.request = request


class StoredAsker(Reasker):
    """An `Asker` that sends, pays for and writes nothing. Use it as a context manager.

    A question with no stored reply raises NotStored.

    Args:
        config: the settings that shape a request.
        paths: a run's own replies, and then any caches. Missing files are skipped.
    """

    def __init__(self, config: LLMConfig, *paths: Path | None) -> None:
        super().__init__(config)
        self._own = paths[:1]
        with contextlib.ExitStack() as opened:
            self._stores = [
                opened.enter_context(ReplyStore(path, read_only=True))
                for path in paths
                if path and path.exists()
            ]
            self._opened = opened.pop_all()

    def __enter__(self) -> "StoredAsker":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _reply(self, request: Request, use: Use) -> StoredReply:
        key = key_of(request)
        for store in self._stores:
            reply = store.get(key)
            if reply and (store.path in self._own or reply.may_be_shared(self._config)):
                return reply
        raise NotStored(request)
