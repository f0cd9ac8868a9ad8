"""Requests and their replies, in SQLite. A run's own store and a shared cache are one format."""

import errno
import hashlib
import json
import os
import shlex
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from app.config import LLMConfig
from app.errors import CheckpointError
from app.llm.completion import Completion
from app.llm.refusals import obeys
from app.llm.request import Request, as_sent, key_of
from app.llm.tokens import Call as Call
from app.storage.formats import Format

# Format 3 has the tables of format 2, but a request may carry the changes with which it was sent.
REPLIES = Format(3)
LONGEST_WAIT = 60.0  # seconds that SQLite waits for a file that another process has locked

_APPLICATION_ID = 0x424E5250  # marks the file as ours, so that no other database is written to
_REPLIES_TABLE = """CREATE TABLE replies (
    key TEXT PRIMARY KEY, request TEXT NOT NULL, response TEXT NOT NULL,
    prompt_tokens INTEGER, completion_tokens INTEGER, latency_s REAL NOT NULL,
    cached INTEGER NOT NULL, cached_tokens INTEGER, format INTEGER NOT NULL, checksum TEXT NOT NULL
)"""
_CALLS_TABLE = """CREATE TABLE calls (
    tag TEXT, step INTEGER, schema TEXT, attempt INTEGER, key TEXT NOT NULL,
    PRIMARY KEY (tag, step, schema, attempt)
) WITHOUT ROWID"""
_BATCH = 200  # rows read at once, so that a long read never keeps a writer waiting


@dataclass(frozen=True)
class StoredReply:
    key: str
    request: str  # both as JSON
    response: str
    prompt_tokens: int | None
    completion_tokens: int | None
    latency_s: float
    cached: bool  # another run paid for it
    cached_tokens: int | None
    format: int  # the format in which it was first stored. A copy keeps it

    @classmethod
    def of(
        cls,
        request: str,
        response: str,
        latency_s: float,
        cached: bool = False,
        format: int = REPLIES.version,
    ) -> "StoredReply":
        """A reply with the key of its request and the tokens that its response counts."""
        usage, key = Completion.from_body(response).usage, key_of(json.loads(request))
        counts = usage.prompt_tokens, usage.completion_tokens
        return cls(key, request, response, *counts, latency_s, cached, usage.cached_tokens, format)

    @property
    def completion(self) -> Completion:
        return Completion.from_body(self.response)

    @property
    def sent(self) -> Request:
        """The body that went to the server."""
        return as_sent(json.loads(self.request))

    def may_be_shared(self, config: LLMConfig) -> bool:
        """Whether a run with `config` may take this reply from a cache."""
        # Earlier releases cached some of a server's failures. Only a replay repeats them.
        is_usable = config.replay or not self.completion.server_failed
        return is_usable and obeys(json.loads(self.request), config)


class Use(NamedTuple):
    """The question that a reply answers."""

    tag: str
    step: int
    schema: str
    attempt: int


class ReplyStore:
    """A file of replies that threads and processes may share. A write is on disk when it returns.

    Args:
        path: the file. It is made if it is missing, and migrated if it is older.
        read_only: the file must exist, and is left as it is.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path, self.read_only = Path(path), read_only
        if not read_only:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():  # SQLite would create a missing file
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self.path))
        self._lock = threading.Lock()
        # Even a reader opens the file to write, as it may have to roll back what a killed process
        # began. The path is not made a URI, in which SQLite refuses a network drive's name.
        self._db = self._connect(self.path.absolute())
        try:
            with self._transaction() as db:
                is_older = self._version(db) < REPLIES.version
            if is_older:
                if read_only:
                    self._switch_to_copy()
                with self._transaction() as db:
                    self._bring_up_to_date(db)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "ReplyStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def get(self, key: str) -> StoredReply | None:
        rows = self._select("SELECT rowid, * FROM replies WHERE key = ?", key)
        return self._checked(rows[0]) if rows else None

    def put(self, reply: StoredReply, use: Use | None = None) -> None:
        """Keep a reply, unless its key is taken. With `use`, also list it among the run's calls."""
        with self._transaction() as db:
            _insert(db, reply)
            if use:
                db.execute(
                    "DELETE FROM calls WHERE tag=? AND step=? AND schema=? AND attempt>=?", use
                )
                db.execute("INSERT INTO calls VALUES (?,?,?,?,?)", (*use, reply.key))

    def replace(self, reply: StoredReply) -> None:
        """Keep `reply` in place of the one with its key, unless a run's call rests on that one."""
        with self._transaction() as db:
            db.execute(
                "DELETE FROM replies WHERE key = ? AND key NOT IN (SELECT key FROM calls)",
                (reply.key,),
            )
            _insert(db, reply)

    def replies(self) -> Iterator[StoredReply]:
        """Every reply, oldest first."""
        query, last = "SELECT rowid, * FROM replies WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
        while rows := self._select(query, last, _BATCH):
            yield from map(self._checked, rows)
            last = rows[-1][0]

    def calls(self) -> list[Call]:
        """Every call: by tag, then by step, then in the order in which it was made."""
        rows = self._select(
            "SELECT tag, step, schema, attempt, replies.rowid, replies.*"
            " FROM calls JOIN replies USING (key) ORDER BY tag, step, replies.rowid"
        )
        return [_call(Use(*row[:4]), self._checked(row[4:])) for row in rows]

    def tags(self) -> set[str]:
        """The tags that have a call."""
        return {tag for (tag,) in self._select("SELECT DISTINCT tag FROM calls")}

    def verify(self) -> None:
        """Read the whole file, and raise CheckpointError if any of it is damaged."""
        with self._transaction() as db:
            self._check_structure(db)
        for _ in self.replies():
            pass

    def _connect(self, path: Path | str) -> Connection:
        try:
            return sqlite3.connect(path, timeout=LONGEST_WAIT, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _switch_to_copy(self) -> None:
        """Work on a temporary copy from here on, and leave the file as it is."""
        copy = self._connect("")
        with self._transaction() as db:
            db.backup(copy)
        self._db.close()
        self._db = copy

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except (sqlite3.Error, UnicodeError) as error:
            raise self._explained(error) from None

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def _checked(self, row: tuple[Any, ...]) -> StoredReply:
        number, *values, checksum = row
        if checksum != _checksum(values):
            raise self._changed(number)
        return StoredReply(*values)

    def _explained(self, error: Exception) -> Exception:
        # Python 3.10 gives no error codes, so SQLite's fixed messages stand in for them.
        message = str(error)
        if message == "database is locked":
            return CheckpointError(
                f"{self.path} is still locked by another process, perhaps a suspended run. "
                "Let that one go on, or end it. Then run the same command again."
            )
        if message in ("database or disk is full", "disk I/O error"):
            return OSError(errno.ENOSPC, message, str(self.path))
        if message in ("unable to open database file", "attempt to write a readonly database"):
            return OSError(errno.EACCES, message, str(self.path))
        return self._damaged(repr(message[:60]))

    def _damaged(self, what: str) -> CheckpointError:
        return CheckpointError(
            f"{self.path} is damaged or not a file of replies ({what}). "
            "Restore it from a copy, or move it aside."
        )

    def _changed(self, number: int) -> CheckpointError:
        drop = shlex.join(["sqlite3", str(self.path), f"DELETE FROM replies WHERE rowid={number}"])
        return CheckpointError(
            f"{self.path} is damaged: reply {number} has changed since it was stored. Restore the "
            f"file from a copy, or drop that reply, so that it is asked for again, with: {drop}"
        )

    def _check_structure(self, db: Connection) -> None:
        if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise self._damaged("it fails SQLite's integrity check")

    def _version(self, db: Connection) -> int:
        """Read the file's format, which is 0 for a new file."""
        ((owner, version, tables),) = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if (owner, tables) == (0, 0):
            return 0
        if owner != _APPLICATION_ID:
            raise CheckpointError(f"{self.path} is not a file of replies. Name another file.")
        REPLIES.refuse_newer(self.path, version)
        return int(version)

    def _bring_up_to_date(self, db: Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        version = self._version(db)  # again: another process may have got here first
        if version == 0:
            db.execute(_REPLIES_TABLE)
            db.execute(_CALLS_TABLE)
        elif version == 1:
            self._migrate_from_1(db)
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {REPLIES.version}")

    def _migrate_from_1(self, db: Connection) -> None:
        """Add the checksums, cached tokens and steps that format 1 lacked.

        Each reply is checked first, so that no checksum vouches for one that is visibly damaged.
        """
        self._check_structure(db)
        db.execute("ALTER TABLE replies RENAME TO old_replies")
        db.execute("ALTER TABLE calls RENAME TO old_calls")
        db.execute(_REPLIES_TABLE)
        db.execute(_CALLS_TABLE)
        for number, key, request, response, latency_s, cached in db.execute(
            "SELECT rowid, key, request, response, latency_s, cached FROM old_replies ORDER BY 1"
        ):
            try:
                json.loads(response)
                reply = StoredReply.of(request, response, float(latency_s), bool(cached), format=1)
            except (ValueError, TypeError):
                raise self._changed(number) from None
            if reply.key != key:
                raise self._changed(number)
            _insert(db, reply)
        # A tick's plan is step 1, after the morning's summary.
        db.execute(
            "INSERT INTO calls SELECT tag, schema IN ('TradePlan', 'DecisionOutput'),"
            " schema, attempt, key FROM old_calls"
        )
        db.execute("DROP TABLE old_replies")
        db.execute("DROP TABLE old_calls")


def _insert(db: Connection, reply: StoredReply) -> None:
    # The checksum must see each value as SQLite will give it back.
    values = {**asdict(reply), "latency_s": float(reply.latency_s), "cached": int(reply.cached)}
    row = (*values.values(), _checksum(values.values()))
    db.execute("INSERT OR IGNORE INTO replies VALUES (?,?,?,?,?,?,?,?,?,?)", row)


def _checksum(values: Iterable[Any]) -> str:
    return hashlib.sha256("\0".join(map(str, values)).encode()).hexdigest()


def _call(use: Use, reply: StoredReply) -> Call:
    request, completion = reply.sent, reply.completion
    return Call(
        **use._asdict(),
        messages=request["messages"],
        text=completion.text,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        cached_tokens=reply.cached_tokens,
        latency_s=reply.latency_s,
        cached=bool(reply.cached),
        cache_write_tokens=completion.usage.cache_write_tokens,
        model=request.get("model"),
    )
