"""A run's clock, its notices, and the recorder that journals each fact before it is used."""

import contextlib
import logging
import math
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from app.errors import InputError
from app.fetch import source
from app.fetch.source import Say, Unavailable, import_client, in_time
from app.llm.store import ReplyStore, StoredReply, Use
from app.paper.journal.entries import Entry, ModelReply, Trouble
from app.paper.journal.file import Journal
from app.paper.journal.state import LiveState

log = logging.getLogger(__name__)

LONGEST_SLEEP = 20.0  # seconds
LAST_WAIT = 20  # seconds that an ending run gives its unsent notices


class RealClock:
    """A clock that tells naive India time."""

    def now(self) -> datetime:
        return source.now()

    def sleep_until(self, moment: datetime) -> None:
        # In short naps, because `sleep` does not count the time that a laptop is suspended.
        while (seconds := (moment - self.now()).total_seconds()) > 0:
            time.sleep(min(seconds, LONGEST_SLEEP))


class SimulatedClock:
    """A clock that moves only in `sleep_until`: at once, or at `speed` times real time."""

    def __init__(self, start: datetime, speed: float | None = None) -> None:
        self._now, self._speed = start, speed

    def now(self) -> datetime:
        return self._now

    def sleep_until(self, moment: datetime) -> None:
        if moment <= self._now:
            return
        if self._speed:  # a night takes no longer than a minute does
            time.sleep(min((moment - self._now).total_seconds(), 60) / self._speed)
        self._now = moment


class Notifier:
    """A sender of notices to all of `urls`. It works in the background, so no tick waits for it.

    The addresses hold keys, so they are never shown or stored.
    """

    def __init__(self, urls: Sequence[str], say: Say) -> None:
        self.title = ""
        self._say = say
        self._waiting: queue.Queue[str | None] = queue.Queue()
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        if not urls:
            return
        apprise = import_client("apprise", "paper")
        # Its own threads would keep the process from exiting while a server hangs.
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        self._plain = apprise.NotifyFormat.TEXT
        for number, url in enumerate(urls, 1):
            if not self._apprise.add(url):
                raise InputError(
                    f"Apprise does not know the form of notice address number {number}. "
                    "It looks like tgram://BOT_TOKEN/CHAT_ID: see Apprise's list of services."
                )
        self._thread.start()

    def __enter__(self) -> "Notifier":
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join(LAST_WAIT)
        if self._thread.is_alive():
            self._say(f"Some notices could not be sent within {LAST_WAIT} s, and are dropped.")

    def send(self, text: str) -> None:
        if self._thread.is_alive():
            self._waiting.put(text)

    def _send_all(self) -> None:
        worked = True
        for text in iter(self._waiting.get, None):
            sent = self._send(text)
            if worked and not sent:
                self._say("A notice could not be sent. Check its address. The run goes on.")
            worked = sent

    def _send(self, text: str) -> bool:
        # As plain text, so that a model's words are not taken for markup.
        try:
            return bool(in_time(self._apprise.notify, text, self.title, body_format=self._plain))
        except Unavailable:
            return False


@dataclass
class Recorder:
    journal: Journal
    state: LiveState
    clock: RealClock | SimulatedClock
    terminal: Say
    notifier: Notifier

    def now(self) -> datetime:
        """Tell the time, which is never before the latest entry, even if the clock is set back."""
        return max(self.clock.now(), self.state.latest)

    def record(self, entry: Entry) -> None:
        self.state.apply(self.journal.append(entry))

    def say(self, text: str) -> None:
        log.info("%s", text)
        self.terminal(text)

    def show(self, text: str) -> str:
        """Print a line with the hash that vouches for all that is known so far, and return it."""
        label = "Rehearsal: " if self.state.start.mode == "rehearsal" else ""
        self.say(line := f"{label}{text} [journal {self.journal.hash}]")
        return line

    def announce(self, text: str) -> None:
        """Print a line and send it as a notice, where the user may have to act on it."""
        self.notifier.send(self.show(text))

    def trouble(self, topic: str, text: str | None) -> None:
        """Announce a new fault with `topic`, once. A `text` of None means that it works."""
        if self.state.troubles.get(topic) != text:
            now = self.now()
            self.record(Trouble(at=now, topic=topic, text=text))
            self.announce(f"{now:%Y-%m-%d %H:%M} {topic}: {text or 'working again.'}")

    @contextlib.contextmanager
    def reading(self, topic: str) -> Iterator[None]:
        """Announce a fault in the user's files as a trouble, and let the run go on."""
        try:
            yield
        except (InputError, OSError) as error:
            self.trouble(topic, str(error))
        else:
            self.trouble(topic, None)


class JournalledReplies(ReplyStore):
    """A run's reply store, which journals each reply before it is stored or used.

    It also gives the model's client its gate and its deadline.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._live: tuple[Recorder, datetime] | None = None
        self._sent: datetime | None = None
        self.seconds: dict[tuple[Use, str], float] = {}  # how long each reply of this tick took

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
        if self._live is None or not self._live[0].state.is_forward:
            return math.inf  # a simulated clock moves on only after the answer
        recorder, deadline = self._live
        return (deadline - recorder.now()).total_seconds()

    def put(self, reply: StoredReply, use: Use | None = None) -> None:
        if self._live and use and (use, reply.key) not in self.seconds:
            recorder, _ = self._live
            entry = ModelReply(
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
            self.seconds[use, reply.key] = reply.latency_s
        self._sent = None
        super().put(reply, use)

    def restore(self, entry: ModelReply) -> None:
        """Store a journalled reply, so that it is never paid for again."""
        request, response, use = entry.request, entry.response, Use(*entry.use)
        reply = StoredReply.of(request, response, entry.seconds, entry.cached, entry.format)
        super().put(reply, use)
        self.seconds[use, reply.key] = entry.seconds
