"""A language model as the decider."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, create_model

from app.errors import InvalidReply
from app.llm import Asker, Messages
from app.market import View
from app.market.clock import stamp
from app.models import Decision, DecisionOutput, Reply, SummaryBankNifty, SummaryMorning, TradePlan
from app.prompts import Prompts
from app.prompts.blinding import Blinding
from app.prompts.fields import Fields

_PLAN_TEMPLATES = {"morning": "morning_plan", "intrahour": "intrahour", "closing": "closing"}
_SUMMARY, _PLAN, _LEVELS = range(3)  # the order of a tick's questions
_NOT_ASKED = "Not asked: no position can be opened at the close."
_SQUARED_OFF = "Not asked: no position can be opened after the square-off."
_ENTRY_BAND, _FARTHEST = 0.001, 0.03  # of the last price, for levels that are asked for again


@dataclass
class ModelDecider:
    llm: Asker
    prompts: Prompts
    blind: bool = False
    reasks: int = 2

    @contextlib.contextmanager
    def asking(self, model: Asker) -> Iterator[None]:
        """Send this decider's questions to `model` for a while."""
        usual, self.llm = self.llm, model
        try:
            yield
        finally:
            self.llm = usual

    def decide(self, view: View) -> Decision:
        square_off = self.prompts.context.square_off
        if square_off and (view.phase == "closing" or view.time.time() >= square_off):
            return Decision(TradePlan.no_trade(_SQUARED_OFF), asked=False)
        if view.phase == "closing" and view.position is None:
            return Decision(TradePlan.no_trade(_NOT_ASKED), asked=False)
        blinding, tag = self._blinding(view), stamp(view.time)
        fields = self.prompts.fields(view, blinding)
        price = float(fields["last_price"])
        summary: SummaryMorning | SummaryBankNifty | None = None
        try:
            if view.phase == "morning":
                summary = self._summary(fields, tag)
                fields.add_summary(summary)
            messages = self.prompts.messages(_PLAN_TEMPLATES[view.phase], fields)
            answer = self._answer(messages, view, price)
            plan = _plan_in(answer)
            if isinstance(answer, DecisionOutput):
                summary = answer.summary_banknifty
            if mended := plan.fault(price) is not None:
                plan = self._mended(messages, answer, price, tag)
        except InvalidReply as fault:
            return Decision(None, summary, str(fault), fields.news_shown)
        return Decision(blinding.to_real(plan), summary, None, fields.news_shown, mended)

    def summarise(self, view: View) -> SummaryMorning:
        """Ask for the morning's summary, the one question that does not depend on the position."""
        return self._summary(self.prompts.fields(view, self._blinding(view)), stamp(view.time))

    def _summary(self, fields: Fields, tag: str) -> SummaryMorning:
        messages = self.prompts.messages("morning_summary", fields)
        return self.llm.ask(messages, SummaryMorning, tag=tag, step=_SUMMARY)

    def _answer(self, messages: Messages, view: View, price: float) -> TradePlan | DecisionOutput:
        """Ask until the answer's plan can be traded, or needs only other levels."""
        can_mend = self.reasks > 0

        def fault(answer: TradePlan | DecisionOutput) -> str | None:
            plan = _plan_in(answer)
            return None if can_mend and plan.side else plan.fault(price)

        tag = stamp(view.time)
        if view.phase == "intrahour":
            return self.llm.ask(messages, DecisionOutput, tag=tag, check=fault, step=_PLAN)
        return self.llm.ask(messages, TradePlan, tag=tag, check=fault, step=_PLAN)

    def _mended(
        self, messages: Messages, answer: TradePlan | DecisionOutput, price: float, tag: str
    ) -> TradePlan:
        """Ask again for the three levels alone, within bounds that put any answer in order.

        Small models choose a side and then give impossible levels. Asked for the whole plan again,
        they fail the same way or give up the trade. Here the side and the reason stay, and the
        model still picks every number.
        """
        plan = _plan_in(answer)
        levels = self.llm.ask(
            *_levels_question(messages, answer, plan, price),
            tag=tag,
            check=lambda levels: _with_levels(plan, levels).fault(price),
            reasks=self.reasks - 1,  # this question is itself the first of them
            step=_LEVELS,
        )
        return _with_levels(plan, levels)

    def _blinding(self, view: View) -> Blinding:
        return Blinding.blind(view) if self.blind else Blinding()


def _plan_in(answer: TradePlan | DecisionOutput) -> TradePlan:
    return answer.trade if isinstance(answer, DecisionOutput) else answer


def level_bounds(plan: TradePlan, last_price: float) -> dict[str, tuple[int, int]]:
    """Bound each level by whole numbers, as llama.cpp and Ollama enforce no other bounds."""
    price = round(last_price)
    band = max(1, round(last_price * _ENTRY_BAND))
    reach = max(band + 1, round(last_price * _FARTHEST))
    below, above = (price - reach, price - band - 1), (price + band + 1, price + reach)
    target, stoploss = (above, below) if plan.side == "long" else (below, above)
    return {"entry_at": (price - band, price + band), "target": target, "stoploss": stoploss}


def _levels_question(
    messages: Messages, answer: BaseModel, plan: TradePlan, last_price: float
) -> tuple[Messages, type[Reply]]:
    """Give the conversation so far with the new question, and the schema of its answer."""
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


def _with_levels(plan: TradePlan, levels: Reply) -> TradePlan:
    return plan.model_copy(update={name: float(level) for name, level in levels})
