"""Asking again for a plan's three levels alone, within bounds that put any answer in order.

Small models choose a side and then give impossible levels. Asked for the whole plan again, they
fail the same way or give up the trade. Here the side and the reason stay, and the model still picks
every number.
"""

from typing import Any

from pydantic import BaseModel, Field, create_model

from app.llm import Messages
from app.models import Reply, TradePlan

_ENTRY_BAND, _FARTHEST = 0.001, 0.03  # of the last price


def level_bounds(plan: TradePlan, last_price: float) -> dict[str, tuple[int, int]]:
    """Bound each level by whole numbers, as llama.cpp and Ollama enforce no other bounds."""
    price = round(last_price)
    band = max(1, round(last_price * _ENTRY_BAND))
    reach = max(band + 1, round(last_price * _FARTHEST))
    below, above = (price - reach, price - band - 1), (price + band + 1, price + reach)
    target, stoploss = (above, below) if plan.side == "long" else (below, above)
    return {"entry_at": (price - band, price + band), "target": target, "stoploss": stoploss}


def levels_question(
    messages: Messages, answer: BaseModel, plan: TradePlan, last_price: float
) -> tuple[Messages, type[Reply]]:
    """The conversation so far with the new question, and the schema of its answer."""
    bounds = level_bounds(plan, last_price)
    ranges = ", ".join(f"{name} from {low} to {high}" for name, (low, high) in bounds.items())
    question = (
        f"Those levels cannot be used: {plan.fault(last_price)}. Your {plan.side} stands. "
        f"Send only its three levels as JSON, in whole numbers: {ranges}.\n"
        f"Last price: {last_price:.2f}"
    )
    fields: dict[str, Any] = {
        name: (int, Field(ge=low, le=high)) for name, (low, high) in bounds.items()
    }
    conversation = [
        *messages,
        {"role": "assistant", "content": answer.model_dump_json()},
        {"role": "user", "content": question},
    ]
    return conversation, create_model("Levels", __base__=Reply, **fields)


def with_levels(plan: TradePlan, levels: Reply) -> TradePlan:
    return plan.model_copy(update={name: float(level) for name, level in levels})
