"""From a broker, the bars of the futures or options that pricing the run needs, and no others."""

from datetime import date, datetime, time, timedelta
from typing import Any

import pandas as pd

from app.accounting import ContractSource, Marks, contracts_needed
from app.dataio.contracts import BarStore, ContractDay
from app.dataio.contracts.store import Fetched
from app.errors import ServerError
from app.fetch.feeds import MINUTE, ServiceFeed
from app.fetch.source import PRICES, Listing, Unavailable
from app.findings.priced_run import SignalSets
from app.market.clock import stamp
from app.models.instruments import Contract
from app.paper.journal.data_dir import DataCopies
from app.paper.journal.entries import NewExpiries, NewRows
from app.paper.journal.recorder import Recorder
from app.results import Run
from app.settings.verdict import VerdictSettings
from app.wording import count

FURTHEST_MOVE = timedelta(days=6)  # of an expiry. A week on, it would be the next one


class ContractIntake:
    def __init__(
        self,
        feed: ServiceFeed,
        settings: VerdictSettings,
        recorder: Recorder,
        copies: DataCopies,
        recorded: ContractSource,
    ) -> None:
        self._feed, self._settings = feed, settings
        self._copies, self._recorded = copies, recorded
        self._recorder, self._state = recorder, recorder.state
        self._folder = f"{settings.trade}s_1m/"  # each day's bars are one input within it
        self._listings: dict[Contract, Listing] = {}
        self._listed_on: date | None = None
        self._finished: set[ContractDay] = set()

    @property
    def has_bars(self) -> bool:
        return any(name.startswith(self._folder) for name in self._state.tables)

    def look(self, run: Run | None = None) -> None:
        """Note the broker's expiries. Given the run so far, also record the bars that it needs."""
        topic = f"{self._feed.name} ({self._settings.trade}s)"
        try:
            self._list()
            if run:
                self._name_the_unlisted(self._record(self._needed(run)))
        except (Unavailable, ServerError) as failure:
            self._recorder.trouble(
                topic, f"no contract bars ({failure}). They are asked for later."
            )
        else:
            self._recorder.trouble(topic, None)

    def bars(self) -> BarStore:
        """The bars as the verdict will read them. Those that are asked for are recorded first."""
        index, trade = self._state.index, self._settings.trade

        def fetch(days: set[ContractDay]) -> Fetched:
            self._record(days)
            self._copies.write(self._state)
            files = self._recorded.chain(index, trade)
            return files.fetch(days) if files else Fetched(pd.DataFrame(), [])

        self._list()
        return BarStore(index, self._state.expiries[trade], fetch)

    def _record(self, days: set[ContractDay]) -> set[Contract]:
        """Journal the bars of these contracts on these days. Returns those that are not listed."""
        self._list()
        unlisted, today = set(), self._recorder.now().date()
        for contract, day in sorted(days - self._finished):
            if not self._feed.hours(day):
                continue
            if contract in self._listings:
                self._record_day(contract, day)
            elif day == today or not self._last_recorded(contract, day):
                unlisted.add(contract)
                continue
            if day < today:
                self._finished.add((contract, day))
        return unlisted

    def _list(self) -> None:
        now, state, trade = self._recorder.now(), self._state, self._settings.trade
        if self._listed_on == now.date():
            return
        self._listings = {
            Contract(
                state.index, row.expiry, row.kind, row.strike if trade == "option" else 0.0
            ): row
            for row in self._feed.source.listings(state.index)
            if (row.kind == "FUT") == (trade == "future")
        }
        if not self._listings:
            raise Unavailable(f"it lists no {state.index} {trade}s")
        self._listed_on = now.date()
        self._note_expiries({contract.expiry for contract in self._listings})

    def _note_expiries(self, listed: set[date]) -> None:
        """NSE may move a live contract's expiry, as when it declares a holiday."""
        recorder, now, trade = self._recorder, self._recorder.now(), self._settings.trade
        earlier = self._state.expiries[trade]
        new, moved = listed - earlier.keys(), {}
        for gone in sorted(day for day in earlier.keys() - listed if day >= now.date()):
            if near := [(abs(day - gone), day) for day in new if abs(day - gone) <= FURTHEST_MOVE]:
                moved[gone] = min(near)[1]
                new.remove(moved[gone])
        if new or moved:
            since = datetime.combine(now if earlier else self._state.start.at, time.min)
            known_from = dict.fromkeys(sorted(new), since)
            recorder.record(NewExpiries(at=now, of=trade, known_from=known_from, moved=moved))
        for was, day in moved.items():
            recorder.announce(
                f"{stamp(now)} The {trade}s that were to expire on {was} now expire on {day}. "
                "The run follows them, under the new date."
            )

    def _name_the_unlisted(self, unlisted: set[Contract]) -> None:
        text = None
        if unlisted:
            self._listed_on = None  # the list may grow during the day
            others = f" and {count(len(unlisted) - 1, 'other')}" if len(unlisted) > 1 else ""
            text = (
                f"{self._feed.name} does not list {min(unlisted).name}{others}, which the run "
                "needs. Trades in them cannot be priced. Check the broker's list of contracts."
            )
        self._recorder.trouble("Contracts", text)

    def _needed(self, run: Run) -> set[ContractDay]:
        signals, expiries = SignalSets.of(run), self._state.expiries[self._settings.trade]
        priced = [signals.own, signals.replayed, signals.mirrored, signals.rules]
        marks = Marks.of(run.prices)
        return contracts_needed(self._settings, self._state.index, marks, priced, expiries)

    def _last_recorded(self, contract: Contract, day: date) -> datetime | None:
        if table := self._state.tables.get(f"{self._folder}{day}"):
            names = _columns(contract)
            own = (table.frame[list(names)] == pd.Series(names)).all(axis=1)
            return max(table.frame["datetime"][own], default=None)
        return None

    def _record_day(self, contract: Contract, day: date) -> None:
        now, listing = self._recorder.now(), self._listings[contract]
        close = self._feed.calendar.for_contracts().hours_of_bars(day).close
        last = self._last_recorded(contract, day) or datetime.min
        if last + 2 * MINUTE > min(now, close):  # no later bar has finished
            return
        rows = [
            {"symbol": contract.index, **_columns(contract), "lot": listing.lot}
            | {"datetime": bar["datetime"].isoformat()}
            | {column: bar[column] for column in (*PRICES, "volume")}
            for bar in self._feed.contract_bars(listing, day, now).to_dict("records")
            if last < bar["datetime"] < close
        ]
        if rows:
            name, source = f"{self._folder}{day}", self._feed.name
            self._recorder.record(NewRows(at=now, source=source, input=name, keys=[], rows=rows))


def _columns(contract: Contract) -> dict[str, Any]:
    return {"expiry": str(contract.expiry), "type": contract.kind, "strike": contract.strike}
