"""A run as the verdict takes it: with its baselines, and brought up to the latest bar."""

from dataclasses import replace

import pandas as pd

from app.accounting import ContractSource
from app.accounting.baskets import chain_for
from app.backtest.baselines import with_habit
from app.backtest.setup import RunSetup
from app.checkpoint import basket_log, logs
from app.deciders import RuleDecider
from app.models import Book, Step
from app.paper.journal.experiment import info_of
from app.paper.journal.replay import LiveEngine
from app.results import Run, RunInfo, bars_file, load_run, save_record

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
