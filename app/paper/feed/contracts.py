"""From a broker, the bars of the futures or options that pricing the run needs, and no others."""

from datetime import date, datetime, time
from typing import Any

import pandas as pd

from app.accounting import Marks, contracts_needed
from app.dataio.sources.feeds import MINUTE, ServiceFeed
from app.dataio.sources.source import PRICES, Listing, Unavailable
from app.errors import ServerError
from app.models.instruments import Contract
from app.paper.journal.entries import NewExpiries, NewRows
from app.paper.journal.recorder import Recorder
from app.results import Run
from app.settings.verdict import VerdictSettings
from app.verdict.study import Signals


class ContractIntake:
    def __init__(self, feed: ServiceFeed, settings: VerdictSettings, recorder: Recorder) -> None:
        self._feed, self._settings = feed, settings
        self._recorder, self._state = recorder, recorder.state
        self._folder = f"{settings.trade}s_1m/"  # each day's bars are one input within it
        self._listings: dict[Contract, Listing] = {}
        self._listed_on: date | None = None
        self._finished: set[tuple[Contract, date]] = set()

    @property
    def has_bars(self) -> bool:
        return any(name.startswith(self._folder) for name in self._state.tables)

    def look(self, run: Run | None = None) -> None:
        """Note the broker's expiries. Given the run so far, also record the bars that it needs."""
        topic = f"{self._feed.name} ({self._settings.trade}s)"
        try:
            self._list()
            for contract, day in sorted(self._needed(run) - self._finished) if run else []:
                if contract in self._listings and self._feed.hours(day):
                    self._record_day(contract, day)
        except (Unavailable, ServerError) as failure:
            self._recorder.trouble(
                topic, f"no contract bars ({failure}). They are asked for later."
            )
        else:
            self._recorder.trouble(topic, None)

    def _list(self) -> None:
        now, state, trade = self._recorder.now(), self._state, self._settings.trade
        if self._listed_on == now.date():
            return
        self._listings = {
            Contract(
                state.index, row.expiry, row.kind, 0.0 if row.kind == "FUT" else row.strike
            ): row
            for row in self._feed.source.listings(state.index)
            if (row.kind == "FUT") == (trade == "future")
        }
        self._listed_on = now.date()
        earlier = state.expiries[trade]
        since = datetime.combine(now if earlier else state.start.at, time.min)
        if new := sorted({contract.expiry for contract in self._listings} - earlier.keys()):
            self._recorder.record(
                NewExpiries(at=now, of=trade, known_from=dict.fromkeys(new, since))
            )

    def _needed(self, run: Run) -> set[tuple[Contract, date]]:
        signals, expiries = Signals.of(run), self._state.expiries[self._settings.trade]
        priced = [signals.own, signals.replayed, signals.mirrored, signals.rules]
        marks = Marks.of(run.trade_log)
        return contracts_needed(self._settings, self._state.index, marks, priced, expiries)

    def _record_day(self, contract: Contract, day: date) -> None:
        name, now = f"{self._folder}{day}", self._recorder.now()
        listing, close = self._listings[contract], self._feed.calendar.hours_of_bars(day).close
        names: dict[str, Any] = {
            "expiry": str(contract.expiry),
            "type": contract.kind,
            "strike": contract.strike,
        }
        last = datetime.min
        if table := self._state.tables.get(name):
            own = (table.frame[list(names)] == pd.Series(names)).all(axis=1)
            last = max(table.frame["datetime"][own], default=last)
        if last < close - MINUTE:
            bars = self._feed.contract_bars(listing, day, now)
            rows = [
                {"symbol": contract.index, **names, "lot": listing.lot}
                | {"datetime": bar["datetime"].isoformat()}
                | {column: bar[column] for column in (*PRICES, "volume")}
                for bar in bars.to_dict("records")
                if last < bar["datetime"] < close
            ]
            if rows:
                entry = NewRows(at=now, source=self._feed.name, input=name, keys=[], rows=rows)
                self._recorder.record(entry)
        if day < now.date():
            self._finished.add((contract, day))
