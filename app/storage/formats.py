"""The version of each stored format, and how an older one is brought up to date."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import BankNiftyError, CheckpointError, InputError

Document = dict[str, Any]

# The settings that format 3 added, as every earlier run had them.
_SETTINGS_BEFORE_3 = {"fill_gaps": False, "square_off": None, "baskets": False}


@dataclass(frozen=True)
class Format:
    version: int
    # Each takes a document of the version that it is listed under, and gives one of the next.
    migrations: Mapping[int, Callable[[Document], Document]] = field(default_factory=dict)
    error: type[BankNiftyError] = CheckpointError

    def refuse_newer(self, path: Path, version: int) -> None:
        if version > self.version:
            raise self.error(
                f"{path} has format {version}, from a newer release. Nothing was changed. "
                "Upgrade banknifty-engine to open it."
            )

    def upgraded(self, path: Path, document: Document) -> Document:
        """Convert `document` to what this release would have written. The file is not changed."""
        self.refuse_newer(path, document["format_version"])
        for version in range(document["format_version"], self.version):
            if version in self.migrations:
                document = self.migrations[version](document)
        return {**document, "format_version": self.version}


def _checkpoint_1_to_2(saved: Document) -> Document:
    """A setting that is new gets the value that format 1 always had, so that it is checked too."""
    new = {"index": "BANKNIFTY", "every": 60, "delay": 0, "params": {}}
    settings = {**new, **saved["fingerprint"]["settings"]}
    return {
        **saved,
        "plans": {**saved["plans"], "pending": [], "today": []},
        "fingerprint": {**saved["fingerprint"], "settings": settings},
    }


def _checkpoint_3_to_4(saved: Document) -> Document:
    settings = upgraded_settings(saved["fingerprint"]["settings"])
    return {**saved, "fingerprint": {**saved["fingerprint"], "settings": settings}}


def upgraded_settings(settings: Document) -> Document:
    """Bring the settings that a stored run began with up to date."""
    retired = ("rules_version", "prompt_edition")
    kept = {name: settings[name] for name in settings if name not in retired}
    if "lots" in kept and kept["decider"] != "model":  # coded baskets took --lots, and ignored it
        kept["lots"] = 1
    return _SETTINGS_BEFORE_3 | kept


def as_audited(settings: Document) -> Document:
    """Give a run's settings the form in which stored audits have hashed them."""
    used = {
        n: value for n, value in settings.items() if (n, value) not in _SETTINGS_BEFORE_3.items()
    }
    return used | {"prompt_edition": 2}


def _record_1_to_2(record: Document) -> Document:
    info = record["info"]
    settings = {name: info[name] for name in ("decider", "model", "blind", "independent_days")}
    return {**record, "settings": settings}


def _record_3_to_4(record: Document) -> Document:
    return {**record, "settings": upgraded_settings(record["settings"])}


def upgraded_log(table: pa.Table) -> pa.Table:
    """Add the columns of later formats to a part of a log. Its own columns show its format."""
    names, rows = table.column_names, len(table)
    added = {}
    if "status" in names and "mended" not in names:
        no_order = pa.scalar(None, pa.string())
        added = {
            "mended": pa.repeat(False, rows),
            "asked": pa.repeat(True, rows),
            "order": pc.if_else(pc.equal(table["status"], "Trade"), "limit", no_order),
            "effective_at": table["timestamp"],
        }
    elif "order_id" in names and "plan_time" not in names:
        added = {"plan_time": pa.nulls(rows, pa.timestamp("us"))}
    elif "event" in names and "event_time" not in names:
        entry, other = table["entry_time"], pc.coalesce(table["exit_time"], table["timestamp"])
        added = {"event_time": pc.if_else(pc.equal(table["event"], "entry"), entry, other)}
    for name, column in added.items():
        table = table.append_column(name, column)
    return table


CHECKPOINT = Format(4, {1: _checkpoint_1_to_2, 3: _checkpoint_3_to_4})
RECORD = Format(4, {1: _record_1_to_2, 3: _record_3_to_4})
METRICS = Format(4, error=InputError)
AUDIT = Format(1)


if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path, example: Path | str) -> dict[str, Any]:
    """A refusal sends the user to `example`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a TOML file.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. See {example}.") from None
