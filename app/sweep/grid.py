"""The cells of a sweep file: each combination in its grid, with the settings that it uses."""

import contextlib
import itertools
import math
from pathlib import Path

from app.backtest.period import Period
from app.backtest.setup import with_stated_settings
from app.config import AppConfig, environment
from app.dataio.options import INPUTS, inputs_of
from app.errors import BankNiftyError, InputError
from app.sweep.cells import (
    Cell,
    Sweep,
    directory_name,
    identity_of,
    importable_from,
    label_of,
    varied_in,
)
from app.sweep.file import Mistakes, SweepFile, given_in, read_file, unknown
from app.sweep.settings import (
    DAY,
    INDEX_FILES,
    PARAM,
    PROMPT_KEYS,
    REQUEST_KEYS,
    Endpoint,
    Server,
    Settings,
    config_of,
)

MOST_CELLS = 2_000

_BUILT_IN = {"model", "rules"}


def read_sweep(path: Path) -> Sweep:
    file, mistakes, home = read_file(path), Mistakes(path), path.resolve().parent
    fixed, axes = _flattened(given_in(file.run)), _axes(file)
    places = _places_of_keys(fixed, axes, mistakes)
    _check_tables(file, axes, places, mistakes)
    mistakes.refuse_any()

    combinations = _combinations(fixed, axes)
    deciders = {settings["decider"] for settings in combinations}
    agents = _agents(file, deciders, places, mistakes)
    runs: dict[str, Settings] = {}  # by directory, so that equal runs become one cell
    for combination in combinations:
        settings = _used(combination, file, agents, "model" in deciders)
        with mistakes.at("the period"):
            first = runs.setdefault(directory_name(identity_of(settings)), settings)
            if first.get("end") != settings.get("end"):
                raise InputError("two periods have one start. Keep the longer: it holds the other.")
    _note_unused(file, places, list(runs.values()), mistakes)
    mistakes.refuse_any()

    out_dir, cells = home / (file.out_dir or Path(f"{path.stem}-result")).expanduser(), []
    varied = varied_in([identity_of(settings) for settings in runs.values()])
    for (directory, settings), values in zip(runs.items(), varied, strict=True):
        label = label_of(values)
        variant = directory_name(identity_of(settings | {"start": None}))
        with mistakes.at(label or "[run]"):
            config = config_of(settings | _before_hold_out(file), home, out_dir / directory)
            # A class that fails to load is reported when its cell is checked.
            with contextlib.suppress(BankNiftyError), importable_from(home, config):
                config = with_stated_settings(config)
            server = _server(file, settings) if config.may_ask and not config.llm.replay else None
            cells.append(Cell(label, variant, values, config, server))
    mistakes.refuse_any()
    return Sweep(path, home, out_dir, cells, file.validation, fixed.get("end"))


def _flattened(settings: Settings) -> Settings:
    """Make each entry of `params` a setting of its own, such as params.stop."""
    rest = {name: value for name, value in settings.items() if name != "params"}
    return rest | {PARAM + name: value for name, value in settings.get("params", {}).items()}


def _axes(file: SweepFile) -> dict[str, list[Settings]]:
    """Turn each value in each list of the grid into the settings that it stands for."""
    lists = given_in(file.grid)
    lists |= {PARAM + name: values for name, values in lists.pop(PARAM, {}).items()}
    return {
        name: [
            {"start": value[0], "end": value[1]} if name == "period" else _flattened({name: value})
            for value in values
        ]
        for name, values in lists.items()
    }


def _places_of_keys(
    fixed: Settings, axes: dict[str, list[Settings]], mistakes: Mistakes
) -> dict[str, str]:
    """Find the table that sets each key, and note a key set twice or a value listed twice."""
    places = dict.fromkeys(fixed, "[run]")
    for name, axis in axes.items():
        keys = dict.fromkeys(itertools.chain(*axis), "[grid]")
        for key in sorted(keys.keys() & places.keys()):
            other = "[run]" if key in fixed else "params"
            mistakes.add("[grid]", f"{key} is set in {other} too. Keep one of the two.")
        places |= keys
        for repeated in (value for at, value in enumerate(axis[:MOST_CELLS]) if value in axis[:at]):
            shown = ", ".join(map(str, repeated.values()))
            mistakes.add(
                "[grid]", f"{name} has {shown} twice, which would run the same cells twice."
            )
    return places


def _check_tables(
    file: SweepFile, axes: dict[str, list[Settings]], places: dict[str, str], mistakes: Mistakes
) -> None:
    """Note the mistakes that involve more than one key."""
    if "index" in axes and (named := places.keys() & INDEX_FILES):
        mistakes.add(
            "[grid]",
            f"index varies, but {min(named)} names one file. Put each index's bars in data_dir "
            "under its own name, such as finnifty_1m.csv.",
        )
    if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
        mistakes.add("[grid]", f"it has {count:,} cells. Split it into sweeps of {MOST_CELLS:,}.")
    if (file.validation.train is None) != (file.validation.test is None):
        mistakes.add("[validate]", "train and test go together. Give both.")
    if "period" in axes and given_in(file.validation):
        mistakes.add(
            "[validate]", "it needs one period. Give start and end in [run], in place of period."
        )
    if hold_out := file.validation.hold_out:
        with mistakes.at("[validate]"):
            period = Period.parse(file.run.start, file.run.end)
            if not period.start.date() < hold_out <= period.end.date():
                raise InputError(
                    f"hold_out {hold_out} must be after start, and not after end. The days from "
                    "hold_out to end are the ones held out."
                )


def _before_hold_out(file: SweepFile) -> Settings:
    return {"end": file.validation.hold_out - DAY} if file.validation.hold_out else {}


def _combinations(fixed: Settings, axes: dict[str, list[Settings]]) -> list[Settings]:
    default = {"model": environment().get("OPENAI_MODEL", "").strip() or None}
    combinations = []
    for values in itertools.product(*axes.values()):
        settings = default | fixed | {key: value[key] for value in values for key in value}
        settings["decider"] = settings.get("decider") or ("model" if settings["model"] else "rules")
        combinations.append(settings)
    return combinations


def _agents(
    file: SweepFile, deciders: set[str], places: dict[str, str], mistakes: Mistakes
) -> set[str]:
    """Find the user's deciders that get the model. Any other runs only once for all the models."""
    own = deciders - _BUILT_IN
    if file.agents is None:
        # If the model decides no cell itself, its settings must be meant for the user's classes.
        return own if "model" not in deciders and places.keys() & REQUEST_KEYS else set()
    for name in sorted(set(file.agents) - own):
        mistakes.add("agents", f"{name} is not a class that decider names. Check its spelling.")
    return set(file.agents)


def _used(settings: Settings, file: SweepFile, agents: set[str], with_model: bool) -> Settings:
    """Add the settings of the cell's model, and drop those that the cell does not use."""
    decider, unused = settings["decider"], set[str]()
    if decider != "model" and decider not in agents:
        unused |= REQUEST_KEYS
    elif settings["model"] in file.models:
        settings = settings | given_in(file.models[settings["model"]])
    if decider != "model":
        # An agent's `view.forecast` uses these, unless they are meant for the model's own cells.
        forecasts = {"prompts", "text_budget"} if decider in agents and not with_model else set()
        unused |= PROMPT_KEYS - forecasts
    if decider in _BUILT_IN:
        unused |= {key for key in settings if key.startswith(PARAM)}
    if file.grid.index:
        unused |= set(INPUTS) - set(inputs_of(settings.get("index", AppConfig.index)))
    return {key: value for key, value in settings.items() if key not in unused}


def _note_unused(
    file: SweepFile, places: dict[str, str], runs: list[Settings], mistakes: Mistakes
) -> None:
    """Note each setting that no cell uses, as the user expects it to do something."""
    models = sorted({settings["model"] for settings in runs if settings.get("model")})
    for key in sorted(set(places).difference(*runs)):
        if key.startswith(PARAM):
            problem = "your own class, but none decides any cell. "
            problem += 'Name it, as in decider = "module:Class"'
        elif key in INPUTS:
            problem = "an index that no cell trades"
        elif models:
            problem = 'a model, but no model decides any cell. Add "model" to decider'
        else:
            problem = "a model, but no model decides any cell. "
            problem += "Give model in [run] or [grid], or set OPENAI_MODEL"
        mistakes.add(places[key], f"{key} is for {problem}.")
    for name in sorted(file.models.keys() - models) if models else ():
        mistakes.add(f'[models."{name}"]', unknown(name, models, "cell with the model"))


def _server(file: SweepFile, settings: Settings) -> Endpoint:
    servers = file.servers or {"default": Server()}
    if "server" not in settings and len(servers) > 1:
        raise InputError(
            f'there are several servers, so [models."{settings["model"]}"] must name one, '
            f'as in server = "{min(servers)}".'
        )
    if (name := settings.get("server", min(servers))) not in servers:
        raise InputError(unknown(name, servers, "server"))
    return Endpoint.of(name, servers[name])
