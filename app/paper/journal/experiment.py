"""What is being tested: written into a journal's first entry, and held to from then on."""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from app import __version__
from app.config import AppConfig, LLMConfig
from app.dataio import Data
from app.paper.journal.chain import Journal
from app.paper.journal.entries import Start
from app.paper.journal.history import save_history
from app.run.setup import RunSetup
from app.storage import formats

_CONFIG = ("index", "every", "delay", "independent_days", "blind", "text_budget", "params")
_LATER_CONFIG = ("fill_gaps", "square_off")  # journals of format 1 lack these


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
            "prompt_edition": setup.prompts.edition,
            "own_fields": sorted(setup.prompts.own_fields),
            "llm": config.llm.shape if config.may_ask else {},
            **{name: getattr(config, name) for name in (*_CONFIG, *_LATER_CONFIG)},
        },
        settings=fixed_settings(setup),
        templates={} if setup.code_decider else setup.prompts.templates,
        inputs=save_history(journal, data, now),
        hourly_labels=data.hourly_labels,
        calendar=replace(data.calendar, inferred={}),
        expiries=dict(data.expiries()),
    )


def setup_of(start: Start, data: Data, prompts_dir: Path | None) -> RunSetup:
    """The same decider, with no key and no server's address. The templates are the journal's."""
    settings = {**start.config, "llm": LLMConfig(**start.config["llm"])}
    if settings.pop("own_fields", None):
        settings["prompts"] = prompts_dir
    setup = RunSetup.of(AppConfig(**settings), data, [])
    prompts = replace(setup.prompts, templates=start.templates or setup.prompts.templates)
    return replace(setup, prompts=prompts, mode=start.mode, rules_version=start.rules_version)


def fixed_settings(setup: RunSetup) -> dict[str, Any]:
    """What a restart must not change, as JSON holds it."""
    config = setup.config
    model = config.llm.shape if config.may_ask else {}
    settings: dict[str, Any] = json.loads(json.dumps(setup.settings | model))
    return settings
