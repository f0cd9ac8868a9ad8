"""The model's replies go into the journal before they are stored or used."""

import contextlib
import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from app.llm.store import ReplyStore, StoredReply, Use
from app.paper.journal.entries import Reply
from app.paper.journal.recorder import Recorder


class JournalledReplies(ReplyStore):
    """A run's reply store. It also gives the model's client its gate and its deadline."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._live: tuple[Recorder, datetime] | None = None
        self._sent: datetime | None = None
        self._journalled: set[tuple[Use, str]] = set()  # of the tick under way

    @contextlib.contextmanager
    def asking(self, recorder: Recorder, deadline: datetime) -> Iterator[None]:
        self._live = recorder, deadline
        try:
            yield
        finally:
            self._live = None

    @contextlib.contextmanager
    def gate(self) -> Iterator[None]:
        self._sent = self._live[0].now() if self._live else None
        yield

    def seconds_left(self) -> float:
        if self._live is None or self._live[0].state.start.mode == "rehearsal":
            return math.inf  # a simulated clock stands still while the model thinks
        recorder, deadline = self._live
        return (deadline - recorder.now()).total_seconds()

    def put(self, reply: StoredReply, use: Use | None = None) -> None:
        if self._live and use and (use, reply.key) not in self._journalled:
            recorder, _ = self._live
            entry = Reply(
                at=recorder.now(),
                sent=self._sent,
                use=use,
                request=reply.request,
                response=reply.response,
                seconds=reply.latency_s,
                cached=reply.cached,
                format=reply.format,
            )
            recorder.record(entry)
        self._sent = None
        super().put(reply, use)

    def restore(self, entry: Reply) -> None:
        """Store a journalled reply, so that it is never paid for again."""
        request, response, use = entry.request, entry.response, Use(*entry.use)
        reply = StoredReply.of(request, response, entry.seconds, entry.cached, entry.format)
        super().put(reply, use)
        same_tick = {pair for pair in self._journalled if pair[0].tag == use.tag}
        self._journalled = {*same_tick, (use, reply.key)}
