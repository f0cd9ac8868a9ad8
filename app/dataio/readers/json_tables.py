"""Tables in JSON: as lines, records, rows or columns, bare or wrapped in a broker's reply."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from app.dataio.readers.headers import HEAD_ROWS, Layout, find_header, header_of
from app.dataio.readers.sheet import Allowance, Kind, Sheet, as_row, from_rows
from app.errors import InputError

WRAPPERS = 2  # how deep a table may lie, as in {"data": {"candles": [...]}}


def looks_like_json(data: bytes) -> bool:
    return bool(re.match(rb'\s*((```|//|#).*\n\s*)*(\{\s*"|\[\s*[\[\]{])', data[:10_000]))


def read_json(data: bytes, name: str, layout: Layout, allowance: Allowance) -> Sheet:
    allowance.spend(rows=max(data.count(b"\n"), data.count(b"{"), data.count(b"[")))
    records = _values(re.sub(r"(?m)^(```|//|#).*", "", data.decode()), name)
    match records:
        case [list(only)]:
            records = only
        case [only]:
            records = _records_in(only, name, layout, WRAPPERS) or records
    if _all_lists(records):
        header = find_header([as_row(record) for record in records[:HEAD_ROWS]], name, layout)
        return from_rows(name, Kind.JSON, header, map(as_row, records[header.rows_above_data :]))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {number}: this is not a JSON object. Remove it.")
    keys = list(dict.fromkeys(chain.from_iterable(records))) or layout.required
    head = [as_row(keys), *(as_row(map(record.get, keys)) for record in records[:1])]
    header = replace(find_header(head, name, layout), rows_above_data=0)
    return from_rows(name, Kind.JSON, header, (as_row(map(record.get, keys)) for record in records))


def _all_lists(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, list) for value in values)


def _values(text: str, name: str) -> list[Any]:
    """The JSON values in `text`: one for a JSON file, one a line for JSON lines."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[^\s,]")
    values, at = [], 0
    try:
        while start := gap.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None) or text.count("\n", 0, at) + 1
        raise InputError(
            f"{name}, line {line}: this is not valid JSON ({getattr(error, 'msg', 'too large')}). "
            "Mend or remove the line."
        ) from None
    return values


def _records_in(value: Any, name: str, layout: Layout, depth: int) -> list[Any] | None:
    """The first table in `value`, if it holds one. A lone record is not a table."""
    match value:
        case [list() | dict(), *_]:
            return list(value)
        case {"columns": list(titles), "data": list(rows)} if _all_lists(rows):  # pandas' "split"
            labels = value["index"] if isinstance(value.get("index"), list) else []
            pairs = zip_longest(labels[: len(rows)], rows)
            return [["", *titles], *([label, *row] for label, row in pairs)]
        case dict() if value:
            if records := _labelled_records(value, layout):
                return records
            if depth and not _has_columns(value, layout):
                lists_first = sorted(value.values(), key=lambda part: isinstance(part, dict))
                inner = (_records_in(part, name, layout, depth - 1) for part in lists_first)
                if records := next(filter(None, inner), None):
                    return records
            return _records_of_arrays(value, name)
    return None


def _has_columns(titles: Iterable[str], layout: Layout) -> bool:
    try:
        return bool(header_of(as_row(titles), "", layout))
    except InputError:
        return False


def _labelled_records(table: dict[str, Any], layout: Layout) -> list[Any] | None:
    """Read pandas' {column: {label: cell}} or {label: {column: cell}}. Labels may be times."""
    parts = list(table.values())
    if not all(isinstance(part, dict) for part in parts):
        return None
    alike = len(parts) > 1 and all(part.keys() == parts[0].keys() for part in parts)
    if alike and _has_columns(["", *parts[0]], layout):
        return [{"": label, **record} for label, record in table.items()]
    if _has_columns(["", *table], layout):
        labels = dict.fromkeys(chain.from_iterable(parts))
        return [{"": at} | {title: table[title].get(at) for title in table} for at in labels]
    return None


def _records_of_arrays(table: dict[str, Any], name: str) -> list[Any] | None:
    """Read {column: [cell, ...]}, perhaps with a status beside the columns."""
    arrays = {title: cells for title, cells in table.items() if cells and isinstance(cells, list)}
    if len(arrays) * 2 <= len(table):
        return None  # one record, with a list of tags or the like
    if len({len(cells) for cells in arrays.values()}) > 1:
        sizes = ", ".join(f"{title!r} has {len(cells):,}" for title, cells in arrays.items())
        raise InputError(f"{name}: the columns differ in length ({sizes}). Export it again.")
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]
