"""A language model as the decider."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from app.deciders import mending
from app.errors import InvalidReply
from app.llm import Asker, Messages
from app.market import View
from app.market.clock import stamp
from app.models import Decision, DecisionOutput, SummaryBankNifty, SummaryMorning, TradePlan
from app.prompts import Prompts
from app.prompts.blinding import Blinding
from app.prompts.fields import Fields

_PLAN_TEMPLATES = {"morning": "morning_plan", "intrahour": "intrahour", "closing": "closing"}
_SUMMARY, _PLAN, _LEVELS = range(3)  # the order of a tick's questions
_NOT_ASKED = "Not asked: no position can be opened at the close."
_SQUARED_OFF = "Not asked: no position can be opened after the square-off."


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
        plan = _plan_in(answer)
        levels = self.llm.ask(
            *mending.levels_question(messages, answer, plan, price),
            tag=tag,
            check=lambda levels: mending.with_levels(plan, levels).fault(price),
            reasks=self.reasks - 1,  # this question is itself the first of them
            step=_LEVELS,
        )
        return mending.with_levels(plan, levels)

    def _blinding(self, view: View) -> Blinding:
        return Blinding.blind(view) if self.blind else Blinding()


def _plan_in(answer: TradePlan | DecisionOutput) -> TradePlan:
    return answer.trade if isinstance(answer, DecisionOutput) else answer
