"""All that can be found wrong without a call: data, periods, templates, deciders, checkpoints."""

import hashlib
from dataclasses import dataclass, replace

from app import __version__
from app.backtest import check_contracts
from app.checkpoint.document import read_settings
from app.config import AppConfig, LLMConfig
from app.errors import CheckpointError, InputError
from app.llm.store import ReplyStore
from app.market.clock import Tick
from app.run.edition import load_in_its_edition
from app.run.outputs import refuse_other_results
from app.run.period import Period
from app.run.setup import RunSetup, ticks_for
from app.sweep.cells import Cell, Sweep
from app.sweep.mistakes import Mistakes
from app.sweep.user_code import code_digest, importable_from


@dataclass(frozen=True)
class CheckedCell:
    """A cell that is fit to run, and how far it has got."""

    cell: Cell
    setup: RunSetup
    ticks_done: int
    digest: str  # a digest of what its results depend on, beyond what its checkpoint checks

    @property
    def ticks(self) -> int:
        return len(self.setup.ticks)

    @property
    def is_finished(self) -> bool:
        path = self.cell.finished_file
        recorded = path.is_file() and path.read_bytes() == self.digest.encode()
        return recorded and self.ticks_done == self.ticks


def check(sweep: Sweep) -> list[CheckedCell]:
    mistakes, scenarios = Mistakes(sweep.path), _Scenarios()
    for config in {cell.config.index: cell.config for cell in sweep.cells}.values():
        with mistakes.at("the data"):
            scenarios.of_all_the_data(config)
    mistakes.refuse_any()

    cells, labels = [], dict[str, str]()
    for cell in _in_one_edition(sweep.cells):
        with mistakes.at(cell.label), importable_from(sweep.home, cell.config):
            _check_cache(cell.config.llm)
            setup = load_in_its_edition(cell.config, scenarios.load)
            twin = labels.setdefault(_experiment(setup), cell.label)
            if twin != cell.label:
                raise InputError(
                    f"it is the same run as {twin}: the same templates, settings and first tick. "
                    "Change one of them, or take it out."
                )
            digest = _digest(setup, code_digest(sweep.home, cell.config))
            cells.append(CheckedCell(cell, setup, _ticks_done(setup), digest))
    for checked in {_traded(checked.cell.config): checked for checked in cells}.values():
        with mistakes.at("pricing"):
            check_contracts(checked.setup)
    mistakes.refuse_any()
    return cells


class _Scenarios:
    """Does what `RunSetup.load` does, but reads the data once for all the cells that share it."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[str, bool], RunSetup] = {}
        self._ticks: dict[tuple[str, bool, int, int], list[Tick]] = {}

    def of_all_the_data(self, config: AppConfig) -> RunSetup:
        key = _data_key(config)
        if key not in self._loaded:
            names = ("read", "hourly_labels", "index", "calendar", "prompt_edition")
            reading = {name: getattr(config, name) for name in names}
            self._loaded[key] = RunSetup.load(AppConfig(config.paths, LLMConfig(), **reading))
        return self._loaded[key]

    def load(self, config: AppConfig) -> RunSetup:
        whole = self.of_all_the_data(config)
        key = (*_data_key(config), config.every, config.delay)
        if key not in self._ticks:
            self._ticks[key] = ticks_for(config, whole.data)
        ticks = Period.parse(config.start, config.end).select(self._ticks[key])
        return replace(RunSetup.of(config, whole.data, ticks), market=whole.market)


def _data_key(config: AppConfig) -> tuple[str, bool]:
    """The first edition of the prompts reads news and hours in its own way."""
    return config.index, config.prompt_edition == 1


def _in_one_edition(cells: list[Cell]) -> list[Cell]:
    """If some cells began with the first edition of the prompts, the rest use it too.

    Otherwise the table would compare prompts where it claims to compare seeds or models.
    """

    def is_open_to_choose(cell: Cell) -> bool:
        return cell.config.decider_name == "model" and cell.config.prompt_edition is None

    def began_with_the_first(cell: Cell) -> bool:
        try:
            return read_settings(cell.config.paths.checkpoint).get("prompt_edition") == 1
        except CheckpointError:  # it is reported later, with the cell's name
            return False

    if not any(map(began_with_the_first, filter(is_open_to_choose, cells))):
        return cells
    return [
        replace(cell, config=replace(cell.config, prompt_edition=1))
        if is_open_to_choose(cell)
        else cell
        for cell in cells
    ]


def _traded(config: AppConfig) -> tuple[object, ...]:
    """Cells that agree on this need the same contracts and rates."""
    return config.index, config.start, config.end


def _experiment(setup: RunSetup) -> str:
    """Equal for cells that differ only in how they were written, as a copy of a template does."""
    return repr((setup.settings, setup.config.llm.shape, setup.ticks[0]))


def _ticks_done(setup: RunSetup) -> int:
    refuse_other_results(setup.config.paths.out_dir)
    try:
        return setup.checkpoint().ticks_done
    except CheckpointError as error:
        raise InputError(f"{error} To redo only this cell, move its directory away.") from None


def _digest(setup: RunSetup, code: str) -> str:
    config = setup.config
    judged = config.verdict, config.paths.files, config.excel, config.report
    return hashlib.sha256(repr((__version__, len(setup.ticks), judged, code)).encode()).hexdigest()


def _check_cache(llm: LLMConfig) -> None:
    if llm.cache and llm.cache.exists():
        ReplyStore(llm.cache, read_only=True).close()
    elif llm.replay:
        raise InputError(f"{llm.cache} does not exist. Give cache a file of replies.")
