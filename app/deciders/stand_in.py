"""Replies for walking the real prompts with no model: the dry run's and the audit's.

They are never logged or judged. They only make positions and memory appear in later prompts.
"""

import json
import math
import random
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from app.errors import InvalidReply
from app.llm import Messages
from app.llm.completion import Schema
from app.llm.request import strict_schema
from app.models import TradePlan

_TEXT = "A stand-in's text. " * 7  # about as long as the sentence or two that is asked for


class Asked(NamedTuple):
    tag: str
    messages: Messages
    reply: BaseModel


class StandIn:
    """A substitute for the model client, which keeps what it was asked."""

    def __init__(self) -> None:
        self.asked: list[Asked] = []

    def ask(
        self,
        messages: Messages,
        schema: type[Schema],
        *,
        tag: str = "",
        check: Callable[[Schema], str | None] | None = None,
        reasks: int | None = None,
        step: int = 0,
        model: str | None = None,
    ) -> Schema:
        """Make up a reply. The same messages always get the same one."""
        prompt = "\n".join(message["content"] for message in messages)
        prices = re.findall(r"Last price: (\d+(?:\.\d+)?)", prompt)
        price = float(prices[-1]) if prices else None
        made_up = _value(strict_schema(schema), random.Random(prompt), price)
        try:
            reply = schema.model_validate_json(json.dumps(made_up))
        except ValidationError:  # a rule of the user's own, which the JSON schema does not show
            self.asked.append(Asked(tag, messages, TradePlan.no_trade(_TEXT)))
            raise InvalidReply(f"the stand-in cannot make up a {schema.__name__}") from None
        self.asked.append(Asked(tag, messages, reply))
        return reply


def _value(node: dict[str, Any], dice: random.Random, price: float | None) -> Any:
    """A value that fits a part of a JSON schema."""
    if "anyOf" in node:
        return _value(node["anyOf"][0], dice, price)
    if choices := node.get("enum", [node["const"]] if "const" in node else []):
        return dice.choice(choices)
    match node.get("type"):
        case "object":
            fields = node.get("properties", {})
            made_up = {name: _value(field, dice, price) for name, field in fields.items()}
            is_a_plan = fields.keys() == TradePlan.model_fields.keys()
            return _plan(dice, price) if is_a_plan and price else made_up
        case "array":
            items = node.get("prefixItems") or [node.get("items", {})] * node.get("minItems", 1)
            return [_value(item, dice, price) for item in items]
        case "integer" | "number":
            high = node.get("maximum", node.get("exclusiveMaximum"))
            low = node.get("minimum", node.get("exclusiveMinimum", 0 if high is None else high - 1))
            middle = low + 1 if high is None else (low + high) / 2
            return math.floor(middle) if node["type"] == "integer" else middle
        case "boolean":
            return dice.random() < 0.5
    return _TEXT[: node.get("maxLength")]


def _plan(dice: random.Random, price: float) -> dict[str, Any]:
    side, reach = dice.choice([("long", 0.004), ("short", -0.004)])
    return {
        "status": dice.choice(["Trade", "Trade", "Trade", "No trade"]),
        "brief_reason": _TEXT,
        "type": side,
        "entry_at": price,
        "target": round(price * (1 + reach), 2),
        "stoploss": round(price * (1 - reach), 2),
    }
