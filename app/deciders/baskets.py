"""A language model that chooses a structure of options at each tick."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, create_model

from app.deciders.model import ModelDecider
from app.errors import InvalidReply
from app.market import View
from app.market.clock import stamp
from app.models import BasketPlan, Decision, Reply
from app.prompts.basket_fields import KEEP, NOT_ASKED, BasketFields
from app.prompts.structures import STOPS, STRUCTURES, legs_of

_LONGEST_REASON = 400  # characters. A small model may otherwise never end its sentence


@dataclass
class BasketDecider(ModelDecider):
    lots: int = 1

    def decide(self, view: View) -> Decision:
        fields = self.prompts.fields(view, self._blinding(view))
        assert isinstance(fields, BasketFields)
        if view.phase == "closing" or view.time.time() >= fields.exit_time:
            return _not_asked(f"every basket is closed at {fields.exit_time:%H:%M}")
        if view.waiting:  # the prompt would show a position that is about to change
            return _not_asked("its last plan is still on its way")
        if not (view.basket or fields.offer.structures):
            return _not_asked("no option near the money has a recent price")
        messages = self.prompts.messages("plan", fields)
        schema = _schema(fields.choices, fields.offer.widest)
        try:
            answer = dict(self.llm.ask(messages, schema, tag=stamp(view.time)))
        except InvalidReply as fault:
            return Decision(None, fault=str(fault), news=fields.news_shown)

        choice = answer["choice"]
        reason = f"{choice}: {answer['reason']}"
        if choice in STRUCTURES:
            legs = legs_of(choice, answer["width"], answer["stop_pct"], self.lots)
            plan = BasketPlan(legs=legs, exit_at=fields.exit_time, reason=reason)
        else:
            plan = BasketPlan.keep(reason) if choice == KEEP else BasketPlan.close(reason)
        return Decision(plan, news=fields.news_shown)


def _not_asked(why: str) -> Decision:
    return Decision(BasketPlan.keep(f"{NOT_ASKED}: {why}."), asked=False)


@lru_cache
def _schema(choices: tuple[str, ...], widest: int) -> type[Reply]:
    """Allow only tradable answers, in whole numbers, as local servers bound no others."""
    fields: dict[str, Any] = {
        "reason": (str, Field(max_length=_LONGEST_REASON)),
        "choice": (Literal[choices], ...),
        "width": (int, Field(ge=1, le=widest)),
        "stop_pct": (int, Field(ge=STOPS[0], le=STOPS[-1])),
    }
    return create_model("BasketChoice", __base__=Reply, **fields)
