"""Keeps a forward run's verdict, report and data directory up to date."""

import time
from dataclasses import replace

from app.accounting import ContractSource
from app.errors import InputError
from app.models import Position
from app.paper.feed.contracts import ContractIntake
from app.paper.journal.data_dir import DataCopies
from app.paper.journal.recorder import Recorder
from app.paper.loop import wording
from app.paper.loop.timetable import Timetable
from app.results import load_run
from app.run.outputs import write_mirrors, write_record
from app.run.setup import RunSetup
from app.verdict import Verdict, publish
from app.verdict.live import LiveStatus

REHEARSAL_PAUSE = 10.0  # seconds of real time between reports, at least


class Publisher:
    def __init__(
        self,
        setup: RunSetup,
        recorder: Recorder,
        timetable: Timetable,
        contract_files: ContractSource,
        broker: ContractIntake | None,
    ) -> None:
        self._setup, self._recorder, self._state = setup, recorder, recorder.state
        self._timetable, self._contract_files, self._broker = timetable, contract_files, broker
        config = setup.config
        calendar = config.calendar or config.paths.data_dir / "calendar.toml"
        self._copies = DataCopies(recorder.journal.directory, calendar)
        self._not_before = time.monotonic() + REHEARSAL_PAUSE

    def refresh(self, position: Position | None) -> None:
        """A rehearsal at full speed spends at most a tenth of its time on this."""
        began = time.monotonic()
        if self._state.start.mode == "forward" or began >= self._not_before:
            try:
                self.publish(position)
            except InputError as error:
                self._recorder.trouble("The report", str(error))
            else:
                self._recorder.trouble("The report", None)
            self._not_before = began + max(REHEARSAL_PAUSE, 10 * (time.monotonic() - began))

    def publish(self, position: Position | None) -> Verdict | None:
        """None while there is nothing to price."""
        state, config = self._state, self._setup.config
        if not state.ticks:
            self._copies.write(state)
            return None
        if state.start.mode == "forward":  # a rehearsal's record covers its whole period
            data = state.data()
            setup = replace(self._setup, data=data, market=data.market(), ticks=state.ticks)
            write_record(setup, setup.info)
        run = load_run(config.paths.out_dir)
        if self._broker:
            self._broker.look(run)
        self._copies.write(state)
        if self._broker and not self._broker.has_bars:  # as in the first minute
            return None
        for note in write_mirrors(run) if config.excel else []:
            self._recorder.say(note)
        return publish(
            run,
            config.verdict,
            excel=config.excel,
            report=config.report,
            contracts=self._contract_files,
            live=self._status(position),
        )

    def _status(self, position: Position | None) -> LiveStatus:
        state, now = self._state, self._recorder.now()
        notes = [f"{topic}: {text}" for topic, text in state.troubles.items()]
        if state.lateness and state.start.mode == "forward":
            notes.append(wording.lateness_line(self._timetable.feed.name, state.lateness))
        last = state.last_bar.get(state.index)
        return LiveStatus(
            as_of=now,
            next_tick=self._timetable.next_tick(now),
            position=position,
            last_price=last.close if last else None,
            journal_hash=self._recorder.journal.hash,
            notes=tuple(notes),
        )
