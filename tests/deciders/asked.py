"""The engine and a decider over some ticks, with a stand-in for the model and no socket or file."""

import json
from functools import cache
from typing import NamedTuple

from app.backtest.period import Period
from app.backtest.setup import RunSetup, ticks_for, with_stated_settings
from app.config import AppConfig, LLMConfig
from app.dataio import load_data
from app.llm.asking import Reasker
from app.llm.store import StoredReply
from tests.support.model_server import coin_flips, completion, prompt_of
from tests.support.paths import SAMPLE


class Asked(NamedTuple):
    requests: list
    steps: list

    @property
    def prompts(self):
        return list(map(prompt_of, self.requests))

    @property
    def trades(self):
        changes = (change for step in self.steps for change in step.changes)
        return [change.state for change in changes if change.event == "exit"]


class _Model(Reasker):
    def __init__(self, config, respond):
        super().__init__(config)
        self.respond, self.requests = respond, []

    def _reply(self, request, use):
        self.requests.append(request)
        body = completion(json.dumps(self.respond(request))).body
        return StoredReply.of(json.dumps(request), json.dumps(body), 0.0)


@cache
def sample():
    return load_data(SAMPLE)


def asked(end="2023-12-29", respond=coin_flips, data=None, reasks=2, market=None, **settings):
    """By default on three days of the sample. `settings` are those of AppConfig."""
    data, llm = data or sample(), LLMConfig(model="stand-in", reasks=reasks)
    config = with_stated_settings(AppConfig(llm=llm, **settings))
    ticks = Period.parse(None, end).select(ticks_for(config, data))
    setup = RunSetup.of(config, data, ticks, market)
    model, steps = _Model(llm, respond), []
    setup.engine(setup.decider(model)).run(setup.ticks, steps.append)
    return Asked(model.requests, steps)
