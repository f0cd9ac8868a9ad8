"""What the rest of a run would ask and cost, with no server and no file written."""

from collections.abc import Callable
from dataclasses import dataclass

from app.budget import estimate_tokens
from app.completion import Schema
from app.config import LLMConfig
from app.deciders import ModelDecider
from app.engine import Engine
from app.llm import Messages
from app.scenario import Scenario
from app.stand_in import stand_in_reply


@dataclass
class Estimate:
    """Counts each question, and gives a stand-in's answer so that the walk can go on."""

    config: LLMConfig
    ticks: int
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def cost(self) -> float | None:
        priced = self.config.price_in is not None
        return self.config.cost(self.prompt_tokens, self.completion_tokens) if priced else None

    def ask(
        self,
        messages: Messages,
        schema: type[Schema],
        *,
        tag: str = "",
        check: Callable[[Schema], str | None] | None = None,
    ) -> Schema:
        reply = stand_in_reply(messages, schema)
        self.calls += 1
        self.prompt_tokens += sum(estimate_tokens(message["content"]) for message in messages)
        self.completion_tokens += estimate_tokens(reply.model_dump_json())
        return reply


def estimate(scenario: Scenario) -> Estimate:
    config, checkpoint = scenario.config, scenario.checkpoint()
    counter = Estimate(config.llm, len(checkpoint.remaining))
    if scenario.code is None:
        decider = ModelDecider(counter, scenario.prompts, config.blind)
        engine = Engine(scenario.market, decider, config.independent_days)
        engine.run(checkpoint.remaining, lambda step: None, checkpoint.book)
    return counter
