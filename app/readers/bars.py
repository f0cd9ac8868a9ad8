from pathlib import Path
from typing import Literal

import pandas as pd

from app.readers.options import ReadOptions
from app.readers.table import Table, load
from app.session import in_session

EXTRAS = ("RSI", "MACD_Line", "Signal_Line", "volume", "adj_close", "synthetic")


def read_bars(
    path: Path, interval: Literal["minute", "hourly", "daily"], options: ReadOptions = ReadOptions()
) -> Table:
    columns = {
        "datetime": ["date"],
        **{n: [n.replace("_", " ")] for n in ("open", "high", "low", "close", *EXTRAS)},
    }
    frame = load(path, columns, EXTRAS)
    times = pd.to_datetime(frame.pop("datetime")).astype("datetime64[ns]")
    frame = frame.astype(float)
    frame.insert(0, "datetime", times)
    frame = frame.dropna(subset=["close"]).drop_duplicates("datetime").sort_values("datetime")
    notes = []
    if interval == "minute":
        inside = in_session(frame["datetime"].to_numpy())
        if not inside.all():
            notes.append(f"{path.name}: dropped {(~inside).sum():,} bars outside the session.")
        frame = frame[inside]
    return Table(frame.reset_index(drop=True), path, (), tuple(notes))
