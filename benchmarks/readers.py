"""Reading bars: that time grows in step with the rows, and that refusals are quick."""

import csv
import gzip
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from app.dataio.readers import read_bars, sheet
from app.errors import InputError
from benchmarks.measure import made_up_market, measured, python

DAYS = 2_480  # 930,000 bars
READ = (
    "import sys, pathlib, app.dataio.readers as r; r.read_bars(pathlib.Path(sys.argv[1]), 'minute')"
)
# Each takes another way through the readers.
FORMS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "Parquet": lambda bars, path: bars.to_parquet(path),
    "CSV": lambda bars, path: bars.to_csv(path, index=False),
    "CSV with quotes and day-first dates": lambda bars, path: bars.to_csv(
        path, index=False, date_format="%d/%m/%Y %H:%M", quoting=csv.QUOTE_ALL
    ),
}


def main(days: int = DAYS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        made_up_market(folder / "market", days)
        bars = pd.read_parquet(folder / "market" / "banknifty_1m.parquet")
        for form, write in FORMS.items():
            _growth(form, write, bars, folder)
        for what, path in _past_the_limits(folder).items():
            seconds = _cpu_seconds(partial(_refuse, path), rounds=1)
            print(f"Refusing {what}: {seconds:.2f} s of CPU")


def _growth(
    form: str, write: Callable[[pd.DataFrame, Path], object], bars: pd.DataFrame, folder: Path
) -> None:
    tenth, whole = folder / "tenth", folder / "whole"
    write(bars[: len(bars) // 10], tenth)
    write(bars, whole)
    less, more = (_cpu_seconds(partial(read_bars, path, "minute")) for path in (tenth, whole))
    peak = measured(python("-c", READ, whole), folder).megabytes
    print(
        f"{len(bars):,} synthetic bars as {form}: {more:.2f} s of CPU, {peak:.0f} MB at the peak. "
        f"A tenth of the rows: {less:.2f} s"
    )


def _cpu_seconds(job: Callable[[], object], rounds: int = 3) -> float:
    """The least of several rounds."""
    taken = []
    for _ in range(rounds):
        began = time.process_time()
        job()
        taken.append(time.process_time() - began)
    return min(taken)


def _past_the_limits(folder: Path) -> dict[str, Path]:
    large, packed, archive, line, rows = (folder / f"past {number}" for number in range(5))
    block, blocks = b"0" * sheet.MB, sheet.MAX_BYTES // sheet.MB + 1
    with large.open("wb") as file:
        file.truncate(sheet.MAX_BYTES + 1)
    packed.write_bytes(gzip.compress(block) * blocks)
    with (
        zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        zipped.open("a.csv", "w") as member,
    ):
        for _ in range(blocks):
            member.write(block)
    line.write_bytes(block * 100)
    rows.write_bytes(b"0\n" * (sheet.MAX_ROWS + 1))
    return {
        "a file too large": large,
        "a gzip that unpacks too large": packed,
        "a zip that unpacks too large": archive,
        "a line too long": line,
        "too many rows": rows,
    }


def _refuse(path: Path) -> None:
    try:
        read_bars(path, "minute")
    except InputError as error:
        if "past the limit" in str(error):
            return
    raise SystemExit(f"{path} was not refused for its size.")


if __name__ == "__main__":
    main()
