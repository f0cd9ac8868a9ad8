"""Parquet files, Feather files and DataFrames: tables whose columns have types."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.ipc
import pyarrow.parquet as pq

from app.dataio.readers.headers import LABEL, Header, Layout, header_of, key
from app.dataio.readers.sheet import START_LABELS, Allowance, Column, Kind, Sheet, as_row
from app.errors import InputError

BATCH_ROWS = 2**20


def read_parquet(stream: IO[bytes], name: str, layout: Layout, allowance: Allowance) -> Sheet:
    metadata = pq.read_metadata(stream)
    groups = (metadata.row_group(group) for group in range(metadata.num_row_groups))
    allowance.spend(rows=metadata.num_rows, size=sum(group.total_byte_size for group in groups))
    batches = []
    for batch in parquet_batches(stream, name, layout):
        allowance.spend(size=repeated_text_size(batch))
        batches.append(batch)
    whole = pa.concat_tables(pa.table(batch.cells) for batch in batches)
    cells = dict(zip(whole.column_names, whole.columns, strict=True))
    return replace(batches[0], cells=cells, rows=pd.RangeIndex(1, metadata.num_rows + 1))


def parquet_batches(stream: IO[bytes], name: str, layout: Layout) -> Iterator[Sheet]:
    """Yield at least one sheet. Repeated text stays packed, so that it can be measured first."""
    metadata = pq.read_metadata(stream)
    packed = _packed_columns(metadata)
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=packed, pre_buffer=False)
    texts = [field.name for field in file.schema_arrow if _holds_text(field)]
    wants_texts = texts and "symbol" in layout.names
    first_row = next(file.iter_batches(1, columns=texts), None) if wants_texts else None
    header, wanted = _wanted_fields(file.schema_arrow, first_row, name, layout)
    first, stated = 1, START_LABELS.items() <= (file.schema_arrow.metadata or {}).items()
    for table in _tables_in(file, list({field.name for field in wanted.values()})):
        table.validate(full=True)  # damage may leave text that is not UTF-8
        cells = {column: table[field.name] for column, field in wanted.items()}
        rows = pd.RangeIndex(len(table)) + first
        yield Sheet(name, Kind.PARQUET, header, cells, rows, labelled_by_start=stated)
        first += len(table)


def _tables_in(file: Any, columns: list[str]) -> Iterator[Any]:
    """Yield at most `BATCH_ROWS` at a time. Small row groups are joined, and large ones split."""
    groups: list[int] = []
    size = 0
    for group in range(file.num_row_groups):
        rows = file.metadata.row_group(group).num_rows
        if size and size + rows > BATCH_ROWS:
            yield file.read_row_groups(groups, columns, use_threads=False)
            groups, size = [], 0
        if rows > BATCH_ROWS:
            yield from map(pa.table, file.iter_batches(BATCH_ROWS, [group], columns))
        else:
            groups, size = [*groups, group], size + rows
    if size or not file.metadata.num_rows:
        yield file.read_row_groups(groups, columns, use_threads=False)


def read_feather(stream: IO[bytes], name: str, layout: Layout, allowance: Allowance) -> Sheet:
    file, batches = pyarrow.ipc.open_file(stream), []
    for batch in map(file.get_batch, range(file.num_record_batches)):
        allowance.spend(rows=batch.num_rows, size=batch.nbytes)
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema)
    table.validate(full=True)  # damage may leave text that is not UTF-8
    header, wanted = _wanted_fields(table.schema, table, name, layout)
    cells = {column: table[field.name] for column, field in wanted.items()}
    sheet = Sheet(name, Kind.FEATHER, header, cells, pd.RangeIndex(1, len(table) + 1))
    allowance.spend(size=repeated_text_size(sheet))
    return sheet


def _wanted_fields(
    schema: Any, rows: Any, name: str, layout: Layout
) -> tuple[Header, dict[str, Any]]:
    """Match a file's fields to the layout. The first of `rows` may name the instrument."""
    fields = sorted(schema, key=lambda field: not _is_time_index(field))
    first = rows.slice(0, 1).to_pylist()[0] if rows else {}
    texts = [str(first.get(field.name, "")) if _holds_text(field) else "" for field in fields]
    header = header_of([_title(field) for field in fields], name, layout, texts)
    wanted = {column: fields[at] for column, at in _positions(header).items()}
    nested = {column for column, field in wanted.items() if pa.types.is_nested(field.type)}
    if needed := sorted(nested - set(header.spare)):
        raise InputError(
            f"{name}: {wanted[needed[0]].name!r} holds lists or records. "
            "Put one value in each cell."
        )
    return header, {column: field for column, field in wanted.items() if column not in nested}


def _holds_text(field: Any) -> bool:
    return "string" in str(field.type)


def repeated_text_size(sheet: Sheet) -> int:
    """The bytes that the sheet's packed text will take once each row has its own copy."""
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        for column in sheet.cells.values()
        if pa.types.is_dictionary(column.type)
        for chunk in column.chunks
    )


def _packed_columns(metadata: Any) -> list[int]:
    """The columns that Arrow can leave dictionary-encoded: all but the delta-encoded ones."""
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    return [
        column
        for column in range(metadata.num_columns)
        if not any("DELTA" in way for group in groups for way in group.column(column).encodings)
    ]


def _is_time_index(field: Any) -> bool:
    """Whether pandas stored its unnamed index here, and that does not just count rows."""
    return field.name.startswith("__index_level_") and not pa.types.is_integer(field.type)


def _title(field: Any) -> str:
    if _is_time_index(field):
        return ""
    pair = re.match(r"\('(.*?)', '", field.name)  # yfinance's ('Close', '^NSEBANK')
    return str(pair[1] if pair else field.name)


def read_frame(frame: pd.DataFrame, name: str, layout: Layout) -> Sheet:
    """Read a DataFrame. Its index counts as a column, unless it only numbers the rows."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    indexes = [level for level in levels if level.name or level.dtype.kind not in "iu"]
    titles = [str(index.name or "") for index in indexes] + _frame_titles(frame.columns)
    columns: list[Any] = [*indexes, *(column for _, column in frame.items())]
    firsts = (next(iter(column), "") for column in columns)
    header = header_of(titles, name, layout, [c if isinstance(c, str) else "" for c in firsts])
    cells = {wanted: _to_arrow(columns[at]) for wanted, at in _positions(header).items()}
    return Sheet(name, Kind.FRAME, header, cells, pd.RangeIndex(1, len(frame) + 1))


def _frame_titles(columns: "pd.Index[Any]") -> list[str]:
    """Pick the level of the columns that holds titles. In yfinance's, the other is the ticker."""
    levels = [list(map(str, columns.get_level_values(at))) for at in range(columns.nlevels)]
    return next((titles for titles in levels if "close" in map(key, titles)), levels[0])


def _to_arrow(values: "pd.Series[Any] | pd.Index[Any]") -> Column:
    if values.dtype.kind in "biufmM":
        return pa.table({"cells": pa.array(values, from_pandas=True)})["cells"]
    missing = np.asarray(pd.isna(values))
    texts = as_row(None if absent else value for value, absent in zip(values, missing, strict=True))
    return pa.chunked_array([[text or None for text in texts]], pa.string())


def _positions(header: Header) -> dict[str, int]:
    """List the columns to read, less the first: a typed table has no totals or comments there."""
    return {name: at for name, at in header.to_read.items() if name != LABEL}
