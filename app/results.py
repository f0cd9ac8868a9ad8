"""A run as it is stored: all that the verdict needs, with no data directory and no model."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from app.checkpoint import (
    REPLIES_FILE,
    CheckpointManager,
    basket_log,
    logs,
    migrations,
    read_checkpoint,
)
from app.errors import CheckpointError, InputError
from app.llm.store import Call, ReplyStore
from app.market.bars import Bars
from app.models import Book, Position
from app.storage import formats
from app.storage.files import write_atomic, write_json
from app.storage.parquet import as_parquet, read_parquet, write_parquet

RECORD_DIR, TRADES_FILE = "record", "trades.parquet"
_INFO, _BARS, _BASELINE = "run.json", "bars.parquet", "baseline_log.parquet"
_OLD_RULES, _OLD_HABIT = "rule_stats_log.parquet", "habit_log.parquet"  # up to format 3

Mode = Literal["backtest", "forward", "rehearsal"]


@dataclass(frozen=True)
class RunInfo:
    decider: str  # "model", "rules" or "package.module:Class"
    model: str | None = None
    synthetic: bool = False
    blind: bool = False
    independent_days: bool = False
    planned_ticks: int = 0  # more than the rows of trade_log while the run is unfinished
    price_in: float | None = None  # for a million tokens
    price_out: float | None = None
    notes: tuple[str, ...] = ()  # how the inputs were read, derived or found absent
    index: str = "BANKNIFTY"
    every: int = 60  # minutes between ticks
    delay: int = 0  # minutes from a tick until its plan takes effect
    params: dict[str, Any] = field(default_factory=dict)  # of a custom decider
    agent: bool = False  # the custom decider asked `model`
    price_cached: float | None = None
    mode: Mode = "backtest"
    recording: bool = False  # the model's replies were recorded for the demo
    warnings: tuple[str, ...] = ()  # shown wherever the results are
    missing_days: tuple[str, ...] = ()  # trading days with no bars, as ISO dates
    inputs_digest: str = ""
    fill_gaps: bool = False
    square_off: str | None = None  # as in "15:15"
    baskets: bool = False  # its plans were baskets
    expiries: tuple[str, ...] = ()  # from the user's list, as ISO dates
    model_prices: dict[str, tuple[float, ...]] = field(default_factory=dict)  # of other models
    models_asked: tuple[str, ...] = ()  # by an agent
    old_fills: bool = False  # its baskets were filled by release 0.2.0, and not taken again

    @property
    def labels(self) -> list[str]:
        """What must be said wherever this run's results show."""
        labels = ["Synthetic data: not a real market."] if self.synthetic else []
        if self.recording:
            labels.append(f"A recording of the model {self.model}: its replies are played again.")
        if self.old_fills:
            labels.append(
                "Filled by release 0.2.0, whose rules for baskets have been corrected since. "
                "Repeat the run's command for today's fills: it buys no reply twice."
            )
        if self.mode == "rehearsal":
            labels.append("Rehearsal on stored bars: not forward evidence.")
        if self.decider == "rules":
            labels.append("Rule-based decider: no model decided.")
        elif self.decider != "model":
            models = self.models_asked or (str(self.model),)
            names = f"model{'s' * (len(models) > 1)} {' and '.join(models)}"
            asked = f", which asked the {names}" if self.agent else ""
            labels.append(f"Decided by the custom code {self._code}{asked}.")
        return [*labels, *self.warnings]

    @property
    def leaves_before_missing_days(self) -> bool:
        """Whether the order rule closes its positions before a day with no bars.

        A basket's later decisions saw it held, and a forward run really held it.
        """
        return not self.baskets and self.mode != "forward"

    @property
    def source(self) -> str:
        """The same in a few words, for each row of a log."""
        names = {"model": f"model {self.model}", "rules": "rules, no model decided"}
        who = names.get(self.decider, f"custom code {self._code}")
        if self.recording:
            who += ", a recording"
        if self.blind:
            who += ", blind"
        if self.mode == "rehearsal":
            who += "; rehearsal"
        return f"{who}; synthetic data" if self.synthetic else who

    @property
    def _code(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{self.decider}({params})" if params else self.decider


_RUN_INFO = TypeAdapter(RunInfo)


@dataclass(frozen=True)
class Run:
    out_dir: Path
    info: RunInfo
    trade_log: pd.DataFrame
    stats_log: pd.DataFrame
    expert_log: pd.DataFrame
    summary_log: pd.DataFrame
    bars: pd.DataFrame  # the minute bars from the first tick up to the last
    calls: list[Call]
    settings: dict[str, Any]  # those that it was run with, as in its checkpoint
    signal_log: pd.DataFrame = field(default_factory=pd.DataFrame)  # empty with baskets
    basket_log: pd.DataFrame = field(default_factory=pd.DataFrame)  # empty without baskets
    # The same log over the same ticks, of the built-in rules or else of the run's usual basket. It
    # is None where the run is its own baseline, and empty where it has no usual basket.
    baseline_log: pd.DataFrame | None = None
    # `bars` and the rest of their last day, in which the last tick's orders fill.
    order_bars: pd.DataFrame | None = None
    latest: tuple[datetime, float] | None = None  # a live run's time and price, after its last tick

    @property
    def prices(self) -> pd.DataFrame:
        """The rows of `trade_log`. A live run's last row comes once more, at the latest price."""
        if self.latest is None:
            return self.trade_log
        now = self.trade_log.tail(1).assign(timestamp=self.latest[0], last_price=self.latest[1])
        return pd.concat([self.trade_log, now.astype(self.trade_log.dtypes)], ignore_index=True)

    @property
    def trades(self) -> pd.DataFrame:
        """The closed trades. Their money is the last verdict's, and empty where that has none."""
        trades, path = logs.closed_trades(self.stats_log), self.out_dir / TRADES_FILE
        if not path.is_file():
            return trades
        if self.info.baskets:  # whose trades are nothing but their fills and money
            return pd.DataFrame(read_parquet(path).to_pandas())
        priced, keys = read_parquet(path).to_pandas(), ["entry_time", "exit_time", "side"]
        money = priced.columns.difference(trades.columns, sort=False)
        return trades.merge(priced[[*keys, *money]], on=keys, how="left")

    @property
    def inputs_digest(self) -> str:
        return self.info.inputs_digest

    @property
    def open_position(self) -> Position | None:
        return logs.open_position(self.stats_log)


@dataclass(frozen=True)
class Record:
    info: RunInfo
    ckpt_dir: Path
    settings: dict[str, Any]  # as in the run's checkpoint


def save_record(
    out_dir: Path,
    ckpt_dir: Path,
    info: RunInfo,
    settings: dict[str, Any],
    bars: memoryview,
    baseline_log: pa.Table | None,
) -> None:
    """Keep what the checkpoint lacks. It covers the whole period, however far the run gets."""
    record = out_dir / RECORD_DIR
    write_atomic(record / _BARS, bars)
    save_baseline(out_dir, baseline_log)
    # Relative where it lies inside, so that the directory can be moved or shared.
    inside = ckpt_dir.resolve().is_relative_to(out_dir.resolve())
    place = os.path.relpath(ckpt_dir.resolve(), out_dir.resolve()) if inside else ckpt_dir.resolve()
    document = {"ckpt_dir": str(place), "info": asdict(info), "settings": settings}
    write_json(record / _INFO, {"format_version": formats.RECORD.version, **document})


def bars_file(bars: Bars) -> memoryview:
    """Turn the bars into the Parquet bytes that `save_record` takes."""
    return as_parquet(pa.Table.from_pandas(bars.to_frame(), preserve_index=False))


def save_baseline(out_dir: Path, baseline_log: pa.Table | None) -> None:
    folder = out_dir / RECORD_DIR
    if baseline_log is None:
        (folder / _BASELINE).unlink(missing_ok=True)
    else:
        write_parquet(folder / _BASELINE, baseline_log)
    (folder / _OLD_HABIT).unlink(missing_ok=True)  # or it would stand in for a missing one


def read_record(out_dir: Path) -> Record | None:
    """Read `record/run.json`. A missing or damaged one gives None, as a resume rewrites it."""
    path = out_dir / RECORD_DIR / _INFO
    try:
        document = formats.RECORD.upgraded(path, json.loads(path.read_bytes()))
        info = _RUN_INFO.validate_python(document["info"])
        return Record(info, out_dir / document["ckpt_dir"], dict(document["settings"]))
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        return None


def load_run(out_dir: str | Path, ckpt_dir: Path | None = None) -> Run:
    """A run as far as its last commit, whether it is finished, stopped or still going.

    Args:
        out_dir: the run's `--out-dir`.
        ckpt_dir: its checkpoint, if that has moved.
    """
    out_dir = Path(out_dir)
    record = _required_record(out_dir)
    ckpt_dir = Path(ckpt_dir or record.ckpt_dir)
    if (saved := read_checkpoint(ckpt_dir)) is None:
        raise CheckpointError(f"{ckpt_dir} holds no checkpoint. Move the run's checkpoint back.")
    bars = _recorded(out_dir / RECORD_DIR / _BARS).to_pandas(split_blocks=True, self_destruct=True)
    info = replace(record.info, old_fills=record.info.baskets and saved.version < 4)
    record = replace(record, info=info, ckpt_dir=ckpt_dir)
    run = _put_together(out_dir, record, saved.logs, saved.book, bars)
    same_settings = all(saved.settings.get(n, was) == was for n, was in record.settings.items())
    if saved.last_tick and not (same_settings and _same_prices(run.trade_log, bars)):
        raise CheckpointError(
            f"{ckpt_dir} holds another run's checkpoint, not that of {out_dir}. Nothing was "
            "changed. Put the right one back, or name it with `banknifty export --ckpt-dir`."
        )
    return run


def run_in_memory(out_dir: Path, checkpoint: CheckpointManager, bars: Bars) -> Run:
    """What `load_run` would give, for the process that has just written the logs and `bars`."""
    frame = bars.to_frame().astype({"datetime": "datetime64[ms]"})  # Parquet has no seconds
    record = _required_record(out_dir)
    return _put_together(out_dir, record, checkpoint.tables, checkpoint.book, frame)


def _put_together(
    out_dir: Path, record: Record, logged: dict[str, pa.Table], book: Book, bars: pd.DataFrame
) -> Run:
    folder, info, ckpt_dir = out_dir / RECORD_DIR, record.info, record.ckpt_dir
    tables, ticks = dict(logged), logged["trade_log"]["timestamp"]
    last = ticks[-1].as_py() if len(ticks) else pd.Timestamp(0)
    if book.basket and book.today[-1].phase != "closing":
        marks = basket_log.mark_rows(last, book.basket)
        valued = logs.table_of(basket_log.NAME, marks, info.source)
        tables[basket_log.NAME] = pa.concat_tables([tables[basket_log.NAME], valued])
    frames: dict[str, Any] = {name: table.to_pandas() for name, table in tables.items()}
    if (baseline := _baseline(folder, info)) is not None:
        whole = baseline.to_pandas()
        frames["baseline_log"] = whole[whole["timestamp"] <= last]
    calls = []
    if has_replies := (ckpt_dir / REPLIES_FILE).exists():
        with ReplyStore(ckpt_dir / REPLIES_FILE, read_only=True) as store:
            calls = store.calls()
    if info.decider != "model":  # code has a model on offer, and need not ask it
        asked = tuple(sorted({str(call.model or info.model) for call in calls}))
        may_have_asked = bool(calls or (info.model and not has_replies))  # the file may be lost
        model = info.model if may_have_asked else None
        info = replace(info, model=model, agent=may_have_asked, models_asked=asked)
    return Run(
        out_dir,
        info,
        **frames,
        bars=bars.iloc[: bars["datetime"].searchsorted(last)],
        calls=calls,
        order_bars=bars.iloc[: bars["datetime"].searchsorted(last.replace(hour=23, minute=59))],
        settings=record.settings,
    )


def _baseline(folder: Path, info: RunInfo) -> pa.Table | None:
    if (folder / _BASELINE).exists():
        return _recorded(folder / _BASELINE)
    for name in (_OLD_RULES, _OLD_HABIT):
        if (folder / name).exists():
            log = formats.upgraded_log(_recorded(folder / name))
            return log if info.baskets else migrations.signals_from(log)
    if info.decider == "rules" or info.baskets:
        return None
    raise _damaged(folder / _BASELINE)


def _same_prices(ticks: pd.DataFrame, bars: pd.DataFrame) -> bool:
    """Whether each tick's last price is the close of the recorded bar before it."""
    ticks = ticks[1:][ticks["phase"][1:] != "morning"]  # the others saw a bar that is not recorded
    rows = bars["datetime"].to_numpy().searchsorted(ticks["timestamp"].to_numpy()) - 1
    known = rows >= 0
    return np.array_equal(bars["close"].to_numpy()[rows[known]], ticks["last_price"][known])


def _recorded(path: Path) -> pa.Table:
    try:
        return read_parquet(path)
    except CheckpointError:
        raise _damaged(path) from None


def _required_record(out_dir: Path) -> Record:
    if record := read_record(out_dir):
        return record
    if (out_dir / RECORD_DIR).exists() or (out_dir / "checkpoint").exists():
        raise _damaged(out_dir / RECORD_DIR / _INFO)
    raise InputError(f"{out_dir} holds no run. Name the --out-dir of `banknifty run`.")


def _damaged(path: Path) -> CheckpointError:
    return CheckpointError(
        f"{path} is missing or damaged. Repeat the command that made the run: it writes the "
        "record anew, and asks nothing twice."
    )
