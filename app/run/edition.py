"""Which edition of the prompts a run uses: the one that its checkpoint or its cache began with."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from app.checkpoint.document import read_settings
from app.config import AppConfig
from app.llm import NotStored, StoredAsker
from app.llm.store import ReplyStore
from app.run.setup import RunSetup


def load_in_its_edition(
    config: AppConfig, load: Callable[[AppConfig], RunSetup] = RunSetup.load
) -> RunSetup:
    edition = config.prompt_edition or read_settings(config.paths.checkpoint).get("prompt_edition")
    if edition is None and _has_replies_of_the_first_release(config):
        first = load(replace(config, prompt_edition=1))
        if _began_with(first):
            return first
    return load(replace(config, prompt_edition=edition))


def _has_replies_of_the_first_release(config: AppConfig) -> bool:
    cache = config.llm.cache
    if not (config.decider_name == "model" and cache and cache.is_file()):
        return False
    with ReplyStore(cache, read_only=True) as store:
        oldest = next(store.replies(), None)
    return oldest is not None and oldest.format == 1


def _began_with(setup: RunSetup) -> bool:
    """Whether the first release stored a reply to this run's first question."""
    llm = setup.config.llm
    with StoredAsker(llm, llm.cache) as stored, contextlib.suppress(NotStored):
        setup.engine(setup.decider(stored)).run(setup.ticks[:1], lambda step: None)
    return 1 in stored.formats
