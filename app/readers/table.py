from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from app.errors import InputError
from app.readers.options import ReadOptions


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    source: Path
    how: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def load(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()
) -> pd.DataFrame:
    raw = (
        pd.read_parquet(path)
        if path.suffix == ".parquet"
        else pd.read_csv(path, float_precision="round_trip")
    )
    found = {str(c).strip().lower(): c for c in raw.columns}
    out = {}
    for name, accepted in columns.items():
        hits = [found[a.lower()] for a in (name, *accepted) if a.lower() in found]
        if hits:
            out[name] = raw[hits[0]]
        elif name not in optional:
            raise InputError(f"{path} has no {name} column.")
    return pd.DataFrame(out)


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    *,
    numbers: Sequence[str] = (),
    times: Sequence[str] = (),
    options: ReadOptions = ReadOptions(),
) -> Table:
    frame = load(path, columns)
    for name in numbers:
        frame[name] = frame[name].astype(float)
    for name in times:
        frame[name] = pd.to_datetime(frame[name], format="ISO8601").astype("datetime64[ns]")
    return Table(frame, path)
