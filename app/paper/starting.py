"""Begin a journal, or bring a restarted run back to where its journal ends."""

import json
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from app import __version__
from app.backtest.catch_up import Differs, causes
from app.backtest.setup import RunSetup
from app.checkpoint import read_checkpoint
from app.checkpoint.manager import changed_settings, refusal
from app.config import AppConfig, LLMConfig, VerdictSettings
from app.dataio import Data
from app.deciders import CustomDecider, ModelDecider
from app.engine import Decider
from app.errors import CheckpointError, InputError
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Book, Step
from app.paper.feed.inputs import Inputs, read_data_dir
from app.paper.journal.entries import ModelReply, Start, TickAnswer
from app.paper.journal.file import Journal, save_history
from app.paper.journal.state import LiveState, row_key
from app.paper.recorder import Clock, JournalledReplies
from app.paper.replay import LiveEngine
from app.results import Mode, RunInfo
from app.settings.paper import PaperSettings
from app.storage import formats

_CONFIG = (
    "index",
    "every",
    "delay",
    "independent_days",
    "blind",
    "text_budget",
    "params",
    "fill_gaps",
    "square_off",
)


def start_entry(setup: RunSetup, journal: Journal, now: datetime, first_tick: datetime) -> Start:
    """Also saves the history that the entry describes."""
    config, data = setup.config, setup.data
    assert setup.mode != "backtest"
    return Start(
        at=now,
        format_version=formats.JOURNAL.version,
        release=__version__,
        mode=setup.mode,
        first_tick=first_tick,
        config={
            "decider": config.decider_name,
            "own_fields": sorted(setup.prompts.own_fields),
            "llm": config.llm.shape if config.may_ask else {},
            **{name: getattr(config, name) for name in _CONFIG},
        },
        settings=fixed_settings(setup),
        templates={} if setup.code_decider else setup.prompts.templates,
        inputs=save_history(journal, data, now),
        hourly_labels=data.hourly_labels,
        calendar=replace(data.calendar, inferred={}),
        expiries=dict(data.expiries()),
        rates=_own_rates(config),
    )


def setup_of(start: Start, data: Data, prompts_dir: Path | None, scratch: Path) -> RunSetup:
    """The same decider, with no key and no server's address. The templates are the journal's."""
    settings = {**start.config, "llm": LLMConfig(**start.config["llm"])}
    if settings.pop("own_fields", None):
        settings["prompts"] = prompts_dir
    if (fixed := start.settings)["baskets"]:
        rates = scratch / "rates.toml" if start.rates else None
        if rates:
            rates.write_text(start.rates, "utf-8")
        limits = {
            name: fixed[name] for name in ("capital", "daily_loss", "min_days_to_expiry", "lots")
        }
        settings["verdict"] = VerdictSettings(trade="basket", rates=rates, **limits)
    setup = RunSetup.of(AppConfig(**settings), data, [])
    prompts = replace(setup.prompts, templates=start.templates or setup.prompts.templates)
    return replace(setup, prompts=prompts, mode=start.mode)


def info_of(setup: RunSetup) -> RunInfo:
    """Its notes warn only of the run's own days, and not of the history that warms it up."""
    if not setup.ticks:
        return setup.info
    data, table = setup.data, setup.data.tables[setup.data.minutes_name]
    days = data.df_bn_1m["datetime"].dt.normalize()
    own = days.between(*(pd.Timestamp(setup.ticks[end].time.date()) for end in (0, -1)))
    tables = data.tables | {data.minutes_name: replace(table, frame=table.frame[own])}
    return replace(setup, data=replace(data, df_bn_1m=data.df_bn_1m[own], tables=tables)).info


def fixed_settings(setup: RunSetup) -> dict[str, Any]:
    """What a restart must not change, as JSON holds it."""
    config = setup.config
    model = config.llm.shape if config.may_ask else {}
    settings: dict[str, Any] = json.loads(json.dumps(setup.settings | model))
    if config.baskets:
        settings["the digest of --rates"] = row_key(_own_rates(config))
    return settings


def _own_rates(config: AppConfig) -> str:
    """A basket's strikes, lots and margin come from the rates, and decide its orders."""
    path = config.verdict.rates
    return path.read_text("utf-8-sig") if path and config.baskets else ""



def begin(
    journal: Journal, config: AppConfig, settings: PaperSettings, inputs: Inputs, clock: Clock
) -> None:
    """Write the first entry, and the history beside it."""
    if read_checkpoint(config.paths.checkpoint):
        raise CheckpointError(
            f"{config.paths.checkpoint} holds a run, but there is no {journal.path}. "
            "Put the journal back, or choose another --out-dir."
        )
    if inputs.stored:
        now = first_tick = inputs.period.start
        setup = replace(inputs.stored, mode="rehearsal")
    else:
        now = clock.now()
        first_tick = max(now.replace(second=0, microsecond=0), inputs.period.start)
        if inputs.period.end < now:
            raise InputError(f"--end {config.end} has passed. To play past days, pass --rehearse.")
        data = read_data_dir(config, settings, now)
        setup = replace(RunSetup.of(config, data, []), mode="forward")
    journal.directory.mkdir(exist_ok=True)
    journal.append(start_entry(setup, journal, now, first_tick))


def same_setup(config: AppConfig, inputs: Inputs, state: LiveState) -> RunSetup:
    """Raises CheckpointError unless it is the one that the journal began with."""
    start, stored = state.start, inputs.stored
    mode: Mode = "rehearsal" if stored else "forward"
    if (start.mode, state.index) != (mode, config.index):
        raise _refusal(config, state, f"it is a {start.mode} run on {state.index}")
    if stored and inputs.period.start != start.first_tick:
        raise _refusal(config, state, f"--start was {stamp(start.first_tick)}")
    data, ticks = (stored.data, stored.ticks) if stored else (state.data(), [])
    setup = replace(RunSetup.of(config, data, ticks), mode=mode)
    if changes := changed_settings(start.settings, fixed_settings(setup)):
        raise _refusal(config, state, "; ".join(changes))
    return setup


def read_journal(
    setup: RunSetup,
    journal: Journal,
    state: LiveState,
    replies: JournalledReplies,
    decider: Decider,
) -> tuple[LiveEngine, list[Step]]:
    """Returns the engine at the journal's end, and the steps that the checkpoint lacks."""
    config, saved = setup.config, read_checkpoint(setup.config.paths.checkpoint)
    committed, stored_ticks = len(saved.logs["trade_log"]) if saved else 0, replies.tags()
    # The user's own code gets its state back by seeing every tick again.
    runs_own_code = config.is_custom or setup.prompts.own_fields
    custom = (
        decider if runs_own_code and isinstance(decider, CustomDecider | ModelDecider) else None
    )
    engine, uncommitted = (
        LiveEngine(setup, state, saved.book if saved and not custom else Book()),
        [],
    )
    with ExitStack() as stack:
        if custom:
            stored = stack.enter_context(StoredAsker(config.llm, replies.path))
            stack.enter_context(custom.asking(stored))
        for line in journal.read():
            entry, is_committed = line.entry, len(state.ticks) < committed
            if isinstance(entry, ModelReply) and not (is_committed and entry.use[0] in stored_ticks):
                replies.restore(entry)
            if isinstance(entry, TickAnswer) and (custom or not is_committed):
                try:
                    step = engine.retake(entry, custom)
                except Differs as change:
                    raise _refusal(config, state, f"{change}. {causes(setup)}") from None
                if not is_committed:
                    uncommitted.append(step)
            state.apply(line)
    if len(state.ticks) < committed:
        raise journal.broken(journal.length, "it ends before the run's last tick")
    if setup.mode == "rehearsal":
        _refuse_other_stored_bars(setup, state)
    return engine, uncommitted


def _refuse_other_stored_bars(setup: RunSetup, state: LiveState) -> None:
    if len(setup.ticks) < len(state.ticks):
        raise _refusal(setup.config, state, "--end or the data now stops before that")
    seen = state.bars(state.index)
    if not setup.market.minutes[: len(seen)].to_frame().equals(seen.to_frame()):
        raise _refusal(setup.config, state, "the minute bars that it has played have changed")


def _refusal(config: AppConfig, state: LiveState, change: str) -> CheckpointError:
    saved = read_checkpoint(config.paths.checkpoint)
    return refusal(config.paths.checkpoint, (saved and saved.last_tick) or state.latest, change)
