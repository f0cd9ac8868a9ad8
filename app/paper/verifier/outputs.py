"""A run's logs and trades, to compare with a replay of its journal."""

import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.checkpoint import logs, read_checkpoint
from app.models import Step
from app.results import TRADES_FILE, RunInfo, read_record
from app.verdict import METRICS_FILE, earlier_settings

_COMPARED = [name for name in logs.TRADE_COLUMNS if name != "source"]


class Outputs:
    """These files may stop short of the journal, as after a kill. They may not differ from it."""

    def __init__(self, out_dir: Path) -> None:
        # In the reverse of the order in which a running process writes them.
        settings, metrics = earlier_settings(out_dir), out_dir / METRICS_FILE
        self._ticks_priced = (
            json.loads(metrics.read_bytes()).get("ticks") if metrics.exists() else 0
        )
        limits = settings.risk, settings.daily_loss, settings.margin
        self._may_decline = settings.trade != "index" or any(limits)
        self._trades_path = out_dir / TRADES_FILE
        self._trades = self._trades_path.read_bytes() if self._trades_path.exists() else None
        self._record = read_record(out_dir)
        self._checkpoint = self._record.ckpt_dir if self._record else out_dir / "checkpoint"
        self._saved = read_checkpoint(self._checkpoint)

    def difference_from(
        self, steps: list[Step], after: list[Step], info: RunInfo | None
    ) -> str | None:
        """The first difference, in words.

        Args:
            steps: the replay's, one for each tick.
            after: what the bars after its last tick did.
            info: describes the replay, if it had a tick.
        """
        source = info.source if info else ""
        if info and self._record and self._record.info.source != source:
            return f"The results are labelled {self._record.info.source!r}, and not {source!r}."
        if self._saved:
            done = len(self._saved.logs["trade_log"])
            if done > len(steps):
                return f"{self._checkpoint} has {done:,} ticks, more than the journal."
            for name, table in _logs(steps[:done], source).items():
                if not table.equals(self._saved.logs[name]):
                    return f"The {name} in {self._checkpoint} is not what the journal gives."
        if self._trades is not None and not self._has_the_trades_of([*steps, *after], self._trades):
            return f"{self._trades_path} does not hold the trades that the journal gives."
        return None

    def _has_the_trades_of(self, steps: list[Step], content: bytes) -> bool:
        try:
            published = _rows(pd.read_parquet(io.BytesIO(content)))
        except (pa.ArrowException, OSError, KeyError):
            return False
        owed = set() if self._may_decline else _trades(steps[: self._ticks_priced])
        return len(set(published)) == len(published) and owed <= set(published) <= _trades(steps)


def _trades(steps: list[Step]) -> set[tuple[object, ...]]:
    return set(_rows(logs.closed_trades(_logs(steps, "")["stats_log"].to_pandas())))


def _rows(trades: pd.DataFrame) -> list[tuple[object, ...]]:
    return list(trades[_COMPARED].itertuples(index=False, name=None))


def _logs(steps: list[Step], source: str) -> dict[str, pa.Table]:
    rows: dict[str, list[logs.Row]] = {name: [] for name in logs.SCHEMAS}
    for step in steps:
        for name, added in logs.rows_of(step).items():
            rows[name] += added
    return {name: logs.table_of(name, rows[name], source) for name in rows}
