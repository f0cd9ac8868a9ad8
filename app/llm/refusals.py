"""Send the nearest request that a server accepts, when it refuses one of our defaults.

A reply is stored under the key of the request as it was first asked, with the changes beside it.
So a resume, a cache, a replay and a journal find it without knowing what the server refuses.
"""

import re
from collections.abc import Callable
from typing import Any

from app.config import LLMConfig
from app.llm.failures import ModelServerError
from app.llm.request import CHANGES, NESTED, Request, as_sent, with_schema

_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
# What can be given up, and the words by which an error names it. Where an error names two, the
# first goes first: some Claude models take either a temperature or a top-p.
_NAMED_BY = {
    "logprobs": r"log_?prob",
    "top_p": r"\btop.?p\b",
    "temperature": r"temperature",
    "bounds": "|".join(_BOUNDS),
    "json_schema": r"schema|response.?format|structured output",
    "json_object": r"json.?(object|mode|output)|response.?format",
}
_INSTEAD = {
    "logprobs": "to give token probabilities, so its replies come without them",
    "top_p": "the default top-p, so it uses its own",
    "temperature": "the default temperature, so it uses its own",
    "bounds": "bounds in a schema, so it is told them in words. They are still checked here",
    "json_schema": "our JSON schema, so the prompt holds it. Replies are still checked here",
}


class Refusals:
    """Learns what each model refuses, by one unpaid request for each. Threads may share one."""

    def __init__(self, config: LLMConfig, send: Callable[[Request], tuple[str, float]]) -> None:
        self._config, self._send = config, send
        # A server may take one schema and refuse another, so each model and schema has its list.
        self._known: dict[tuple[str, str], list[str]] = {}

    def send(self, request: Request, schema: str) -> tuple[Request, str, float]:
        """Return `request` with the changes that got it answered, the reply and its seconds."""
        asked_of = request["model"], schema
        refused = [*self._known.get(asked_of, ())]
        for name in refused:
            request = self._without(name, request) or request
        while True:
            try:
                body, seconds = self._send(as_sent(request))
            except ModelServerError as error:
                name, request = self._giving_way(error, request)
                refused.append(name)
            else:
                self._known[asked_of] = refused  # only after success, as an error can be misread
                return request, body, seconds

    def _giving_way(self, error: ModelServerError, request: Request) -> tuple[str, Request]:
        """Give up the first default that `error` names, or raise `error` if it names none."""
        for name, words in _NAMED_BY.items():
            named = re.search(words, error.refusal, re.IGNORECASE)
            if named and (nearest := self._without(name, request)):
                return name, nearest
        raise error

    def _without(self, name: str, request: Request) -> Request | None:
        """Return `request` without the default `name`, or None if it has no such default."""
        sent = as_sent(request)
        if name not in ("bounds", "json_schema", "json_object"):
            fields = ("logprobs", "top_logprobs") if name == "logprobs" else (name,)
            changes = dict.fromkeys(sent.keys() & fields)
        elif "response_format" in self._config.extra_body:
            return None
        else:
            changes = _looser_format(name, sent)
        nearest = {**request, CHANGES: request.get(CHANGES, {}) | changes}
        return nearest if as_sent(nearest) != sent and obeys(nearest, self._config) else None


def obeys(request: Request, config: LLMConfig) -> bool:
    """Whether the changes to `request` leave every setting that the user typed as it is."""
    changes = request.get(CHANGES, {})
    dropped = {name for name, value in changes.items() if value is None}
    if "messages" in changes:  # the schema went into the prompt
        dropped.add("response_format")
    return not dropped & config.typed


def notes_on(request: Request) -> list[str]:
    """Tell the user of each default that was given up to get a stored request answered."""
    changes = request.get(CHANGES, {})
    refused = [name for name in _INSTEAD if name in changes and changes[name] is None]
    if "response_format" in changes:
        refused.append("json_schema" if "messages" in changes else "bounds")
    return [f"{request['model']} refuses {_INSTEAD[name]}." for name in refused]


def _looser_format(name: str, sent: Request) -> Request:
    """The changes that give up a schema's bounds, the schema, or JSON mode."""
    given = sent.get("response_format") or {}
    if given.get("type") == name == "json_object":
        return {"response_format": None, "messages": sent["messages"]}
    if given.get("type") != "json_schema" or name == "json_object":
        return {}
    named = given["json_schema"]
    if name == "bounds":
        unbounded = {**named, "schema": _unbounded(named["schema"])}
        return {"response_format": {**given, "json_schema": unbounded}}
    messages = with_schema(sent["messages"], named["schema"])
    return {"response_format": {"type": "json_object"}, "messages": messages}


def _unbounded(node: Any) -> Any:
    """A part of a schema, with each bound moved into the description of its field."""
    if isinstance(node, list):
        return [_unbounded(option) for option in node]
    if not isinstance(node, dict):
        return node
    rest = {name: value for name, value in node.items() if name not in _BOUNDS}
    rest |= {name: _unbounded(node[name]) for name in NESTED if name in node}
    if "properties" in node:
        rest["properties"] = {name: _unbounded(one) for name, one in node["properties"].items()}
    if bounds := ", ".join(f"{name} {node[name]}" for name in _BOUNDS if name in node):
        rest["description"] = f"{node.get('description', '')} ({bounds})".strip()
    return rest
