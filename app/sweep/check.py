"""The checks that need no call: of data, periods, templates, deciders and checkpoints."""

import contextlib
import hashlib
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from app import __version__
from app.backtest import check_contracts
from app.backtest.outputs import refuse_other_results
from app.backtest.period import Period
from app.backtest.setup import RunSetup, Shared
from app.config import AppConfig, LLMConfig, VerdictSettings
from app.dataio.options import CONTRACT_INPUTS
from app.dataio.readers import find_input
from app.errors import CheckpointError, InputError
from app.llm.store import ReplyStore
from app.prompts.forecast import SkillPrompts
from app.sweep.cells import Cell, Sweep, code_digest, importable_from
from app.sweep.file import Mistakes
from app.sweep.settings import Settings
from app.sweep.tries import read_tries


@dataclass(frozen=True)
class CheckedCell:
    """A cell that is fit to run, and how far it has got."""

    cell: Cell
    setup: RunSetup
    ticks_done: int
    version: str  # a digest of its code, and of the settings that its decisions depend on
    digest: str  # covers what its results depend on and its checkpoint does not check

    @property
    def ticks(self) -> int:
        return len(self.setup.ticks)

    @property
    def is_finished(self) -> bool:
        path = self.cell.finished_file
        up_to_date = path.is_file() and path.read_bytes() == self.digest.encode()
        return up_to_date and self.ticks_done == self.ticks


def check(sweep: Sweep) -> list[CheckedCell]:
    mistakes, load = Mistakes(sweep.path), partial(RunSetup.load, shared=Shared())
    for cell in {cell.config.index: cell for cell in sweep.cells}.values():
        with mistakes.at("the data"):
            whole = load(_on_all_the_data(cell.config))
            with mistakes.at("[validate]"):
                _check_validation(sweep, cell, whole)
    mistakes.refuse_any()

    cells, labels = [], dict[str, str]()
    by_trade = {cell.config.verdict.trade: cell.config for cell in sweep.cells}
    pricing_files = {trade: _contents(_pricing_files(config)) for trade, config in by_trade.items()}
    for cell in sweep.cells:
        with mistakes.at(cell.label), importable_from(sweep.home, cell.config):
            _check_cache(cell.config.llm)
            setup = load(cell.config)
            twin = labels.setdefault(_experiment(setup), cell.label)
            if twin != cell.label:
                raise InputError(
                    f"it is the same run as {twin}: the same templates, settings and start. "
                    "Change one of them, or take it out."
                )
            config = setup.config
            version = _digest(code_digest(sweep.home, config), _decided_by(setup))
            pricing = config.verdict, config.read, pricing_files[config.verdict.trade], config.excel
            digest = _digest(__version__, version, setup.info, pricing)
            cells.append(CheckedCell(cell, setup, _ticks_done(setup), version, digest))
    with mistakes.at("[run]"):
        _require_one_default_delay(cells)
    for checked in {_traded(checked.cell.config): checked for checked in cells}.values():
        with mistakes.at("pricing"):
            check_contracts(checked.setup)
    mistakes.refuse_any()
    return cells


def _require_one_default_delay(cells: list[CheckedCell]) -> None:
    """A cell keeps the delay that it began with, which may not be the default that new ones get."""
    unset = (one.setup.config for one in cells if one.cell.config.delay is None)
    delays = {config.plan_delay for config in unset if config.baskets and config.may_ask}
    if len(delays) > 1:
        raise InputError(
            f"its earlier cells ran with a delay of {min(delays)}, and new ones would get "
            f"{max(delays)}. Add delay = {min(delays)}, so that they can be compared."
        )


def _on_all_the_data(config: AppConfig) -> AppConfig:
    """Make settings that cover every day, so that a fault in the data is reported only once."""
    paths = replace(config.paths, out_dir=config.paths.out_dir.parent)
    plain: Settings = {"decider": "rules", "params": {}, "prompts": None, "blind": False}
    plain |= {"llm": LLMConfig(), "verdict": VerdictSettings(), "start": None, "end": None}
    return replace(config, paths=paths, **plain)


def _check_validation(sweep: Sweep, cell: Cell, whole: RunSetup) -> None:
    validation, hold_out = sweep.validation, sweep.validation.hold_out
    if not (validation.train or hold_out):
        return
    ticks = Period.parse(cell.config.start, sweep.end).select(whole.ticks)
    first, last = ticks[0].time.date(), ticks[-1].time.date()
    if hold_out and not first < hold_out <= last:
        raise InputError(
            f"hold_out {hold_out} leaves no days {'before it' if hold_out <= first else 'held out'}"
            f", as the sweep's bars run from {first} to {last}. Choose a day between those."
        )
    if hold_out and hold_out <= (seen := read_tries(sweep.out_dir, []).last_day_seen(hold_out)):
        raise InputError(
            f"variants in {sweep.out_dir} have already run up to {seen}, so the days from "
            f"{hold_out} are not unseen. Choose a later hold_out."
        )
    before = [tick.time.date() for tick in ticks if tick.time.date() < (hold_out or date.max)]
    validation.refuse_misfit(first, before[-1], whole.data.calendar)


def _traded(config: AppConfig) -> tuple[object, ...]:
    """Give the instrument and period. Cells that share them need the same contracts and rates."""
    return config.index, config.verdict.trade, config.start, config.end


def _experiment(setup: RunSetup) -> str:
    """A key that is equal for cells that only look different, such as copies of one template."""
    return repr(
        (_decided_by(setup), setup.config.llm.shape, setup.config.text_budget, setup.ticks[0])
    )


def _ticks_done(setup: RunSetup) -> int:
    refuse_other_results(setup.config.paths.out_dir)
    try:
        return setup.checkpoint().ticks_done
    except CheckpointError as error:
        raise InputError(f"{error} To redo only this cell, move its directory away.") from None


def _pricing_files(config: AppConfig) -> list[Path]:
    """The files that a verdict reads. They depend only on what is traded."""
    paths = [value for value in vars(config.verdict).values() if isinstance(value, Path)]
    if config.report or config.verdict.trade != "index":  # a report shows every instrument
        for name in CONTRACT_INPUTS:
            with contextlib.suppress(InputError):  # it is reported by whatever needs the file
                path = config.contracts.files.get(name) or find_input(config.paths.data_dir, name)
                paths += [path] if path else []
    return paths


def _contents(paths: list[Path]) -> str:
    """A digest of these files and folders. A name counts too, as it may be a contract's."""
    digest = hashlib.sha256()
    for path in (inner for top in paths for inner in (top, *sorted(top.rglob("*")))):
        digest.update(path.name.encode(errors="replace"))
        with contextlib.suppress(OSError), path.open("rb") as file:  # a folder has no bytes
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def _decided_by(setup: RunSetup) -> Settings:
    """The settings that a cell's decisions depend on, in the form that tries.json has hashed."""
    items, at = list(setup.settings.items()), list(setup.settings).index("params") + 1
    # Stored digests hold these two retired settings. Without them a try could count twice.
    settings = dict([*items[:at], ("prompt_edition", 2), ("rules_version", 3), *items[at:]])
    if setup.config.is_custom and setup.config.prompts:
        forecast = SkillPrompts.load(setup.config.prompts, setup.prompts.context)
        settings |= {**setup.prompts.digests, "forecast": forecast.templates}
    return settings


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _check_cache(llm: LLMConfig) -> None:
    if llm.cache and llm.cache.exists():
        ReplyStore(llm.cache, read_only=True).close()
    elif llm.replay:
        raise InputError(f"{llm.cache} does not exist. Give cache a file of replies.")
