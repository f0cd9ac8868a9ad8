"""Read numbers however they are spelled. Every spelling of a price gives the same float."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.dataio.readers.sheet import Column, Kind, Sheet, Unsettled
from app.market.session import Floats

NONE = ["", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil"]
GROUPING = {"point": "[, ']", "comma": "[. ']"}  # what may group digits, under each decimal mark
# pandas would take "4,80,0" for 4800. Here groups have three digits, or two in lakhs and crores.
PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})({sign}\d*)?|{sign}\d+)"
    r"([eE][+-]?\d{1,3})?$"
    for (mark, group), sign in zip(GROUPING.items(), (r"\.", ","), strict=True)
}
RESPELLINGS = {
    r"(?i)^(₹|rs\.?|inr) *| *(₹|rs\.?|inr)$": "",
    "−": "-",
    "^-₹ *": "-",
    r"^\((.+)\)$|^(.+)-$": r"-\1\2",
}
FLAG_RESPELLINGS = {r"(?i)^\s*true\s*$": "1", r"(?i)^\s*false\s*$": "0"}


def parse_numbers(
    sheet: Sheet, names: list[str], mark: str | None
) -> tuple[dict[str, Floats], str | None]:
    """The columns, with NaN where there is no number, and the decimal mark if they prove it."""
    columns = {name: sheet.column(name) for name in names}
    if "synthetic" in columns and columns["synthetic"].type == pa.string():
        columns["synthetic"] = respell(columns["synthetic"], FLAG_RESPELLINGS)
    if mark != "comma" and sheet.kind != Kind.SEMICOLONS:  # there, 48.292 may be thousands
        with suppress(pa.ArrowInvalid):
            return {name: floats(column) for name, column in columns.items()}, None
    texts = {
        name: respell(tidy(column), RESPELLINGS)
        for name, column in columns.items()
        if column.type == pa.string()
    }
    fits = {
        way: {name: matches(text, pattern) for name, text in texts.items()}
        for way, pattern in PATTERNS.items()
    }
    # The mark under which more cells are numbers wins, so one stray cell cannot turn a file.
    point, comma = (sum(fit.sum() for fit in fits[way].values()) for way in PATTERNS)
    proven = None if point == comma else "point" if point > comma else "comma"
    way = proven or mark or "point"
    for name, text in texts.items():
        if not (proven or mark):
            _refuse_doubt(sheet, name, fits[way][name] & matches(text, "[.,]"))
        digits = pc.if_else(fits[way][name], text, None)
        columns[name] = respell(digits, {GROUPING[way]: "", ",": "."})
    return {name: floats(column) for name, column in columns.items()}, proven


def _refuse_doubt(sheet: Sheet, name: str, doubtful: NDArray[np.bool_]) -> None:
    if doubtful.any():
        position = int(doubtful.argmax())
        raise Unsettled(
            f"{sheet.name}, row {sheet.rows[position]}: the mark in "
            f"{sheet.text(name, position)!r} could be a decimal or a thousands mark, and no "
            "other number shows which. Add --decimal point or --decimal comma.",
        )


def floats(column: Column) -> Floats:
    """Convert a column to floats. Text that is not a plain number raises ArrowInvalid."""
    if pa.types.is_timestamp(column.type):
        return np.full(len(column), np.nan)
    values = column.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isinf(values), np.nan, values)


def tidy(column: Column) -> Column:
    """Convert a column to text with no nulls or padding, and with plain digits and spaces."""
    text = pc.utf8_normalize(pc.fill_null(column.cast(pa.string()), ""), "NFKC")
    return pc.utf8_trim_whitespace(text)


def distinct(text: Column) -> tuple[NDArray[np.intp], list[str]]:
    """Give each cell's place among the column's distinct texts, and those texts."""
    texts = pc.unique(text)
    return np.asarray(pc.index_in(text, texts), np.intp), texts.to_pylist()


def says_none(column: Column) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(pc.utf8_lower(tidy(column)), pa.array(NONE)), bool)


def matches(text: Column, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern), bool)


def respell(text: Column, respellings: dict[str, str]) -> Column:
    for pattern, plain in respellings.items():
        text = pc.replace_substring_regex(text, pattern, plain)
    return text
