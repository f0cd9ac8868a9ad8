"""The user's own class as the decider, and the questions that it puts to the run's model."""

import contextlib
import copy
import importlib
import inspect
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from app.config import Traded
from app.errors import BankNiftyError, InputError, InvalidReply
from app.llm import Asker, NotStored
from app.llm.completion import storable
from app.market import View
from app.market.clock import stamp
from app.models import BasketPlan, Decision, TradePlan
from app.prompts.forecast import Forecast, SkillPrompts
from app.user_code import SharedState, guarded, look_in_working_directory


@dataclass(frozen=True)
class Strategy:
    """The user's code, loaded and checked."""

    name: str
    make: Callable[[], Any]  # gives an instance that has seen no tick

    @classmethod
    def load(cls, given: object, name: str, params: Mapping[str, Any]) -> "Strategy":
        """Load `given`, which is "package.module:Class", a class or an instance."""
        found: Any = _imported(name) if isinstance(given, str) else given
        if isinstance(given, str) or inspect.isclass(found):
            arguments = checked_parameters(found, name, params)
            # Copied, so that no instance sees what another did to a list among them.
            strategy = cls(name, lambda: found(**copy.deepcopy(arguments)))
        elif params:
            raise InputError(f"params go to a class, but the decider is an instance of {name}.")
        else:
            strategy = cls(name, lambda: copy.deepcopy(found))  # the user's own stays unused
        if not callable(getattr(strategy.instance(), "decide", None)):
            raise InputError(f"The decider {name} needs a method decide(self, view).")
        return strategy

    def instance(self) -> Any:
        return guarded(f"The decider {self.name}", "to start", self.make)


class CustomDecider:
    """The decider that asks the user's class. `side_by_side` means that days will run at once."""

    def __init__(
        self,
        strategy: Strategy,
        model: Asker | None,
        prompts: SkillPrompts,
        independent_days: bool,
        side_by_side: bool = False,
    ) -> None:
        self._strategy, self._model, self._independent_days = strategy, model, independent_days
        self._prompts = prompts  # for `view.forecast`
        self._instances: dict[date | None, Any] = {}  # one for each independent day under way
        self._shared = SharedState(type(strategy.instance())) if side_by_side else None

    @contextlib.contextmanager
    def asking(self, model: Asker) -> Iterator[None]:
        """Send the strategy's questions to `model` for a while."""
        usual, self._model = self._model, model
        try:
            yield
        finally:
            self._model = usual

    def decide(self, view: View) -> TradePlan | BasketPlan | Decision:
        day = view.time.date() if self._independent_days else None
        if day not in self._instances:
            self._instances[day] = self._strategy.instance()
        instance = self._instances[day]
        if day and view.phase == "closing":
            del self._instances[day]

        who, at = f"The decider {self._strategy.name}", stamp(view.time)
        questions = Questions(self._model, at)
        view = view.with_asker(questions, partial(questions.forecast, self._prompts))
        try:
            plan = guarded(who, f"at {at}", lambda: instance.decide(view))
        except InvalidReply as fault:
            return Decision(None, fault=storable(str(fault)))
        finally:
            questions.raise_any_stop()
            if self._shared and (name := self._shared.changed()):
                raise InputError(
                    f"{who} changed {name}, which all days share. With --workers, a day could "
                    "then see a later day's prices. Keep it on self, or leave --workers out."
                )
        if not isinstance(plan, (TradePlan, BasketPlan)):
            raise InputError(
                f"{who} returned {type(plan).__name__} at {at}. "
                "Return a TradePlan; TradePlan.no_trade(reason) stays flat. "
                "With --trade basket, return a BasketPlan; BasketPlan.keep() changes nothing."
            )
        if (reason := storable(str(plan.brief_reason))) != plan.brief_reason:
            name = "reason" if isinstance(plan, BasketPlan) else "brief_reason"
            plan = plan.model_copy(update={name: reason})
        # The plan may be the model's, and then an impossible one is no fault of the code.
        return Decision(plan) if questions.asked else plan


class Questions:
    """One tick's calls of `view.ask` and `view.forecast`, numbered in the order of asking."""

    def __init__(self, model: Asker | None, tag: str) -> None:
        self._model, self._tag = model, tag
        self._steps = itertools.count()
        self.asked = False  # whether the model had a part in this tick's plan
        self._stop: Exception | None = None

    def __call__(
        self,
        messages: Any,
        schema: Any,
        check: Callable[[Any], str | None] | None,
        model: str | None = None,
    ) -> Any:
        self.raise_any_stop()
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        if not (messages and isinstance(messages, list) and all(map(_is_message, messages))):
            raise TypeError('view.ask takes text, or a list of {"role": ..., "content": text}')
        if not (inspect.isclass(schema) and issubclass(schema, BaseModel)):
            raise TypeError("view.ask takes a subclass of pydantic's BaseModel as its schema")
        if not (model is None or (isinstance(model, str) and model.isprintable())):
            raise TypeError("view.ask takes a model's name as text")
        messages = [
            {
                key: storable(text) if isinstance(text, str) else text
                for key, text in message.items()
            }
            for message in messages
        ]
        try:
            if self._model is None:
                raise InputError(
                    f"The decider asked a model at {self._tag}, but none is named. "
                    "Set OPENAI_MODEL in .env, or pass --model NAME."
                )
            self.asked, step = True, next(self._steps)
            return self._model.ask(
                messages, schema, tag=self._tag, check=check, step=step, model=model
            )
        except (BankNiftyError, NotStored, OSError) as stop:
            self._stop = stop
            raise

    def forecast(self, prompts: SkillPrompts, view: View) -> float | None:
        """Ask what `banknifty skill` asks at this moment, so that one cache serves both."""
        ahead = view.time + timedelta(minutes=prompts.of_a_run.context.every)
        trades_by_then = any(start < ahead and view.time < end for start, end in view.hours.parts)
        if view.phase == "closing" or ahead > view.hours.close or not trades_by_then:
            return None
        forecast: Forecast = self(prompts.forecast(view), Forecast, None)
        return forecast.probability_up

    def raise_any_stop(self) -> None:
        """Stop the run at a spent budget or a failed server, even if the user's code caught it.

        Otherwise that code would go on to a decision which the model never had a part in.
        """
        if self._stop:
            raise self._stop


def _is_message(message: object) -> bool:
    return isinstance(message, dict) and all(
        isinstance(message.get(key), str) for key in ("role", "content")
    )


def stated_settings(decider: object) -> dict[str, str]:
    """The `every` and `trade` that a decider's class states, as defaults for those settings.

    Only text counts, as a class may have a method or a number by either name.
    """
    found = _imported(decider) if isinstance(decider, str) and ":" in decider else decider
    every, trade = getattr(found, "every", None), getattr(found, "trade", None)
    stated = {"every": every} if isinstance(every, str) else {}
    return stated | (
        {"trade": trade} if isinstance(trade, str) and trade in get_args(Traded) else {}
    )


def _imported(name: str) -> Any:
    module_name, _, class_name = name.partition(":")
    if not (module_name and class_name):
        raise InputError(f"--decider must be model, rules or package.module:Class, not {name}.")
    look_in_working_directory()
    who, here = f"The decider {name}", Path.cwd()
    module = guarded(who, "to load", lambda: importlib.import_module(module_name))
    os.chdir(here)  # the module may have left it, and the user's paths start there
    return guarded(who, "to start", lambda: getattr(module, class_name))


def checked_parameters(
    make: Callable[..., Any], decider: str, params: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments for `make`, each converted to the type that it is annotated with."""
    if not (params and callable(make)):
        return {}
    taken = inspect.signature(make).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    arguments = {}
    for name, value in params.items():
        if name not in taken and not takes_any:
            raise InputError(
                f"--param {name}: the decider {decider} has no such parameter. "
                f"It takes {', '.join(taken) or 'none'}."
            )
        annotation = taken[name].annotation if name in taken else Any
        try:
            arguments[name] = TypeAdapter(annotation).validate_python(value)
        except ValidationError as error:
            rule = error.errors()[0]["msg"].removeprefix("Input ")
            raise InputError(f"--param {name} of {decider} {rule}: it is {value!r}.") from None
        except (PydanticUserError, NameError):  # no annotation, or one that pydantic cannot check
            arguments[name] = value
    return arguments
