"""The commit point. The logs are appended to, and then `checkpoint.json` is replaced."""

import json
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.checkpoint import logs, parts
from app.checkpoint.document import (
    REPLIES_FILE,
    Saved,
    log_path,
    read_checkpoint,
    write_checkpoint,
)
from app.checkpoint.fingerprint import Fingerprint
from app.errors import CheckpointError
from app.market.clock import Tick, stamp
from app.models import Book, Step
from app.storage import formats

_MOST_UNCOMMITTED = 4096  # ticks held in memory, however long the interval


class CheckpointManager:
    """Reads and checks a checkpoint when made; writes nothing before `begin`.

    The caller holds the directory's lock (`files.claim`) from then on.
    """

    def __init__(
        self,
        directory: Path,
        data: Fingerprint,
        ticks: list[Tick],
        settings: dict[str, Any],
        source: str,
        interval: float = 0.0,
    ) -> None:
        self._directory, self._source = directory, source
        self._settings = json.loads(json.dumps({**settings, "start": stamp(ticks[0].time)}))
        self._interval, self._committed_at = interval, time.monotonic()
        self._data = data
        self._uncommitted: list[Step] = []

        saved = read_checkpoint(directory)
        self._outdated = bool(saved and saved.version < formats.CHECKPOINT.version)
        # Release 0.2.0 filled its baskets by rules that have been corrected since.
        self.has_old_fills = self._outdated and bool(settings.get("baskets"))
        found = saved.parted if saved else {}
        self._logs = {}
        for name in (*logs.SCHEMAS, logs.fifth_log(settings.get("baskets", False))):
            schema = logs.EVERY_SCHEMA[name]
            parts.refuse_strays(path := log_path(directory, name))
            self._logs[name] = found.get(name) or parts.PartedLog.read(path, schema, rows=0)
        self.book = saved.book if saved else Book()
        self.remaining = ticks[self.ticks_done :]
        if saved and saved.last_tick:  # before the first tick, there is nothing to contradict
            changes = changed_settings(saved.settings, self._settings)
            if changes := changes or [*self._changed_data(saved, saved.last_tick, ticks)]:
                raise refusal(directory, saved.last_tick, "; ".join(changes), saved.version)

    @property
    def ticks_done(self) -> int:
        return self._logs["trade_log"].rows

    @property
    def tables(self) -> dict[str, pa.Table]:
        """The logs, as far as the last commit."""
        return {name: log.table for name, log in self._logs.items()}

    def begin(self) -> None:
        for log in self._logs.values():
            log.drop_uncommitted()
            if self._outdated:  # all parts need the new columns, or pandas would drop them
                log.rewrite()
        if not self.ticks_done:
            write_checkpoint(self._directory, None, _counts(self._logs), self._settings, {})

    def record(self, step: Step) -> None:
        self._uncommitted.append(step)
        due = time.monotonic() - self._committed_at >= self._interval
        if due or len(self._uncommitted) >= _MOST_UNCOMMITTED:
            self.commit()

    def commit(self) -> None:
        """When this returns, every recorded tick is on disk."""
        # Taken first: should this be interrupted, the ticks are walked again, never logged twice.
        steps, self._uncommitted = self._uncommitted, []
        if not steps:
            return
        last, rows = steps[-1], logs.rows_of(steps)
        # Each commit rewrites a part, so frequent commits need small ones.
        part_rows = _MOST_UNCOMMITTED if self._interval >= 1 else parts.PART_ROWS
        grown = self._logs | {
            name: log.appended(logs.table_of(name, rows[name], self._source), part_rows)
            for name, log in self._logs.items()
            if rows[name]
        }
        data = self._data.up_to(last.time, last.phase)
        write_checkpoint(self._directory, last, _counts(grown), self._settings, data)
        self._logs, self.book, self._committed_at = grown, last.book, time.monotonic()

    def _changed_data(self, saved: Saved, last: datetime, ticks: list[Tick]) -> Iterator[str]:
        tick = ticks[min(self.ticks_done, len(ticks)) - 1]
        if len(ticks) < self.ticks_done and tick.time < last:
            yield f"--end or the data now stops at {stamp(tick.time)}, before that"
            return
        data = self._data.up_to(last, tick.phase)
        for name, was in saved.data.items():
            if self.has_old_fills and name.startswith("contract"):
                continue  # those files are read otherwise now, and `start_again` compares the fills
            if data.get(name) != was or (name == "banknifty_1m" and tick.time != last):
                yield f"the {name} data up to then has changed"


def changed_settings(was: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Describe each setting that differs from the stored one."""
    # A setting that only one side has follows from another decider, which is named anyway.
    differing = [name for name, value in was.items() if now.get(name, value) != value]
    changes = []
    if "templates" in differing:
        edited = (name for name, text in was["templates"].items() if now["templates"][name] != text)
        changes = [f"the template {name}.txt has changed" for name in edited]
    elif "prompts" in differing:  # format 1 kept one digest for all the templates
        changes = ["a prompt template has changed"]
    others = (name for name in differing if name not in ("templates", "prompts"))
    return changes + [f"{name} was {was[name]} and is now {now[name]}" for name in others]


def refusal(
    directory: Path, last: datetime, change: str, version: int = formats.CHECKPOINT.version
) -> CheckpointError:
    """The error for a resume that would mix two experiments. `version` is the checkpoint's."""
    message = f"{directory} holds a run as far as {stamp(last)}, but {change}. "
    new_run = "start a new run with another --out-dir (and --ckpt-dir, if given)."
    if version < 3:
        return CheckpointError(
            f"{message}Release 0.1.0 began it, and the prompts, the calendar and the reading of "
            "news have been corrected since. If you changed nothing, it cannot go on. "
            f"`banknifty report` still opens it. To test the same days again, {new_run}"
        )
    message += f"Put that back to go on, or {new_run}"
    if version == 3 and ("template" in change or "news" in change):
        message += " A run begun with --prompt-edition 1 or --no-news-titles cannot go on."
    if (replies := directory / REPLIES_FILE).exists():
        message += f" With --cache {replies}, a request that is unchanged is not paid for again."
    return CheckpointError(message)


def _counts(parted: dict[str, parts.PartedLog]) -> dict[str, int]:
    return {name: log.rows for name, log in parted.items()}
