"""Who decides: a model, the built-in rules, or the user's own class."""

import hashlib
import importlib
import inspect
import logging
import math
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from app.clock import stamp
from app.errors import InputError, InvalidReply
from app.lens import Lens
from app.llm import Asker
from app.market import View
from app.models import Decision, DecisionOutput, Side, SummaryBankNifty, SummaryMorning, TradePlan
from app.prompts import Fields, Prompts

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(frozen=True)
class ModelDecider:
    llm: Asker
    prompts: Prompts
    blind: bool = False

    def decide(self, view: View) -> Decision:
        lens, tag = self._lens(view), stamp(view.time)
        fields = Fields(view, lens, self.prompts.text_budget)
        shown_price = float(fields["last_price"])
        summary: SummaryMorning | SummaryBankNifty | None = None
        try:
            if view.phase == "morning":
                summary = view.morning_summary = self._summary(view, fields)
            if view.phase == "intrahour":
                output = self.llm.ask(
                    self.prompts.messages("intrahour", fields),
                    DecisionOutput,
                    tag=tag,
                    check=lambda output: output.trade.fault(shown_price),
                )
                plan, summary = output.trade, output.summary_banknifty
            else:
                template = "morning_plan" if view.phase == "morning" else "closing"
                plan = self.llm.ask(
                    self.prompts.messages(template, fields),
                    TradePlan,
                    tag=tag,
                    check=lambda plan: plan.fault(shown_price),
                )
        except InvalidReply as fault:
            return Decision(None, summary, str(fault), fields.get("news"))
        return Decision(lens.to_real(plan), summary, None, fields.get("news"))

    def summarise(self, view: View) -> SummaryMorning:
        """The one question that does not depend on the position."""
        return self._summary(view, Fields(view, self._lens(view), self.prompts.text_budget))

    def _summary(self, view: View, fields: Fields) -> SummaryMorning:
        messages = self.prompts.messages("morning_summary", fields)
        return self.llm.ask(messages, SummaryMorning, tag=stamp(view.time))

    def _lens(self, view: View) -> Lens:
        return Lens.blind(view) if self.blind else Lens()


class RuleDecider:
    """Follows hourly momentum until it is stretched. A baseline: no model decides."""

    TARGET, STOP = 0.006, 0.003  # of the last price
    NOT_READ = "Not assessed by the rules."
    digest = "1"  # change it with the rules, so that no run mixes old and new ones

    def decide(self, view: View) -> Decision:
        rows = view.hourly(1)
        if not rows or math.isnan(rows[0].rsi + rows[0].macd + rows[0].signal):
            return Decision(TradePlan.no_trade("Rules: too few hourly rows for RSI and MACD."))
        row = rows[0]
        rising = row.macd > row.signal
        reading = f"Rules: RSI {row.rsi:.1f}, MACD {'above' if rising else 'below'} its signal."
        if rising and 50 < row.rsi < 70:
            plan = self._bracket("long", view.last_price, reading)
        elif not rising and 30 < row.rsi < 50:
            plan = self._bracket("short", view.last_price, reading)
        else:
            plan = TradePlan.no_trade(reading)
        return Decision(plan, self._summary(view, reading, rising, plan))

    def _bracket(self, side: Side, price: float, reason: str) -> TradePlan:
        sign = 1 if side == "long" else -1
        return TradePlan(
            status="Trade",
            brief_reason=reason,
            type=side,
            entry_at=price,
            target=round(price * (1 + sign * self.TARGET), 2),
            stoploss=round(price * (1 - sign * self.STOP), 2),
        )

    def _summary(
        self, view: View, reading: str, rising: bool, plan: TradePlan
    ) -> SummaryMorning | SummaryBankNifty | None:
        strategy = f"Be {plan.side or 'flat'}."
        if view.phase == "intrahour":
            return SummaryBankNifty(
                major_concern=self.NOT_READ,
                sentiment="bullish" if rising else "bearish",
                reasoning=reading,
                trade_strategy=strategy,
                news_summary=self.NOT_READ,
            )
        if view.phase == "morning":
            fields = dict.fromkeys(SummaryMorning.model_fields, self.NOT_READ)
            fields.update(trade_reasoning_banknifty=reading, trade_strategy_banknifty=strategy)
            return SummaryMorning(**fields)
        return None


class CustomDecider:
    """The user's `package.module:Class`, with its failures turned into plain messages."""

    def __init__(self, name: str) -> None:
        self._name = name
        module_name, _, class_name = name.partition(":")
        if not (module_name and class_name):
            raise InputError(f"--decider must be model, rules or package.module:Class, not {name}.")
        if str(Path.cwd()) not in sys.path:  # as `python -m` has it
            sys.path.append(str(Path.cwd()))
        module = self._guarded("to load", lambda: importlib.import_module(module_name))
        self._decider = self._guarded("to start", lambda: getattr(module, class_name)())
        if not callable(getattr(self._decider, "decide", None)):
            raise InputError(f"The decider {name} needs a method decide(self, view).")
        source = inspect.getsourcefile(module)
        self.digest = hashlib.sha256(Path(source).read_bytes()).hexdigest()[:16] if source else ""

    def decide(self, view: View) -> TradePlan:
        at = f"at {stamp(view.time)}"
        plan = self._guarded(at, lambda: self._decider.decide(view))
        if not isinstance(plan, TradePlan):
            raise InputError(
                f"The decider {self._name} returned {type(plan).__name__} {at}. "
                "Return a TradePlan; TradePlan.no_trade(reason) stays flat."
            )
        return plan

    def _guarded(self, when: str, action: Callable[[], Result]) -> Result:
        try:
            return action()
        except Exception as error:
            log.exception("The decider %s failed %s", self._name, when)
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
            place = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
            raise InputError(
                f"The decider {self._name} failed {when}{place}: {type(error).__name__}: {error}. "
                "Mend its name or its code, and run again."
            ) from error
