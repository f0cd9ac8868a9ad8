"""The file of replies that runs share, and how they avoid asking for one reply twice."""

import contextlib
import logging
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from app.errors import InputError
from app.llm import database
from app.llm.database import Note
from app.llm.store import ReplyStore, StoredReply

log = logging.getLogger(__name__)


class SharedCache:
    """A write-protected file is read, and never added to.

    Args:
        path: the file. It is made if it is missing, unless `replay` is set.
        replay: only read it.
        note: is told what the user should know.
    """

    def __init__(self, path: Path, replay: bool, note: Note) -> None:
        if replay and not path.is_file():
            raise InputError(f"{path} does not exist. Give --cache a file of replies.")
        # SQLite writes its journal beside the file.
        protected = path.exists() and not (_may_write(path) and _may_write(path.resolve().parent))
        self.store = ReplyStore(path, read_only=replay or protected, note=note)
        self._replay, self._note = replay, note
        self._has_waited = False
        if protected and not replay:
            note(f"{path} is read-only, so new replies are kept with this run alone.")

    def get(self, key: str) -> StoredReply | None:
        reply = self.store.get(key)
        return replace(reply, cached=True) if reply and is_reusable(reply, self._replay) else None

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
        """Runs that want the same reply at once take turns, and the second finds it cached."""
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
        """A suspended run keeps its lock, so the wait must have an end."""
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=min(database.QUIET_WAIT, seconds))
            return
        if not self._has_waited:
            self._has_waited = True
            self._note(
                f"Waiting for a reply that another run on {self.store.path} has asked for. If "
                f"that run is suspended, this one asks for itself after {seconds:g} s."
            )
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=max(seconds - database.QUIET_WAIT, 0))


def is_reusable(reply: StoredReply, replay: bool) -> bool:
    """Earlier releases cached some of a server's failures. Only a replay repeats them."""
    return replay or not reply.completion.server_failed


def _may_write(path: Path) -> bool:
    # The mode counts too, because the system lets root write anywhere.
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & writable)
