"""Sending a custom decider's questions, from `view.ask` and `view.forecast`, to the model."""

import inspect
import itertools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from app.errors import BankNiftyError, InputError
from app.llm import Asker, NotStored
from app.llm.completion import storable
from app.market import View
from app.prompts.forecast import Forecast, SkillPrompts


class Questions:
    """The questions of one tick, numbered in the order in which they are asked."""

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
        if view.phase == "closing" or ahead > view.hours.close:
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
