"""The orders that are due, worked out from the journal alone: for a live run and for `verify`.

They are the lines of the ledger that the verdict prices. A ledger can change afterwards, as when
bars come late or a restart changes the size, so each exit is fitted to what the user was told.
"""

import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from functools import lru_cache
from itertools import count, groupby
from pathlib import Path
from typing import Literal

import pandas as pd

from app.accounting import STILL_OPEN, Account, Marks, Rates, load_rates, signals_of
from app.accounting.holds import ROLL, Intent, intents_of
from app.accounting.ledger import Line, ledger_of_baskets
from app.checkpoint import basket_log, logs, signal_log
from app.dataio.contracts.store import ContractDay
from app.fetch.source import DAY
from app.market.clock import stamp
from app.models import Basket, Event, OpenLeg, Order, Step
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, MINUTE
from app.paper.journal.entries import NewOrders
from app.paper.journal.state import Told
from app.paper.replay import LiveEngine
from app.paper.tickets import Draft


class DueOrders(ABC):
    _levels_of: Literal["index", "contract"]

    def __init__(self, engine: LiveEngine) -> None:
        self._engine, self._state = engine, engine.state
        self.next_time: datetime | None = None  # of an order that is known, and not yet due

    @staticmethod
    def of(engine: LiveEngine) -> "DueOrders":
        return (BasketOrders if engine.state.baskets else PlanOrders)(engine)

    @abstractmethod
    def first(self, now: datetime) -> NewOrders | None:
        """The first orders that are due by `now` and are not in the journal yet."""

    def bars_needed(self) -> set[ContractDay] | None:
        """The contracts' bars to journal before `first` is asked. None if it will need none."""
        return None

    @abstractmethod
    def _is_news(self, declined: Line, told: Told) -> bool:
        """Say whether the user should hear of this declined entry."""

    def _first_among(self, lines: Sequence[Line], now: datetime) -> NewOrders | None:
        due = (line for line in lines if line.time <= now)
        for (trade, moment), group in groupby(due, lambda line: (line.trade_id, line.time)):
            draft, note, cause = Draft(self._told(trade), moment, self._levels_of), None, None
            for line in group:
                if line.event != "declined":
                    draft.follow(line)
                elif self._is_news(line, draft.told):
                    note, cause = line.note, line.reason
                    break
            if draft.tickets or note:
                return NewOrders(
                    at=now, trade=trade, orders=draft.tickets, declined=note, cause=cause
                )
        return None

    def _told(self, trade: str) -> Told:
        return self._state.told.get(trade) or Told(trade)


class PlanOrders(DueOrders):
    """The orders that the order rule makes of the signals, with the journal's sizes and bars."""

    _levels_of = "index"

    def __init__(self, engine: LiveEngine) -> None:
        super().__init__(engine)
        self._quiet_at: object = None  # how things stood when no order was due or awaited

    def bars_needed(self) -> set[ContractDay] | None:
        terms = self._state.terms
        if not (
            terms and terms.trading.trade != "index" and (found := self._account_and_signals())
        ):
            return None
        account, signals, _ = found
        return account.schedule.days_held(signals, self._engine.thinking)

    def first(self, now: datetime) -> NewOrders | None:
        if (found := self._account_and_signals()) is None:
            return None
        account, signals, standing = found
        ledger = account.orders_for(signals, self._engine.thinking)
        lines: list[Line] = []
        for signal in intents_of(signals):
            if self._is_followed(signal):
                own = [line for line in ledger if line.trade_id == signal.trade_id]
                lines += self._lines_of(signal, own, account, now)
        lines.sort(key=lambda line: (line.time, line.trade_id))
        self.next_time = next((line.time for line in lines if line.time > now), None)
        orders = self._first_among(lines, now)
        if not (orders or self.next_time or self._awaits_bars(ledger)):
            self._quiet_at = standing
        return orders

    def _lines_of(
        self, signal: Intent, ledger: list[Line], account: Account, now: datetime
    ) -> Iterator[Line]:
        """Yield one trade's lines, except those that late bars may have caused, then its exit."""
        told, is_forward = self._told(signal.trade_id), self._state.is_forward
        exits = (one for one in told.tickets.values() if one.purpose == "exit")
        is_done, may_be_cancelled = told.declined or any(one.reason != ROLL for one in exits), False
        for line in ledger:
            if line.event == "order" and line.purpose in ("entry", "roll in"):
                if not is_done:  # or a restart with other settings would open it after all
                    yield line
            elif line.event == "order":
                for contract, units in told.held.items():
                    price = line.price if contract == line.contract else None
                    yield line._replace(contract=contract, units=-units, price=price)
            elif line.event == "cancelled" and (not is_forward or self._has_traded_since(line)):
                may_be_cancelled = line.time > now
                yield line
            elif line.event == "declined":
                waits_for_a_price = is_forward and line.reason == "no price"
                note = f"For the {signal.side} of {stamp(signal.entry_time)}: {line.note}"
                if not waits_for_a_price:
                    yield line._replace(note=note)
                elif not told.held:
                    yield line._replace(note=note, time=line.time + MAX_WAIT)
        if not may_be_cancelled:
            yield from self._sure_exits(signal, told, account)

    def _sure_exits(self, signal: Intent, told: Told, account: Account) -> Iterator[Line]:
        """Close what the user holds when the signal or the contract ends, whatever the ledger says.

        The ledger has no exit where it found no fill, or where a restart's limits decline it.
        """
        thinking = self._engine.thinking
        _, _, end, reason = account.schedule.holds(signal, thinking)[-1]
        number = sum(ticket.action == "place" for ticket in told.tickets.values()) + 1
        for contract, units in told.held.items():
            if (
                contract.expiry <= end.date()
                and (close := account.marks.close_of(contract.expiry)) < end
            ):
                end, reason = close, ROLL
            if reason != STILL_OPEN:
                name = f"{signal.trade_id}-{number}"
                line = Line(
                    "order", thinking.order_time(end), signal.trade_id, name, None, contract
                )
                line = line._replace(stop=signal.stoploss, target=signal.target)
                yield line._replace(purpose="exit", units=-units, reason=reason)

    def _has_traded_since(self, cancelled: Line) -> bool:
        """Look for a later bar, which shows that the missing ones are not merely late."""
        assert cancelled.contract
        day = cancelled.time.date()
        return self._state.contracts.last_time(cancelled.contract, day) >= cancelled.time

    def _is_news(self, declined: Line, told: Told) -> bool:
        last = next(reversed(told.tickets.values()), None)
        return not (told.declined or told.held or (last and last.purpose == "exit"))

    def _is_followed(self, signal: Intent) -> bool:
        """Leave out a trade that is done with, or that ended under an earlier release."""
        state = self._state
        if signal.trade_id in state.open_trades:
            return True
        is_over = signal.exit_reason != STILL_OPEN and signal.exit_time < state.old_until
        return signal.trade_id >= state.last_trade and not is_over

    def _awaits_bars(self, ledger: list[Line]) -> bool:
        """Say whether an announced order still waits for the bars that show if it filled."""
        state, until = self._state, self._engine.played_until()
        return any(
            line.event == "cancelled" or (line.event == "fill" and line.time >= until)
            for line in ledger
            if line.trade_id in state.open_trades
        )

    def _account_and_signals(self) -> tuple[Account, pd.DataFrame, object] | None:
        """Return the account, the signals, and a value that changes whenever the ledger may.

        Return None if there is no signal, or if nothing has changed since no order was due.
        """
        engine, state, terms = self._engine, self._state, self._state.terms
        if not (terms and state.ticks):
            return None
        book = engine.book
        step = engine.since_last_tick() if book.position or book.plan or book.pending else None
        newer = signal_log.rows_of(step) if step else []
        if not (last := (newer or next(reversed(engine.signals.values()), []))[-1:]):
            return None
        until = engine.played_until()
        held_until = self._held_until(until)
        standing = (
            (terms, len(state.orders), last[0]["trade_id"], last[0]["event"] == "exit"),
            (held_until.date(), state.ticks[-1].phase == "closing", len(state.contracts.moved)),
        )
        if standing == self._quiet_at:
            return None

        settings = terms.trading
        # Only these two limits make an order depend on earlier trades.
        needs_all = settings.daily_loss or settings.margin
        first = "" if needs_all else min([state.last_trade, *state.open_trades])
        rows = [row for trade, own in engine.signals.items() if trade >= first for row in own]
        rows += [row for row in newer if row["trade_id"] >= first]
        if not rows:
            return None
        ticks = engine.day_ends
        signals = signals_of(logs.table_of(signal_log.NAME, rows, "").to_pandas(), Marks.of(ticks))
        signals.loc[signals["exit_reason"] == STILL_OPEN, "exit_time"] = held_until

        bars = state.bars(state.index, datetime.combine(rows[0]["event_time"], time.min))
        index, trade = state.index, settings.trade
        stores = {} if trade == "index" else {str(trade): state.contracts.store(index, trade)}
        played = bars[: bars.count_before(until)].to_frame()
        account = Account(settings, index, rates_in(terms.rates), ticks, played, stores)
        return replace(account, missing_days=terms.missing_days), signals, standing

    def _held_until(self, until: datetime) -> datetime:
        """Find how long an open signal is sure to last. Nothing ends it on a day with no bars."""
        state, today = self._state, until.date()
        assert state.terms
        missing = next((day for day in state.terms.missing_days if day > today), None)
        if missing and until >= state.calendar.hours_of_bars(today).close:
            is_next = not state.calendar.open_days(today + DAY, missing - DAY)
            return datetime.combine(missing + DAY, time.min) if is_next else until
        return until


class BasketOrders(DueOrders):
    """The basket desk's own orders, and a resting stop and target for each leg."""

    _levels_of = "contract"

    def __init__(self, engine: LiveEngine) -> None:
        super().__init__(engine)
        self._followed: set[object] = set()  # recent events that call for nothing more

    def first(self, now: datetime) -> NewOrders | None:
        engine, state = self._engine, self._state
        if not (state.terms and (last := engine.last_step)):
            return None
        step = engine.as_this_minute_begins()
        basket = step.book.basket
        waiting = list(self._placeable(basket.orders, step.time)) if basket else []
        events = [one for one in (*last.events, *step.events) if not self._is_after_hours(one)]
        events += [order for order in waiting if order not in events]
        new = step._replace(events=tuple(one for one in events if one not in self._followed))
        if orders := self._first_among(self._lines_of(new), now):
            return orders
        self._followed = {one for one in events if one.time <= now}
        if step.time > now:
            return None
        basket = basket and replace(basket, orders=tuple(waiting))
        surplus = list(self._surplus(basket, step.time))
        return self._first_among(surplus, now) or self._levels(basket, step.time, now)

    def _is_after_hours(self, event: Event) -> bool:
        """Whether it is an order that the day's last bar caused, which nobody can place today."""
        if not isinstance(event, Order):
            return False
        return event.time >= self._engine.recent_market().contract_hours(event.time.date()).close

    def _placeable(self, orders: Sequence[Order], now: datetime) -> Iterator[Order]:
        """Hold back each such order until the next day, and then make it due at the open."""
        for order in orders:
            if not self._is_after_hours(order):
                yield order
            elif now.date() > order.time.date():
                yield replace(order, time=self._state.calendar.hours_of_bars(now.date()).open)

    def _lines_of(self, step: Step) -> list[Line]:
        if not step.events:
            return []
        rows = basket_log.rows_of(step)
        for event, row in zip(step.events, rows, strict=True):
            if isinstance(event, Order):
                row |= self._size_and_levels(event)
        log = logs.table_of(basket_log.NAME, rows, "").to_pandas()
        ledger = ledger_of_baskets(log, self._state.index)
        lines = []
        for values in ledger.astype(object).where(ledger.notna(), None).to_numpy().tolist():
            line = Line(*values)._replace(time=values[1].to_pydatetime())
            if line.event == "declined":
                line = line._replace(trade_id="", note=f"At {stamp(line.time)}: {line.note}")
            elif line.event == "fill" and line.reason in ("stoploss", "target"):
                line = line._replace(time=line.time + MINUTE)  # when its bar has shown it
            lines.append(line)
        return lines

    def _size_and_levels(self, order: Order) -> logs.Row:
        """An order's units, and the levels that its leg gets if it fills at the last price."""
        market, contract, now = self._engine.recent_market(), order.contract, order.time
        last = market.last_bar(contract, now)
        lot = market.lot_size(contract, now.date(), last)
        if not (order.opens and last):
            return {"units": order.lots * lot}
        price = last.close
        leg = OpenLeg(contract, order.opens, lot, now, price, price, price, now)
        return {"units": order.lots * lot, "price": price, "stop": leg.stop, "target": leg.target}

    def _surplus(self, basket: Basket | None, now: datetime) -> Iterator[Line]:
        """Close what the user was told to hold and the run does not, as after a corrected fill."""
        for trade in sorted(self._state.open_trades):
            told, lots = self._told(trade), Counter[Contract]()
            if basket and basket.id == trade:
                lots.update({one.contract: one.leg.sign * one.leg.lots for one in basket.legs})
                for order in (order for order in basket.orders if order.time <= now):
                    lots[order.contract] += order.lots * (1 if order.side == "buy" else -1)
            names = (f"{trade}-close-{number}" for number in count(1))
            for contract, units in told.held.items():
                name = next(name for name in names if name not in told.tickets)
                line = Line("order", now, trade, name, None, contract, "exit", reason="not_held")
                yield line._replace(units=lots[contract] * told.lot[contract] - units)

    def _levels(self, basket: Basket | None, due: datetime, now: datetime) -> NewOrders | None:
        """Update the stops and targets, if the market is open and the run has caught up."""
        state = self._state
        is_open = due < state.calendar.hours_of_bars(due.date()).close
        if not (basket and is_open and due >= min(state.reached(), state.end)):
            return None
        draft = Draft(self._told(basket.id), due, self._levels_of)
        growing = {order.contract for order in basket.orders if order.opens}
        draft.rest(leg for leg in basket.legs if leg.contract not in growing)
        return NewOrders(at=now, trade=basket.id, orders=draft.tickets) if draft.tickets else None

    def _is_news(self, declined: Line, told: Told) -> bool:
        return declined.note not in told.declined and declined.time > self._state.old_until


@lru_cache(maxsize=1)
def rates_in(text: str) -> Rates:
    """The rates that the text of a --rates file gives."""
    if not text:
        return load_rates()
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "rates.toml")).write_text(text, "utf-8")
        return load_rates(path)
