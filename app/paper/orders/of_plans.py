"""A trade on the index -> orders in what --trade names, chosen and sized as the verdict will."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from app.accounting import STILL_OPEN, Account, Marks, Refusal, load_rates, signals_of
from app.checkpoint import logs, read_checkpoint
from app.config import AppConfig
from app.dataio.contracts import BarStore
from app.errors import InputError, ServerError
from app.fetch.feeds import MINUTE
from app.fetch.source import Unavailable
from app.market.clock import stamp
from app.models import Step
from app.models.instruments import Contract
from app.paper.journal.entries import Ticket
from app.paper.orders.log import OrderLog

_NO_BARS = (Unavailable, ServerError, InputError, OSError)


class PlanOrders:
    """Compares the run's trades with the orders so far, so it mends whatever a kill left undone."""

    def __init__(self, config: AppConfig, log: OrderLog, bars: Callable[[], BarStore]) -> None:
        self._config, self._log, self._open_bars = config, log, bars
        self._recorder, self._state = log.recorder, log.recorder.state
        self._rates = load_rates(config.verdict.rates)
        self._followed: object = None
        # The first journals had no orders. Their closed trades need none now.
        had_none = self._state.start.format_version < 2 and not self._state.orders
        fills = self._state.fills
        self._closed_by = fills[-1].time if had_none and fills else datetime.min

    def follow(self, since_commit: Step | None) -> None:
        """Give the orders that are owed, with what has happened since the last commit."""
        state = self._state
        expiring = any(one.expiry <= state.latest.date() for one in self._log.held())
        seen = (state.fills[-1], expiring and len(state.ticks)) if state.fills else None
        if seen == self._followed:
            return
        try:
            is_whole = self._follow(since_commit)
        except _NO_BARS as failure:
            self._recorder.trouble("Orders", f"one is due, but cannot be named yet ({failure}).")
        else:
            self._recorder.trouble("Orders", None)
            self._followed = seen if is_whole else None

    def _follow(self, since_commit: Step | None) -> bool:
        """False if the last fill is not among the trades yet, as its tick was cut short."""
        saved = read_checkpoint(self._config.paths.checkpoint)
        assert saved  # a fill follows a tick
        rows = logs.state_rows(since_commit) if since_commit else []
        stats_log = pa.concat_tables(
            [saved.logs["stats_log"], logs.table_of("stats_log", rows, "")]
        )
        trade_log = saved.logs["trade_log"].to_pandas()
        signals, marks = signals_of(stats_log.to_pandas(), trade_log), Marks.of(trade_log)
        now = max(self._state.ticks[-1].time, since_commit.time if since_commit else datetime.min)

        trades = signals["entry_time"].dt.strftime("%Y%m%d-%H%M")
        held = signals["exit_reason"] == STILL_OPEN
        recent = (trades >= self._log.last_trade) & (
            held | (signals["exit_time"] > self._closed_by)
        )
        for row in np.flatnonzero(recent).tolist():
            trade, signal, so_far = trades.iloc[row], signals.iloc[row], signals.iloc[: row + 1]
            entered, is_held = signal["entry_time"].to_pydatetime(), held.iloc[row]
            if trade != self._log.last_trade:
                self._open(trade, so_far, marks, now if is_held else entered, entered, [])
            for contract in self._log.held():
                if not is_held:
                    self._log.add(trade, [self._exit(trade, signal)])
                elif contract.kind != "INDEX" and (close := marks.close_of(contract.expiry)) <= now:
                    self._open(trade, so_far, marks, now, close, [self._roll_out(trade, close)])
        return self._state.fills[-1].time in {*signals["entry_time"], *signals["exit_time"][~held]}

    def _open(
        self,
        trade: str,
        signals: pd.DataFrame,
        marks: Marks,
        now: datetime,
        due: datetime,
        rolled_out: list[Ticket],
    ) -> None:
        """The order for what the last of `signals` holds at `now`."""
        settings, index = self._config.verdict, self._config.index
        # Only these two limits depend on earlier trades.
        signals = (signals if settings.daily_loss or settings.margin else signals.tail(1)).copy()
        signals.loc[signals.index[-1], "exit_time"] = now
        signals.loc[signals.index[-1], "exit_reason"] = STILL_OPEN
        bars = None if settings.trade == "index" else self._open_bars()
        account = Account(settings, index, marks, self._rates, bars)
        opening, signal = account.opening(signals), signals.iloc[-1]
        if isinstance(opening, Refusal):
            what = f"The {signal['side']} of {stamp(signal['entry_time'])}"
            ending = "is not rolled" if rolled_out else "is not traded"
            self._log.add(trade, rolled_out, f"{what} {ending}. {opening.reason}")
            return
        contract = opening.contract or Contract(index, date.max, "INDEX")
        ticket = Ticket(
            id=f"{trade}-{len(self._log.tickets(trade)) + len(rolled_out) + 1}",
            trade=trade,
            due=due,
            purpose="roll in" if rolled_out else "entry",
            side=opening.side,
            contract=contract,
            lots=opening.units // opening.lot,
            units=opening.units,
            last_price=self._last_price(contract),
            stop=signal["stoploss"],
            target=signal["target"],
            levels_of="index",
        )
        self._log.add(trade, [*rolled_out, ticket])

    def _exit(self, trade: str, signal: "pd.Series[Any]") -> Ticket:
        """It names the level that was hit, which plans may have moved since the entry."""
        reason = signal["exit_reason"]
        hit = {"stoploss": {"stop": signal["stoploss"]}, "target": {"target": signal["target"]}}
        changes = {"purpose": "exit", "reason": reason, **hit.get(reason, {})}
        return self._roll_out(trade, signal["exit_time"].to_pydatetime()).model_copy(update=changes)

    def _roll_out(self, trade: str, due: datetime) -> Ticket:
        """It closes what was ordered, even if the run has been restarted with another size."""
        earlier, [contract] = self._log.tickets(trade), self._log.held()
        changes: dict[str, Any] = {
            "id": f"{trade}-{len(earlier) + 1}",
            "due": due,
            "purpose": "roll out",
            "side": "sell" if earlier[-1].side == "buy" else "buy",
            "contract": contract,
            "last_price": self._last_price(contract),
        }
        return earlier[-1].model_copy(update=changes | {"stop": None, "target": None})

    def _last_price(self, contract: Contract) -> float | None:
        """Of today's finished bars. No order waits for it."""
        state, now = self._state, self._recorder.now()
        if contract.kind == "INDEX":
            return state.opening.price if state.opening else state.last_bar[state.index].close
        try:
            bars = self._open_bars()
            bars.load({(contract, now.date())})
        except _NO_BARS:
            return None
        rows = bars.bars_of(contract)
        closes = rows["close"][rows["datetime"] <= np.datetime64(now - MINUTE)]
        return float(closes[-1]) if len(closes) else None
