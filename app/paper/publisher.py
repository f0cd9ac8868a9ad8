"""Keep a forward run's verdict, report and data directory up to date."""

import time
from dataclasses import replace
from datetime import timedelta

import pandas as pd

from app.accounting import ContractSource, Marks
from app.accounting.baskets import chain_for
from app.backtest.baselines import Baseline, with_habit
from app.backtest.outputs import write_mirrors
from app.backtest.setup import RunSetup
from app.checkpoint import basket_log, logs, signal_log
from app.errors import InputError
from app.findings.priced_run import SignalSets, account_of, thinking_of
from app.models import Step
from app.models.orders import MINUTE
from app.paper import wording
from app.paper.feed.bars import ServiceFeed
from app.paper.feed.contracts import ContractIntake, PlansFromBroker
from app.paper.feed.inputs import Inputs
from app.paper.journal.copies import DataCopies
from app.paper.recorder import Recorder
from app.paper.replay import LiveEngine
from app.paper.starting import info_of
from app.paper.timetable import Timetable
from app.reporting.live import LiveStatus
from app.results import Run, RunInfo, bars_file, load_run, save_record
from app.verdict import Verdict, publish

REHEARSAL_PAUSE = 10.0  # seconds of real time between reports, at least


class RunSoFar:
    """The run as the verdict takes it: with its baselines, and brought up to the latest bar."""

    def __init__(self, engine: LiveEngine, contract_files: ContractSource) -> None:
        self._engine, self._state, self._config = engine, engine.state, engine.setup.config
        self._contract_files = contract_files
        has_rules = self._config.decider_name != "rules" and not self._config.baskets
        self._rules = Baseline.of_the_rules() if has_rules else None
        self._habit_ticks = 0

    def at_the_last_tick(self, ended: bool) -> Run:
        setup = self._update_record()
        run = load_run(self._config.paths.out_dir)
        if self._config.baskets and (ended or self._state.ticks[-1].phase == "closing"):
            return self._with_its_habit(setup, run)
        return run

    def _update_record(self) -> RunSetup:
        """Save a live run's record. A rehearsal's already covers its whole period."""
        state, setup, paths = self._state, self._engine.setup, self._config.paths
        if setup.mode == "forward":
            data = state.data()
            setup = replace(setup, data=data, market=data.market(), ticks=list(state.ticks))
        rules = self._rules.log_over(setup, state.ticks) if self._rules else None
        if setup.mode == "forward":
            bars = bars_file(setup.bars)
            save_record(
                paths.out_dir, paths.checkpoint, info_of(setup), setup.settings, bars, rules
            )
        return setup

    def _with_its_habit(self, setup: RunSetup, run: Run) -> Run:
        """Add the baseline of baskets. Any trade may change it, so it is played anew each day."""
        config, ticks = self._config, len(run.trade_log)
        if ticks == self._habit_ticks:
            return run
        chain = chain_for(self._contract_files, config.index, config.verdict, setup.data.calendar)
        run = with_habit(replace(setup, market=replace(setup.market, chain=chain)), run)
        self._habit_ticks = ticks
        return run

    def up_to_the_latest_bar(self, run: Run) -> Run:
        """Add what has happened since the last tick, so that every figure is of one moment."""
        if (own := self._engine.since_last_tick()) is None:
            return run
        source = run.info.source
        if self._config.baskets:
            # The legs are valued at the step's time, in place of the last tick's.
            log, rows = run.basket_log, basket_log.mark_rows(own.time, own.book.basket)
            outdated = (log["event"] == "mark") & (log["timestamp"] == self._state.last_tick)
            rows = basket_log.rows_of(own) + rows
            run = replace(run, basket_log=_with_rows(log[~outdated], "basket_log", rows, source))
        else:
            run = replace(run, signal_log=_with_signals(run.signal_log, own, source))
        if self._rules and (rules := self._engine.since_last_tick(self._rules.book)):
            assert run.baseline_log is not None
            baseline_log = _with_signals(run.baseline_log, rules, RunInfo("rules").source)
            run = replace(run, baseline_log=baseline_log)
        minutes = self._engine.recent_market().minutes_between(self._state.last_tick, own.time)
        bars = minutes.to_frame().astype(run.bars.dtypes)
        return replace(
            run,
            stats_log=_with_rows(run.stats_log, "stats_log", logs.state_rows(own), source),
            bars=pd.concat([run.bars, bars], ignore_index=True),
            latest=(own.time, own.last_price),
        )


def _with_signals(log: pd.DataFrame, step: Step, source: str) -> pd.DataFrame:
    return _with_rows(log, signal_log.NAME, signal_log.rows_of(step), source)


def _with_rows(log: pd.DataFrame, name: str, rows: list[logs.Row], source: str) -> pd.DataFrame:
    added = logs.table_of(name, rows, source).to_pandas()
    return pd.concat([log, added], ignore_index=True) if rows else log


class Publisher:
    def __init__(
        self,
        engine: LiveEngine,
        recorder: Recorder,
        timetable: Timetable,
        inputs: Inputs,
        contracts: ContractIntake,
    ) -> None:
        self._recorder, self._state, self._config = recorder, recorder.state, engine.setup.config
        self._timetable, self._contract_files = timetable, inputs.contract_files
        self._broker = contracts if isinstance(contracts, PlansFromBroker) else None
        self._run = RunSoFar(engine, inputs.contract_files)
        calendar = self._config.calendar or self._config.paths.data_dir / "calendar.toml"
        self.copies = DataCopies(self._state, calendar, isinstance(inputs.feed, ServiceFeed))
        self._not_before = self._seconds() + (0 if self._state.is_forward else REHEARSAL_PAUSE)
        self.is_behind = False  # a refresh has been put off

    def refresh(self, at_once: bool = False) -> None:
        """Publish, unless that would take over a tenth of the run's time."""
        self.is_behind = not at_once and (self._awaits_a_fill or self._seconds() < self._not_before)
        if self.is_behind:
            return
        began, on_the_clock = time.monotonic(), self._seconds()
        try:
            self._publish(ended=False)
        except InputError as error:
            self._recorder.trouble("The report", str(error))
        else:
            self._recorder.trouble("The report", None)
        least = 0 if self._state.is_forward else REHEARSAL_PAUSE
        self._not_before = on_the_clock + max(least, 10 * (time.monotonic() - began))

    @property
    def _awaits_a_fill(self) -> bool:
        """True if an order has just gone out in a contract, and has no bar to be priced on yet."""
        state = self._state
        is_fresh = bool(state.orders) and state.latest - state.orders[-1].at < 1.5 * MINUTE
        return is_fresh and self._config.verdict.trade in ("future", "option")

    def _seconds(self) -> float:
        """Seconds of real time, which in a rehearsal is not the time on the run's clock."""
        if self._state.is_forward:
            return (self._recorder.now() - self._state.start.at) / timedelta(seconds=1)
        return time.monotonic()

    def finish(self) -> Verdict | None:
        """Publish for the last time, and return the verdict, or None if the run had no tick."""
        verdict = self._publish(ended=True)
        if self._state.ticks and verdict is None:
            troubles = "".join(f" {topic}: {text}" for topic, text in self._state.troubles.items())
            raise InputError(
                f"No {self._config.verdict.trade}'s bars were recorded, so there is no verdict."
                f"{troubles} Run the same command again to ask for them."
            )
        return verdict

    def _publish(self, ended: bool) -> Verdict | None:
        """Write every output, and return the verdict, or None while there is nothing to price."""
        state, config = self._state, self._config
        self.copies.write()
        if not state.ticks:
            return None
        stored = self._run.at_the_last_tick(ended)
        run = self._run.up_to_the_latest_bar(stored)
        if self._broker and not self._record_what_prices(run, self._broker):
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

    def _record_what_prices(self, run: Run, broker: PlansFromBroker) -> bool:
        """Record the contracts of the run and its baselines. False if none has a bar yet."""
        state, settings = self._state, self._config.verdict
        stores = {str(settings.trade): state.contracts.store(state.index, settings.trade)}
        account = replace(account_of(run, settings), stores=stores)
        signals = SignalSets.of(run, Marks.of(run.prices)).timed(thinking_of(run, None))
        broker.record(account.contracts_needed(*signals))
        self.copies.write_contracts()
        return (state.directory / f"{settings.trade}s_1m").exists()

    def _status(self, run: Run, ended: bool) -> LiveStatus:
        state, now = self._state, self._recorder.now()
        notes = [f"{topic}: {text}" for topic, text in state.troubles.items()]
        if state.lateness and state.is_forward:
            notes.append(wording.lateness_line(self._timetable.feed.name, state.lateness))
        next_tick = self._timetable.next_tick(now)
        ended = ended or bool(next_tick and next_tick > state.end)
        return LiveStatus(
            as_of=run.prices["timestamp"].iloc[-1].to_pydatetime(),
            next_tick=None if ended else next_tick,
            journal_hash=self._recorder.journal.hash,
            notes=tuple(notes),
            ended=ended,
        )
