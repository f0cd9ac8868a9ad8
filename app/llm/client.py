"""Where a run's replies come from: its own store, else the shared cache, else the server.

Every reply is stored before it is used, so no request is sent twice.
"""

import contextlib
import json
import logging
import math
import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from app.config import LLMConfig
from app.errors import CheckpointError, InputError
from app.llm.asking import Reasker
from app.llm.budget import Budget
from app.llm.completion import with_last_chances
from app.llm.context import ContextWatch
from app.llm.failures import Cause
from app.llm.refusals import Refusals, notes_on
from app.llm.request import CHANGES, Request, key_of
from app.llm.store import ReplyStore, StoredReply, Use
from app.llm.tokens import estimate_prompt_tokens
from app.llm.transport import ChatTransport
from app.wording import count

log = logging.getLogger(__name__)

Gate = Callable[[], AbstractContextManager[Any]]
Note = Callable[[str], None]  # tells the user something

QUIET_WAIT = 5.0  # seconds of waiting for another run before the user is told


class LLMClient(Reasker):
    """The `Asker` of a run, which threads may share. Use it as a context manager.

    Args:
        config: the model, its settings, the cache and the budget.
        store: the run's own replies.
        gate: is entered around each request to the server.
        note: is told what the user should know, such as why the run is waiting.
        seconds_left: gives the time until a deadline. After it, no reply is awaited and no
            request is sent.
    """

    def __init__(
        self,
        config: LLMConfig,
        store: ReplyStore,
        gate: Gate = contextlib.nullcontext,
        note: Note = log.warning,
        seconds_left: Callable[[], float] = lambda: math.inf,
    ) -> None:
        super().__init__(config)
        self._store, self._gate, self._note = store, gate, note
        self._seconds_left = seconds_left
        self._cache: SharedCache | None = None
        self._noted: set[str] = set()
        self._noting = threading.Lock()
        self.context = ContextWatch(self._send_probe)
        with contextlib.ExitStack() as opened:
            store.verify()  # first, so that no paid reply goes into a damaged file
            if config.cache:
                self._cache = SharedCache(config.cache, config, note)
                opened.enter_context(self._cache.store).verify()
            self.budget = Budget(config, store.replies())
            self._transport = ChatTransport(config, seconds_left)
            opened.callback(self._transport.close)
            self._refusals = Refusals(config, self._transport.send)
            self._warn_of_stored_failures()
            self._opened = opened.pop_all()

    def __enter__(self) -> "LLMClient":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def expect_replies(self, tags: Iterable[str]) -> None:
        """Warn if the store has lost the replies of `tags`, the ticks that were asked before.

        The store is also the bill, so under a budget this raises CheckpointError.
        """
        lost = set(tags) - self._store.tags()
        if not lost:
            return
        loss = f"{self._store.path} lacks the replies of {count(len(lost), 'finished decision')}"
        if self._config.has_budget:
            raise CheckpointError(
                f"{loss}, so what is left of the budget is unknown. Put the run's own file back. "
                "If it is gone, go on without --max-calls and --max-cost, or in a new --out-dir."
            )
        self._note(f"{loss}. The bill and the report leave them out.")

    def _warn_of_stored_failures(self) -> None:
        if failures := sum(reply.completion.server_failed for reply in self._store.replies()):
            self._note(
                f"This run took {count(failures, 'error')} of the server for the model's reply, "
                "and its decisions stay as they were logged. To ask those questions again, start a "
                f"new --out-dir with --cache {self._store.path}."
            )

    def _note_refusals(self, reply: StoredReply) -> None:
        with self._noting:
            for note in notes_on(json.loads(reply.request)):
                if note not in self._noted:
                    self._noted.add(note)
                    self._note(note)

    def _reply(self, request: Request, use: Use) -> StoredReply:
        key, cache = key_of(request), self._cache
        longest_wait = min(self._config.timeout, self._seconds_left())
        with cache.locked(key, longest_wait) if cache else contextlib.nullcontext():
            reply = self._store.get(key)
            if reply is None and cache:
                reply = cache.get(key)
            if reply is None:
                reply = self._from_server(request, use)
            self._store.put(reply, use)
            if cache:
                cache.put(reply)
        self._note_refusals(reply)
        return reply

    def _from_server(self, request: Request, use: Use) -> StoredReply:
        if self._config.replay:
            raise InputError(
                f"{self._config.cache} has no reply for {use.tag}. Use the data, model and "
                "settings of the run that filled it, or leave --replay out to ask the server."
            )
        with self.budget.reserve(request, use.tag):
            reply = self._send(request, use.schema)
            if self.context.was_cut(reply):
                # The model missed part of the question, so its reply is not kept.
                sent = estimate_prompt_tokens(request)
                raise self._transport.error(
                    f"cut the prompt to {reply.prompt_tokens:,} tokens, from about {sent:,}",
                    Cause.CONTEXT,
                )
        return reply

    def _send(self, request: Request, schema: str = "") -> StoredReply:
        with self._gate():
            request, body, seconds = self._refusals.send(request, schema)
        if request.get(CHANGES, {}).get("logprobs"):
            body = with_last_chances(body)
        reply = StoredReply.of(json.dumps(request, ensure_ascii=False), body, seconds)
        self.budget.charge(reply)
        return reply

    def _send_probe(self, request: Request) -> StoredReply:
        reply = self._send(request)
        self._store.put(reply)  # a probe answers no question, but counts against the budget
        return reply


class SharedCache:
    """The file of replies that runs share. A write-protected one is read, and never added to."""

    def __init__(self, path: Path, config: LLMConfig, note: Note) -> None:
        replay = config.replay
        if replay and not path.is_file():
            raise InputError(f"{path} does not exist. Give --cache a file of replies.")
        # SQLite writes its journal beside the file.
        protected = path.exists() and not (_may_write(path) and _may_write(path.resolve().parent))
        self.store = ReplyStore(path, read_only=replay or protected)
        self._config, self._note = config, note
        self._has_waited = False
        if protected and not replay:
            note(f"{path} is read-only, so new replies are kept with this run alone.")

    def get(self, key: str) -> StoredReply | None:
        reply = self.store.get(key)
        return replace(reply, cached=True) if reply and reply.may_be_shared(self._config) else None

    def put(self, reply: StoredReply) -> None:
        if self.store.read_only or reply.completion.server_failed:
            return
        known = self.store.get(reply.key)
        if known is None:
            self.store.put(reply)
        elif known.completion.server_failed:
            self.store.replace(reply)
        elif known.response != reply.response:
            log.warning(
                "%s holds another run's reply to the same request. "
                "To replay this run, use its own replies.sqlite.",
                self.store.path,
            )

    @contextlib.contextmanager
    def locked(self, key: str, longest_wait: float) -> Iterator[None]:
        """Make runs that want one reply take turns, so that the second finds it cached."""
        if self.store.read_only or self.get(key):
            yield
            return
        path = Path(f"{self.store.path}.locks") / key
        path.parent.mkdir(exist_ok=True)
        lock = FileLock(path)
        try:
            self._wait_for(lock, max(longest_wait, 0))
            yield
        finally:
            lock.release()
        with contextlib.suppress(OSError):  # the reply is cached, so nobody needs this lock again
            path.unlink()

    def _wait_for(self, lock: FileLock, seconds: float) -> None:
        """Wait for `lock`, but not for ever, because a suspended run keeps its lock."""
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=min(QUIET_WAIT, seconds))
            return
        if not self._has_waited:
            self._has_waited = True
            self._note(
                f"Waiting for a reply that another run on {self.store.path} has asked for. If "
                f"that run is suspended, this one asks for itself after {seconds:g} s."
            )
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=max(seconds - QUIET_WAIT, 0))


def _may_write(path: Path) -> bool:
    # The mode counts too, because the system lets root write anywhere.
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & writable)
