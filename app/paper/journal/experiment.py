"""What is being tested: written into a journal's first entry, and held to from then on."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from app import __version__
from app.config import AppConfig, LLMConfig
from app.dataio import Data
from app.errors import CheckpointError
from app.paper.journal.chain import Journal
from app.paper.journal.entries import Start
from app.paper.journal.history import save_history
from app.run.setup import RunSetup
from app.storage import formats

_CONFIG = ("index", "every", "delay", "independent_days", "blind", "text_budget", "params")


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
            "llm": config.llm.shape if config.may_ask else {},
            **{name: getattr(config, name) for name in _CONFIG},
        },
        settings=_settings(setup),
        templates={} if setup.code_decider else setup.prompts.templates,
        inputs=save_history(journal, data, now),
        hourly_labels=data.hourly_labels,
        calendar=replace(data.calendar, inferred={}),
        expiries=dict(data.expiries()),
    )


def refuse_changes(setup: RunSetup, journal: Journal, start: Start) -> None:
    now = _settings(setup)
    for name, was in start.settings.items():
        if now.get(name, was) == was:  # one that is absent follows from another decider
            continue
        if name in ("prompts", "templates"):
            raise another_test(journal, "a prompt template has changed")
        raise another_test(journal, f"{name} was {was} and is now {now[name]}")


def another_test(journal: Journal, change: str) -> CheckpointError:
    return CheckpointError(
        f"{journal.path} is the record of another test: {change}. "
        "Put that back to go on, or start a new run with another --out-dir."
    )


def setup_of(start: Start, data: Data) -> RunSetup:
    """The same decider, from the journal alone. It has no key and no server's address."""
    settings = {**start.config, "llm": LLMConfig(**start.config["llm"])}
    setup = RunSetup.of(AppConfig(**settings), data, [])
    prompts = replace(setup.prompts, templates=start.templates or setup.prompts.templates)
    return replace(setup, prompts=prompts, mode=start.mode)


def _settings(setup: RunSetup) -> dict[str, Any]:
    config = setup.config
    model = config.llm.shape if config.may_ask else {}
    settings: dict[str, Any] = json.loads(json.dumps(setup.settings | model))
    return settings
