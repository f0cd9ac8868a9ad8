"""A synthetic data directory: a seeded random walk, with filler text that knows nothing of it."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from app.dataio import candles, indicators
from app.dataio.options import CONTRACT_INPUTS
from app.dataio.readers import INPUTS, find_input
from app.dataio.readers.finding import data_files
from app.errors import InputError
from app.market import session
from app.market.bars import INDICATORS, PRICES, Bars
from app.market.calendar import Calendar
from app.sample.contracts import sample_futures, sample_options
from app.storage.files import write_atomic

HISTORY_FROM, FIRST_DAY, LAST_DAY = "2023-10-02", "2023-12-27", "2024-05-01"
NOTICE_FILE = "README.md"

_NOTICE = f"""# Synthetic sample

Nothing here is real. Prices are a seeded random walk on every weekday from {FIRST_DAY} to
{LAST_DAY}, with earlier hourly and daily rows to warm up the indicators. The text is filler, drawn
apart from the prices, so it predicts nothing. No result on this data says anything about a market.

`banknifty sample DIR` writes these files. Their `synthetic` column makes every run on them say so.
"""
_CONTRACTS_NOTICE = """
`--contracts` added futures and options. Their prices come from the index by formula, their expiries
are Wednesdays, and every minute has the same volume. Real contracts are far less tidy.
"""
_TOPICS = ("Loan growth", "Deposit growth", "Bond yields", "Foreign flows", "Bank margins")
_TURNS = ("seen above forecasts", "seen below forecasts", "little changed", "hard to call")


def write_sample(directory: Path, contracts: bool = False) -> list[Path]:
    """Write the sample's inputs into `directory`, with futures and options if `contracts`."""
    _refuse_to_overwrite(directory)
    directory.mkdir(parents=True, exist_ok=True)
    write_atomic(directory / NOTICE_FILE, _NOTICE + (_CONTRACTS_NOTICE if contracts else ""))
    frames, written = sample_frames(), []
    for name, frame in frames.items():
        if name.endswith("_1m"):
            path = directory / f"{name}.parquet"
            _write_parquet(path, frame, "brotli")  # a sixth of the size of a CSV
        else:
            path = directory / f"{name}.csv"
            write_atomic(path, frame.to_csv(index=False, lineterminator="\n"))
        written.append(path)
    if contracts:
        futures, options = directory / "futures_1m.parquet", directory / "options_1m"
        _write_parquet(futures, sample_futures(frames["banknifty_1m"]), "zstd")
        options.mkdir(exist_ok=True)
        for expiry, frame in sample_options(frames["banknifty_1m"]):
            _write_parquet(options / f"{expiry.date()}.parquet", frame, "zstd")
        written += [futures, options]
    return written


def _write_parquet(path: Path, frame: pd.DataFrame, compression: str) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression=compression,
        use_dictionary=[name for name in ("symbol", "expiry", "type") if name in frame],
        column_encoding={"datetime": "DELTA_BINARY_PACKED"},
    )
    write_atomic(path, memoryview(sink.getvalue()))


def sample_frames() -> dict[str, pd.DataFrame]:
    dice = np.random.RandomState(0)  # its stream is frozen across NumPy versions
    days = pd.bdate_range(HISTORY_FROM, LAST_DAY)
    bank, nifty = random_walks(days, dice)
    every_weekday = Calendar({date.min: ((session.OPEN, session.CLOSE),)})
    hourly = candles.hourly_rows(None, Bars.of(bank), every_weekday)
    daily = candles.days_of(Bars.of(nifty))
    frames = {
        "banknifty_1m": bank[bank["datetime"] >= FIRST_DAY].reset_index(drop=True),
        "nifty_1m": nifty[nifty["datetime"] >= FIRST_DAY].reset_index(drop=True),
        "banknifty_hourly": _with_indicators(hourly),
        "nifty_daily": _with_indicators(daily),
    }
    labelled = {name: frame.assign(synthetic=1) for name, frame in frames.items()}
    return labelled | _texts(pd.bdate_range(FIRST_DAY, LAST_DAY), dice)


def random_walks(days: pd.DatetimeIndex, dice: np.random.RandomState) -> list[pd.DataFrame]:
    """Minute bars for BANKNIFTY and for a NIFTY that moves with it, gaps overnight included."""
    minutes = np.arange(session.OPEN, session.CLOSE)
    times = session.at_minute(days.to_numpy()[:, None], minutes).ravel().astype("datetime64[ns]")
    shape = len(days), len(minutes), 5  # five prices a minute, of which the first is the open
    size = np.full(shape[1:], 0.0002)
    size[:, 0], size[0, 0] = 0.00002, 0.004
    shared = dice.standard_normal(shape)
    frames = []
    for level, moves in (
        (47_000, shared),
        (21_000, 0.65 * shared + 0.4 * dice.standard_normal(shape)),
    ):
        path = level * np.exp(np.cumsum(moves * size)).reshape(-1, shape[2])
        path = (np.round(path * 20) / 20).round(2)  # the exchange's tick is 0.05
        prices = path[:, 0], path.max(axis=1), path.min(axis=1), path[:, -1]
        frames.append(pd.DataFrame({"datetime": times, **dict(zip(PRICES, prices, strict=True))}))
    return frames


def _with_indicators(rows: pd.DataFrame) -> pd.DataFrame:
    rows = indicators.with_indicators(rows.drop(columns="derived"))
    return rows.round(dict.fromkeys(INDICATORS, 2))


def _texts(days: pd.DatetimeIndex, dice: np.random.RandomState) -> dict[str, pd.DataFrame]:
    def filler(count: int, sentences: int) -> list[str]:
        shape = count, sentences
        pairs = zip(dice.choice(_TOPICS, shape), dice.choice(_TURNS, shape), strict=True)
        return ["[synthetic] " + " ".join(map("{} {}.".format, *pair)) for pair in pairs]

    hours = np.array([7, 9, 11, 13, 15, 19])
    minutes = hours * 60 + dice.randint(0, 60, (len(days), len(hours)))
    published = session.at_minute(days.to_numpy()[:, None], minutes).ravel()
    return {
        "sentiment": pd.DataFrame(
            {
                "predicted_for": days,
                "proposed_sentiment": dice.choice(["bullish", "bearish"], len(days)),
                "reasoning": filler(len(days), 1),
            }
        ),
        "transcript": pd.DataFrame({"prediction_for": days, "Transcript": filler(len(days), 4)}),
        "news": pd.DataFrame(
            {"datetime_ist": published, "Article_summary": filler(len(published), 1)}
        ),
    }


def _refuse_to_overwrite(directory: Path) -> None:
    """Refuse to write over anything but a sample, as a user's data cannot be made again."""
    notice = directory / NOTICE_FILE
    if notice.is_file() and not notice.read_bytes().startswith(b"# Synthetic sample"):
        raise InputError(f"{notice} is not the sample's. Name a new or empty directory.")
    for name in (*INPUTS, *CONTRACT_INPUTS):
        if path := find_input(directory, name):
            files = data_files(path) if path.is_dir() else [path]
            if not (notice.is_file() and all(b"synthetic" in file.read_bytes() for file in files)):
                raise InputError(f"{path} is not the sample's. Name a new or empty directory.")
