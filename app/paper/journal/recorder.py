"""The one way in which a run learns or says anything: the journal first, and then the rest."""

import logging
from collections.abc import Callable
from datetime import datetime

from app.paper.journal.chain import Journal
from app.paper.journal.entries import Entry, Trouble
from app.paper.journal.state import LiveState
from app.paper.loop.clock import Clock
from app.paper.loop.notices import Notifier

log = logging.getLogger(__name__)


class Recorder:
    def __init__(
        self,
        journal: Journal,
        state: LiveState,
        clock: Clock,
        say: Callable[[str], None],
        notifier: Notifier,
    ) -> None:
        self.journal, self.state = journal, state
        self._clock, self._say, self._notifier = clock, say, notifier

    def now(self) -> datetime:
        """Never before the latest entry, even if the machine's clock is set back."""
        return max(self._clock.now(), self.state.latest)

    def record(self, entry: Entry) -> None:
        self.state.apply(self.journal.append(entry))

    def say(self, text: str) -> None:
        log.info("%s", text)
        self._say(text)

    def show(self, text: str) -> str:
        """Print it with the hash that vouches for all that is known so far. Returns the line."""
        label = "Rehearsal: " if self.state.start.mode == "rehearsal" else ""
        self.say(line := f"{label}{text} [journal {self.journal.hash}]")
        return line

    def announce(self, text: str) -> None:
        """Also send it as a notice. This is for what the user may have to act on."""
        self._notifier.send(self.show(text))

    def trouble(self, topic: str, text: str | None) -> None:
        """Say what is wrong with `topic`, or with None that nothing is. Each is said once."""
        if self.state.troubles.get(topic) != text:
            now = self.now()
            self.record(Trouble(at=now, topic=topic, text=text))
            self.announce(f"{now:%Y-%m-%d %H:%M} {topic}: {text or 'working again.'}")
