"""What is being tested: written into a journal's first entry, and held to from then on."""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from app import __version__
from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, VerdictSettings
from app.dataio import Data
from app.paper.journal.chain import Journal
from app.paper.journal.entries import Start
from app.paper.journal.history import save_history
from app.paper.journal.state import row_key
from app.results import RunInfo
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
