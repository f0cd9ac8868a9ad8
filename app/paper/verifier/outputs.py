"""A run's logs and trades, to compare with a replay of its journal."""

import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.checkpoint import logs, read_checkpoint
from app.models import Fill, Step
from app.paper.journal.orders_file import ORDERS_FILE, has_other_orders
from app.paper.journal.state import LiveState
from app.results import TRADES_FILE, RunInfo, read_record
from app.verdict import METRICS_FILE, earlier_settings

Row = tuple[object, ...]

_OF_PLANS = [name for name in logs.TRADE_COLUMNS if name != "source"]
_OF_BASKETS = ["trade_id", "entry_time", "exit_time"]  # their prices are in the basket log


class Outputs:
    """These files may stop short of the journal, as after a kill. They may not differ from it."""

    def __init__(self, out_dir: Path) -> None:
        # In the reverse of the order in which a running process writes them.
        settings, metrics = earlier_settings(out_dir), out_dir / METRICS_FILE
        self._ticks_priced = (
            json.loads(metrics.read_bytes()).get("ticks") if metrics.exists() else 0
        )
        limits = settings.risk, settings.daily_loss, settings.margin
        self._may_decline = settings.trade != "basket" and (
            settings.trade != "index" or any(limits)
        )
        self._trades_path = out_dir / TRADES_FILE
        self._trades = self._trades_path.read_bytes() if self._trades_path.exists() else None
        self._orders_path = out_dir / ORDERS_FILE
        self._orders = self._orders_path.read_bytes() if self._orders_path.exists() else b""
        self._record = read_record(out_dir)
        self._checkpoint = self._record.ckpt_dir if self._record else out_dir / "checkpoint"
        self._saved = read_checkpoint(self._checkpoint)

    def difference_from(
        self, steps: list[Step], after: list[Step], info: RunInfo | None, state: LiveState
    ) -> str | None:
        """The first difference, in words.

        Args:
            steps: the replay's, one for each tick.
            after: what the bars after its last tick did.
            info: describes the replay, if it had a tick.
            state: at the journal's end.
        """
        source = info.source if info else ""
        if info and self._record and self._record.info.source != source:
            return f"The results are labelled {self._record.info.source!r}, and not {source!r}."
        if self._saved:
            done = len(self._saved.logs["trade_log"])
            if done > len(steps):
                return f"{self._checkpoint} has {done:,} ticks, more than the journal."
            for name, table in _logs(steps[:done], source).items():
                if not table.equals(self._saved.logs.get(name, table[:0])):
                    return f"The {name} in {self._checkpoint} is not what the journal gives."
        steps, baskets = [*steps, *after], state.start.settings["baskets"]
        if self._trades is not None and not self._has_the_trades_of(steps, self._trades, baskets):
            return f"{self._trades_path} does not hold the trades that the journal gives."
        if has_other_orders(self._orders, state):
            return f"{self._orders_path} holds orders that the journal does not."
        return None

    def _has_the_trades_of(self, steps: list[Step], content: bytes, baskets: bool) -> bool:
        columns, trades = (_OF_BASKETS, _baskets) if baskets else (_OF_PLANS, _trades)
        try:
            published = _rows(pd.read_parquet(io.BytesIO(content)), columns)
        except (pa.ArrowException, OSError, KeyError):
            return False
        owed = set() if self._may_decline else trades(steps[: self._ticks_priced])
        return len(set(published)) == len(published) and owed <= set(published) <= trades(steps)


def closed_trades(steps: list[Step]) -> int:
    return len(_trades(steps) | _baskets(steps))


def _trades(steps: list[Step]) -> set[Row]:
    return set(_rows(logs.closed_trades(_logs(steps, "")["stats_log"].to_pandas()), _OF_PLANS))


def _baskets(steps: list[Step]) -> set[Row]:
    fills: dict[str, list[Fill]] = {}
    for fill in (one for step in steps for one in step.events if isinstance(one, Fill)):
        fills.setdefault(fill.order.trade, []).append(fill)
    if steps and (still_open := steps[-1].book.basket):
        fills.pop(still_open.id, None)
    return {(trade, own[0].time, own[-1].time) for trade, own in fills.items()}


def _rows(trades: pd.DataFrame, columns: list[str]) -> list[Row]:
    return list(trades[columns].itertuples(index=False, name=None))


def _logs(steps: list[Step], source: str) -> dict[str, pa.Table]:
    return {name: logs.table_of(name, rows, source) for name, rows in logs.rows_of(steps).items()}
