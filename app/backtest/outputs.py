"""A run's directories: claiming them, and writing what the verdict will read."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from app.backtest.baselines import Baseline
from app.backtest.setup import RunSetup
from app.config import AppConfig, Paths
from app.errors import InputError
from app.reporting.logs import filled_rows, shown_ticks
from app.results import (
    RECORD_DIR,
    Mode,
    Run,
    RunInfo,
    bars_file,
    read_record,
    save_record,
)
from app.storage.files import claim


def claim_directories(paths: Paths, stack: ExitStack, mode: Mode = "backtest") -> None:
    """Keep other runs out of this run's directories until `stack` closes."""
    refuse_other_results(paths.out_dir, mode)
    stack.enter_context(claim(paths.checkpoint))
    stack.enter_context(claim(paths.out_dir / RECORD_DIR))


def refuse_other_results(out_dir: Path, mode: Mode = "backtest") -> None:
    record = read_record(out_dir)
    if not record and _holds_other_metrics(out_dir / "metrics.json"):
        raise InputError(
            f"{out_dir} holds other results, which a run would write over. "
            "Choose another --out-dir."
        )
    if record and record.info.mode != mode:
        raise InputError(
            f"{out_dir} holds a {record.info.mode} run, and this is a {mode} run. "
            "Choose another --out-dir."
        )


def write_record(setup: RunSetup, info: RunInfo) -> None:
    """Write `record/`. Call this before `load_run`. A basket's baseline is added after the run."""
    paths, baseline = setup.config.paths, None
    if info.decider != "rules" and not info.baskets:
        baseline = setup.once(
            "the rules' trades", lambda: Baseline.of_the_rules().log_over(setup, setup.ticks)
        )
    # Not `setup.once`, which would keep a copy for each set of rules and each option chain.
    same_bars = "the record's bars", setup.market.minutes, setup.ticks[0], setup.ticks[-1]
    bars = setup.shared.once(same_bars, lambda: bars_file(setup.bars))
    save_record(paths.out_dir, paths.checkpoint, info, setup.settings, bars, baseline)


def write_mirrors(run: Run) -> list[str]:
    """Write the logs as workbooks, and return what the user must be told of them, if anything."""
    from app.writer import write_workbook  # XlsxWriter is slow to import

    mirrors = {
        "trade_log": shown_ticks(run),
        "stats_log": run.stats_log,
        "expert_log": filled_rows(run.expert_log),
        "summary_log": filled_rows(run.summary_log),
        **({"basket_log": run.basket_log} if run.info.baskets else {}),
    }
    return [
        note
        for name, rows in mirrors.items()
        for note in write_workbook(rows, run.out_dir / f"{name}.xlsx")
    ]


def _holds_other_metrics(path: Path) -> bool:
    try:
        return path.exists() and "invalid_ticks" not in json.loads(path.read_bytes())
    except (ValueError, TypeError):
        return True


Value = TypeVar("Value")


def with_absolute_paths(config: AppConfig) -> AppConfig:
    if not (config.is_custom or config.prompts):  # no such code runs, so messages stay as typed
        return config
    paths = config.paths
    return replace(
        config,
        paths=Paths(
            paths.data_dir.absolute(),
            paths.out_dir.absolute(),
            paths.checkpoint.absolute(),
            files={name: _absolute(file) for name, file in paths.files.items()},
            series={name: _absolute(file) for name, file in paths.series.items()},
        ),
        llm=replace(config.llm, cache=_absolute(config.llm.cache)),
        prompts=_absolute(config.prompts),
        calendar=_absolute(config.calendar),
    )


def _absolute(value: Value) -> Value:
    return value.absolute() if isinstance(value, Path) else value
