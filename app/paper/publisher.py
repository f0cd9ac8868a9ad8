"""Keeps a forward run's verdict, report and data directory up to date."""

import time
from dataclasses import replace

import pandas as pd

from app.accounting import ContractSource
from app.accounting.baskets import chain_for
from app.backtest.baselines import with_habit
from app.backtest.outputs import write_mirrors
from app.backtest.setup import RunSetup
from app.checkpoint import basket_log, logs
from app.deciders import RuleDecider
from app.errors import InputError
from app.models import Book, Step
from app.paper import wording
from app.paper.feed.bars import MINUTE
from app.paper.feed.contracts import ContractIntake
from app.paper.journal.copies import DataCopies
from app.paper.recorder import Recorder
from app.paper.replay import LiveEngine
from app.paper.starting import info_of
from app.paper.timetable import Timetable
from app.reporting.live import LiveStatus
from app.results import Run, RunInfo, bars_file, load_run, save_record
from app.verdict import Verdict, publish

_RULES = RunInfo("rules").source


class RunSoFar:
    def __init__(self, engine: LiveEngine, contract_files: ContractSource) -> None:
        self._engine, self._state, self._config = engine, engine.state, engine.setup.config
        self._contract_files = contract_files
        # The rule baseline, which takes each tick once.
        self._has_rules = self._config.decider_name != "rules" and not self._config.baskets
        self._rule_book, self._rule_ticks = Book(), 0
        self._rule_rows: list[logs.Row] = []
        self._habit_ticks = 0

    def at_the_last_tick(self, ended: bool) -> Run:
        setup = self._update_record()
        run = load_run(self._config.paths.out_dir)
        if self._config.baskets and (ended or self._state.ticks[-1].phase == "closing"):
            return self._with_its_habit(setup, run)
        return run

    def _update_record(self) -> RunSetup:
        """A rehearsal's record is left alone, as it covers the whole period."""
        state, setup, paths = self._state, self._engine.setup, self._config.paths
        if setup.mode == "forward":
            data = state.data()
            setup = replace(setup, data=data, market=data.market(), ticks=list(state.ticks))
        if self._has_rules:
            self._follow_with_the_rules(setup)
        if setup.mode == "forward":
            rules = logs.table_of("stats_log", self._rule_rows, _RULES) if self._has_rules else None
            bars = bars_file(setup.bars)
            save_record(
                paths.out_dir, paths.checkpoint, info_of(setup), setup.settings, bars, rules
            )
        return setup

    def _with_its_habit(self, setup: RunSetup, run: Run) -> Run:
        """That baseline may change with any trade and is played whole, so only once a day."""
        config, ticks = self._config, len(run.trade_log)
        if ticks == self._habit_ticks:
            return run
        chain = chain_for(self._contract_files, config.index, config.verdict, setup.data.calendar)
        run = with_habit(replace(setup, market=replace(setup.market, chain=chain)), run)
        self._habit_ticks = ticks
        return run

    def _follow_with_the_rules(self, setup: RunSetup) -> None:
        engine = setup.engine(RuleDecider())
        for tick in self._state.ticks[self._rule_ticks :]:
            step = engine.step(tick, self._rule_book)
            self._rule_rows += logs.state_rows(step)
            self._rule_book, self._rule_ticks = step.book, self._rule_ticks + 1

    def up_to_the_latest_bar(self, run: Run) -> Run:
        """With what has happened since the last tick, so that every figure is of one moment."""
        if (own := self._engine.since_last_tick()) is None:
            return run
        stats_log = rule_stats_log = _with_step(run.stats_log, own, run.info.source)
        if self._has_rules and (rules := self._engine.since_last_tick(self._rule_book)):
            rule_stats_log = _with_step(run.rule_stats_log, rules, _RULES)
        minutes = self._engine.recent_market().minutes_between(self._state.last_tick, own.time)
        bars = minutes.to_frame().astype(run.bars.dtypes)
        if self._config.baskets:
            run = replace(run, basket_log=_with_basket_step(run, own))
        return replace(
            run,
            stats_log=stats_log,
            rule_stats_log=rule_stats_log,
            bars=pd.concat([run.bars, bars], ignore_index=True),
            latest=(own.time, own.last_price),
        )


def _with_basket_step(run: Run, step: Step) -> pd.DataFrame:
    """The legs are valued at the step's time, in place of the last tick's."""
    log, rows = (
        run.basket_log,
        basket_log.rows_of(step) + basket_log.mark_rows(step.time, step.book.basket),
    )
    outdated = (log["event"] == "mark") & (log["timestamp"] == run.trade_log["timestamp"].iloc[-1])
    added = logs.table_of(basket_log.NAME, rows, run.info.source).to_pandas()
    joined: pd.DataFrame = pd.concat([log[~outdated], added], ignore_index=True)
    return joined


def _with_step(stats_log: pd.DataFrame, step: Step, source: str) -> pd.DataFrame:
    rows = logs.table_of("stats_log", logs.state_rows(step), source).to_pandas()
    return pd.concat([stats_log, rows], ignore_index=True) if len(rows) else stats_log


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
