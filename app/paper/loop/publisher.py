"""Keeps a forward run's verdict, report and data directory up to date."""

import time

from app.accounting import ContractSource
from app.backtest.outputs import write_mirrors
from app.errors import InputError
from app.fetch.feeds import MINUTE
from app.paper.feed.contracts import ContractIntake
from app.paper.journal.data_dir import DataCopies
from app.paper.journal.recorder import Recorder
from app.paper.journal.replay import LiveEngine
from app.paper.loop import wording
from app.paper.loop.run_so_far import RunSoFar
from app.paper.loop.timetable import Timetable
from app.reporting.live import LiveStatus
from app.results import Run
from app.verdict import Verdict, publish

REHEARSAL_PAUSE = 10.0  # seconds of real time between reports, at least


class Publisher:
    def __init__(
        self,
        engine: LiveEngine,
        recorder: Recorder,
        timetable: Timetable,
        contract_files: ContractSource,
        broker: ContractIntake | None,
        copies: DataCopies,
    ) -> None:
        self._engine, self._recorder, self._state = engine, recorder, recorder.state
        self._timetable, self._contract_files, self._broker = timetable, contract_files, broker
        self._config, self._copies = engine.setup.config, copies
        self._not_before = time.monotonic() + REHEARSAL_PAUSE
        self._run = RunSoFar(engine, contract_files)

    @property
    def awaits_a_fill(self) -> bool:
        """Whether an order has just gone out in a contract, and has no bar to be priced on yet."""
        state = self._state
        is_fresh = bool(state.orders) and state.latest - state.orders[-1].at < 1.5 * MINUTE
        return is_fresh and self._config.verdict.trade in ("future", "option")

    def refresh(self) -> None:
        """A rehearsal at full speed spends at most a tenth of its time on this."""
        began = time.monotonic()
        if self._state.start.mode == "forward" or began >= self._not_before:
            try:
                self._publish(ended=False)
            except InputError as error:
                self._recorder.trouble("The report", str(error))
            else:
                self._recorder.trouble("The report", None)
            self._not_before = began + max(REHEARSAL_PAUSE, 10 * (time.monotonic() - began))

    def finish(self) -> Verdict | None:
        """None if the run had no tick."""
        verdict = self._publish(ended=True)
        if self._state.ticks and verdict is None:
            troubles = "".join(f" {topic}: {text}" for topic, text in self._state.troubles.items())
            raise InputError(
                f"No {self._config.verdict.trade}'s bars were recorded, so there is no verdict."
                f"{troubles} Run the same command again to ask for them."
            )
        return verdict

    def _publish(self, ended: bool) -> Verdict | None:
        """None while there is nothing to price."""
        state, config = self._state, self._config
        if not state.ticks:
            self._copies.write(state)
            return None
        stored = self._run.at_the_last_tick(ended)
        run = self._run.up_to_the_latest_bar(stored)
        if self._broker:
            self._broker.look(run)
        self._copies.write(state)
        if self._broker and not self._broker.has_bars:  # as in the first minute
            return None
        for note in write_mirrors(stored) if config.excel else []:
            self._recorder.say(note)
        return publish(
            run,
            config.verdict,
            excel=config.excel,
            report=config.report,
            contracts=self._contract_files,
            live=self._status(run, ended),
        )

    def _status(self, run: Run, ended: bool) -> LiveStatus:
        state, now = self._state, self._recorder.now()
        notes = [f"{topic}: {text}" for topic, text in state.troubles.items()]
        if state.lateness and state.start.mode == "forward":
            notes.append(wording.lateness_line(self._timetable.feed.name, state.lateness))
        next_tick = self._timetable.next_tick(now)
        ended = ended or bool(next_tick and next_tick > self._engine.end)
        return LiveStatus(
            as_of=run.prices["timestamp"].iloc[-1].to_pydatetime(),
            next_tick=None if ended else next_tick,
            journal_hash=self._recorder.journal.hash,
            notes=tuple(notes),
            ended=ended,
        )
