"""The order rule: market orders that follow the signals, in the index, a future or an option.

docs/reference/costs.md states the rule. A backtest's verdict and a forward run both use this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from app.accounting import fills
from app.accounting.fills import Tape, TradedPrice
from app.accounting.holds import MISSING_DAY, ROLL, Hold, Intent, Schedule, intents_of
from app.accounting.ledger import Line
from app.accounting.signals import STILL_OPEN, Thinking
from app.accounting.sizing import NotTraded, Sizer
from app.dataio.contracts.store import BarStore, days_of
from app.market.clock import stamp
from app.models.instruments import Contract
from app.models.orders import LAST_HALF_HOUR, MAX_WAIT, MINUTE, payoff

_LEFT_EARLY = "It left at the last price before a trading day that has no bars."
_SETTLED = (
    "It found no trade at its expiry, and was settled in cash at an estimate of the index's "
    "official close: the mean of its last half hour."
)


@dataclass(frozen=True)
class Router:
    schedule: Schedule
    store: BarStore | None  # None for the index
    sizer: Sizer
    thinking: Thinking

    def lines(self, signals: pd.DataFrame) -> list[Line]:
        """The ledger's rows for these signals, which are in order of time."""
        if self.store:
            self.store.load(self.schedule.days_held(signals, self.thinking))
        return [line for signal in intents_of(signals) for line in self._trade(signal)]

    def _trade(self, signal: Intent) -> Iterator[Line]:
        for rolls, hold in enumerate(self.schedule.holds(signal, self.thinking)):
            sent = self.thinking.order_time(hold.start)
            try:
                order = self._opening_order(signal, hold, sent, rolls)
                yield order
                bought = self._fill(order)
                if bought is None or bought.late:
                    yield order._replace(event="cancelled", time=(sent := sent + MAX_WAIT))
                    raise NotTraded("no price" if self.store else "no bars", _did_not_fill(order))
            except NotTraded as why:
                note = f"It ended at expiry, and was not rolled. {why}" if rolls else str(why)
                line = Line("declined", sent, signal.trade_id, plan_time=signal.plan_time)
                yield line._replace(reason=why.cause, note=note, stale=why.cause == "no price")
                return
            yield (opened := order._replace(event="fill", time=bought.time, price=bought.price))
            yield from self._until_closed(signal, hold, opened, bought, rolls)

    def _opening_order(self, signal: Intent, hold: Hold, sent: datetime, rolls: int) -> Line:
        """Choose and size the order that opens a hold. Raises NotTraded if none goes out."""
        # The end must be known by then. An answer that is still being thought cancels nothing.
        ends_by_signal = hold.reason not in (STILL_OPEN, ROLL, MISSING_DAY)
        if ends_by_signal and self.thinking.order_time(hold.end) <= sent:
            why = f"The signal was over before its order could go out, at {sent:%H:%M}."
            raise NotTraded("too short", why)
        if (contract := hold.contract) is None:
            why = f"By {stamp(hold.start)} the files had shown no expiry that was late enough."
            raise NotTraded("no price", why)
        tape = self._tape(contract)
        order = Line(
            "order",
            sent,
            signal.trade_id,
            order_id=f"{signal.trade_id}-{2 * rolls + 1}",
            plan_time=None if rolls else signal.plan_time,
            contract=contract,
            purpose="roll in" if rolls else "entry",
            price=fills.quote(tape, sent),
            reason=ROLL if rolls else "plan",
            stop=signal.first_stop,
            target=signal.first_target,
        )
        lot = self._lot(contract, hold.start)
        to_stop = round(abs(signal.entry_price - (signal.first_stop or signal.entry_price)), 6)
        lots = self.sizer.lots(order, lot, to_stop)
        sells = signal.side == "short" and not contract.strike  # options are only bought
        return order._replace(lots=lots, units=lots * lot * (-1 if sells else 1))

    def _until_closed(
        self, signal: Intent, hold: Hold, opened: Line, bought: TradedPrice, rolls: int
    ) -> Iterator[Line]:
        """Value the position at each day's end, and close it. What stays open is valued instead."""
        if hold.reason == STILL_OPEN:
            yield from self._marks(opened, bought, hold.end)
            yield self._last_mark(opened, bought, hold.end)
            return
        sent, tape = self.thinking.order_time(hold.end), self._tape(opened.contract)
        order = opened._replace(
            event="order",
            time=sent,
            order_id=f"{signal.trade_id}-{2 * rolls + 2}",
            plan_time=signal.exit_plan_time if hold.reason == signal.exit_reason else None,
            purpose="roll out" if hold.reason == ROLL else "exit",
            units=-opened.units,
            price=fills.quote(tape, sent) or fills.last_trade(tape, bought, sent).price,
            reason=hold.reason,
            stop=signal.stoploss,
            target=signal.target,
        )
        sold = self._fill(order, waits=True)
        yield from self._marks(opened, bought, sold.time if sold else hold.end)
        yield order
        note = _LEFT_EARLY if hold.reason == MISSING_DAY else ""
        if sold is None and hold.reason == ROLL and (sold := self._settlement(order, hold.end)):
            order, note = order._replace(reason="settlement"), _SETTLED
        self.sizer.count(opened, order, sold)
        if sold is None:
            mark = self._last_mark(opened, bought, hold.end)
            note = f"No trade came after {stamp(hold.end)}, so no exit was filled. {mark.note}"
            yield mark._replace(note=note.strip(), stale=self.store is not None)
            return
        if sold.late:
            note = f"The exit waited until {stamp(sold.time)} for a trade."
        yield order._replace(
            event="fill",
            time=sold.time,
            price=sold.price,
            note=note,
            stale=sold.late and self.store is not None,
        )

    def _fill(self, order: Line, waits: bool = False) -> TradedPrice | None:
        """An exit `waits` for as long as it must, so it may need the bars of later days."""
        contract, day, marks = order.contract, order.time.date(), self.schedule.marks
        assert contract
        close = marks.close_of(day)
        if not self.store:  # however early its bars end, as next comes tomorrow's opening value
            close = self.schedule.bars_end.get(day, close)
        found = fills.fill(self._tape(contract), order.time, abs(order.units), close)
        if self.store and waits and (found is None or found.time.date() > day):
            self.store.load(days_of(contract, day, min(contract.expiry, marks.days[-1].item())))
            found = fills.fill(self._tape(contract), order.time, abs(order.units), close)
        return found

    def _settlement(self, order: Line, close: datetime) -> TradedPrice | None:
        """What a contract pays that found no trade at its expiry. None without the index's bars."""
        tape = self.schedule.index_tape
        first, end = (fills.count_before(tape, time) for time in (close - LAST_HALF_HOUR, close))
        if not order.contract or first == end:
            return None
        return TradedPrice(close, payoff(order.contract, float(tape["close"][first:end].mean())), 0)

    def _marks(self, opened: Line, bought: TradedPrice, until: datetime) -> Iterator[Line]:
        """The position's value at the end of each day before that of `until`."""
        if until.date() <= opened.time.date():
            return
        marks, days = self.schedule.marks, np.array([opened.time, until], "datetime64[D]")
        for time in marks.last_time[slice(*np.searchsorted(marks.days, days))].tolist():
            mark, last = self._mark(opened, bought, time)
            if last.time.date() < time.date():
                note = (
                    f"It did not trade on {time.date()}, so that day's P&L rests on an older price."
                )
                mark = mark._replace(note=note)
            yield mark

    def _last_mark(self, opened: Line, bought: TradedPrice, time: datetime) -> Line:
        """The position's value where the run ends. At a morning tick, that is a minute later."""
        opens = self.schedule.marks.first_time[-1].item()
        mark, last = self._mark(opened, bought, time + MINUTE if time == opens else time)
        note = f"It is valued at its last traded price, of {stamp(last.time)}."
        return mark._replace(note=note, stale=self.store is not None) if last.late else mark

    def _mark(self, opened: Line, bought: TradedPrice, time: datetime) -> tuple[Line, TradedPrice]:
        last = fills.last_trade(self._tape(opened.contract), bought, time)
        mark = Line("mark", max(time, opened.time), opened.trade_id, contract=opened.contract)
        return mark._replace(lots=opened.lots, units=opened.units, price=last.price), last

    def _lot(self, contract: Contract, due: datetime) -> int:
        """A contract's own file knows its lot better than the table does."""
        if not self.store:
            return self.schedule.index_lots[due.date()]
        tape = self._tape(contract)
        row = max(fills.count_before(tape, due) - 1, 0)
        return int(tape["lot"][row : row + 1].sum()) or self.schedule.rates.contract_lot(contract)

    def _tape(self, contract: Contract | None) -> Tape:
        return self.store.bars_of(contract) if self.store and contract else self.schedule.index_tape


def _did_not_fill(order: Line) -> str:
    name = order.contract and order.contract.name
    return (
        f"{name} did not trade {abs(order.units):,} units within 5 minutes of {stamp(order.time)}."
    )
