"""Begin a journal, or bring a restarted run back to where its journal ends."""

import json
import shutil
from contextlib import ExitStack
from dataclasses import fields, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from app import __version__
from app.backtest.catch_up import Differs, causes
from app.backtest.setup import RunSetup
from app.checkpoint import logs, read_checkpoint
from app.checkpoint.document import Saved, write_checkpoint
from app.checkpoint.manager import changed_settings, refusal
from app.config import AppConfig, LLMConfig, TradingSettings, VerdictSettings
from app.dataio import Data
from app.deciders import CustomDecider, ModelDecider
from app.engine import Decider
from app.errors import CheckpointError, InputError
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Step
from app.paper.feed.inputs import Inputs, read_data_dir
from app.paper.journal.entries import NewCalendar, NewTerms, Start
from app.paper.journal.file import JOURNAL, Journal, save_history
from app.paper.journal.state import LiveState, row_key
from app.paper.recorder import JournalledReplies, Recorder
from app.paper.replay import DoesNotFit, LiveEngine, play
from app.paper.settings import PaperSettings
from app.results import Mode, RunInfo

EARLIER_CHECKPOINT = "earlier_checkpoint"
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


def setup_of(start: Start, data: Data, prompts_dir: Path | None, scratch: Path) -> RunSetup:
    """Build the same decider from the journal's templates, with no key or server's address."""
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
    """Describe the run, with notes on its own days and not on the history that warms it up."""
    if not setup.ticks:
        return setup.info
    data, table = setup.data, setup.data.tables[setup.data.minutes_name]
    days = data.df_bn_1m["datetime"].dt.normalize()
    own = days.between(*(pd.Timestamp(setup.ticks[end].time.date()) for end in (0, -1)))
    tables = data.tables | {data.minutes_name: replace(table, frame=table.frame[own])}
    return replace(setup, data=replace(data, df_bn_1m=data.df_bn_1m[own], tables=tables)).info


def fixed_settings(setup: RunSetup) -> dict[str, Any]:
    """The settings that a restart must not change, as JSON holds them."""
    config = setup.config
    model = config.llm.shape if config.may_ask else {}
    settings: dict[str, Any] = json.loads(json.dumps(setup.settings | model))
    if config.baskets:  # its strikes, lots and margin come from the rates, and decide its orders
        settings["the digest of --rates"] = row_key(_own_rates(config))
    return settings


def _own_rates(config: AppConfig) -> str:
    path = config.verdict.rates
    return path.read_text("utf-8-sig") if path else ""


def begin(
    journal: Journal, config: AppConfig, settings: PaperSettings, inputs: Inputs, now: datetime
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
        first_tick = max(now.replace(second=0, microsecond=0), inputs.period.start)
        if inputs.period.end < now:
            raise InputError(f"--end {config.end} has passed. To play past days, pass --rehearse.")
        data = read_data_dir(config, settings, now)
        setup = replace(RunSetup.of(config, data, []), mode="forward")
    journal.directory.mkdir(exist_ok=True)
    config, data = setup.config, setup.data
    start = Start(
        at=now,
        format_version=JOURNAL.version,
        release=__version__,
        mode="rehearsal" if inputs.stored else "forward",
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
        rates=_own_rates(config) if config.baskets else "",
    )
    journal.append(start)


def same_setup(config: AppConfig, inputs: Inputs, state: LiveState) -> RunSetup:
    """Build the run's setup. Raises CheckpointError unless the journal began with the same."""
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
    """Replay the journal. Return the engine, and the steps that the checkpoint lacks."""
    config, saved = setup.config, read_checkpoint(setup.config.paths.checkpoint)
    committed, engine = len(saved.logs["trade_log"]) if saved else 0, LiveEngine(setup, state)
    # The user's own code gets its state back by seeing every tick again.
    runs_own_code = config.is_custom or setup.prompts.own_fields
    custom = (
        decider if runs_own_code and isinstance(decider, CustomDecider | ModelDecider) else None
    )
    with ExitStack() as stack:
        if custom:
            stored = stack.enter_context(StoredAsker(config.llm, replies.path))
            stack.enter_context(custom.asking(stored))
        played = play(journal, state, replies, partial(engine.retake, decider=custom))
        try:
            steps = [step for n, step in enumerate(played) if n >= committed or state.is_old]
        except Differs as change:
            raise _refusal(config, state, f"{change}. {causes(setup)}") from None
        except DoesNotFit as change:
            raise _refusal(config, state, str(change)) from None
    if len(state.ticks) < committed:
        raise journal.broken(journal.length, "it ends before the run's last decision")
    if setup.mode == "rehearsal":
        _refuse_other_stored_bars(setup, state)
    if saved and state.is_old:  # today's rules write its logs anew
        if differing_logs(saved, steps[:committed], setup.info.source):
            kept = config.paths.out_dir / EARLIER_CHECKPOINT
            shutil.copytree(config.paths.checkpoint, kept, dirs_exist_ok=True)
        no_rows = dict.fromkeys(saved.logs, 0)
        write_checkpoint(config.paths.checkpoint, None, no_rows, saved.settings, {})
    return engine, steps


def differing_logs(saved: Saved, steps: list[Step], source: str) -> list[str]:
    """The names of the checkpoint's logs that are not what these steps give."""
    tables = {name: logs.table_of(name, rows, source) for name, rows in logs.rows_of(steps).items()}
    return [name for name, own in tables.items() if not own.equals(saved.logs.get(name, own[:0]))]


def note_the_terms(recorder: Recorder, setup: RunSetup, inputs: Inputs) -> None:
    """Journal the sizes, the end and the calendar, where they are not those of the last start."""
    state, config, now = recorder.state, setup.config, recorder.now()
    names = [field.name for field in fields(TradingSettings) if field.name != "rates"]
    terms = NewTerms(
        at=now,
        trading=TradingSettings(**{name: getattr(config.verdict, name) for name in names}),
        rates=_own_rates(config),
        end=inputs.period.end,
    )
    if stored := inputs.stored:  # it ends at its last tick, as the backtest that it must equal does
        as_a_backtest: dict[str, object] = {"end": stored.ticks[-1].time}
        if setup.info.leaves_before_missing_days:
            as_a_backtest["missing_days"] = list(stored.data.missing_days)
        if chain := stored.market.chain:
            as_a_backtest["auction_prices"] = dict(stored.market.auction_prices)
            as_a_backtest["moves"] = list(chain.moves)
        terms = terms.model_copy(update=as_a_backtest)
    if not state.terms or terms != state.terms.model_copy(update={"at": now}):
        recorder.record(terms)
    if (calendar := replace(inputs.feed.calendar, inferred={})) != state.calendar:
        recorder.record(NewCalendar(at=now, calendar=calendar))


def _refuse_other_stored_bars(setup: RunSetup, state: LiveState) -> None:
    if len(setup.ticks) < len(state.ticks):
        raise _refusal(setup.config, state, "--end or the data now stops before that")
    seen = state.bars(state.index)
    if not setup.market.minutes[: len(seen)].to_frame().equals(seen.to_frame()):
        raise _refusal(setup.config, state, "the minute bars that it has played have changed")


def _refusal(config: AppConfig, state: LiveState, change: str) -> CheckpointError:
    saved = read_checkpoint(config.paths.checkpoint)
    last = (saved and saved.last_tick) or state.latest
    # Each journal's format came with the next higher format of the checkpoint.
    return refusal(config.paths.checkpoint, last, change, state.start.format_version + 1)
