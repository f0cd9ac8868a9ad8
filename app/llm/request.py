"""Build the body of a request from settings, messages and a schema, and work out its cache key.

Users' caches hold these bytes. A change to them makes every stored reply a miss.
"""

import functools
import hashlib
import json
import re
from typing import Any

from pydantic import BaseModel, PydanticUserError

from app.config import LLMConfig
from app.errors import InputError
from app.models.replies import ReplyWithTokens

Messages = list[dict[str, str]]
Request = dict[str, Any]

# This field of a request holds what is sent differently from what was asked. It is stored with the
# reply but is no part of the key. A field that it sets to None is left out.
CHANGES = "sent_with"

_LEFT_OUT = ("title", "default", "discriminator")
NESTED = ("items", "prefixItems", "anyOf", "additionalProperties", "propertyNames")


def build_request(
    config: LLMConfig, messages: Messages, schema: type[BaseModel], model: str | None = None
) -> Request:
    """The body of a chat completion that asks for JSON of `schema`."""
    request: Request = {"model": config.model, "messages": messages}
    if config.response_format == "json_schema":
        name = re.sub(r"[^A-Za-z0-9_-]", "_", schema.__name__)[:64]
        request["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": name, "strict": True, "schema": strict_schema(schema)},
        }
    else:
        if config.response_format == "json_object":
            request["response_format"] = {"type": "json_object"}
        request["messages"] = with_schema(messages, strict_schema(schema))
    for name in ("temperature", "top_p", "seed", "max_tokens"):
        if (value := getattr(config, name)) is not None:
            # 1 and 1.0 are one setting, so they must give one cache key.
            request[name] = float(value) if name in ("temperature", "top_p") else value
    # Asking for the tokens' chances does not change the reply, so it must not change the key.
    if issubclass(schema, ReplyWithTokens) and "logprobs" not in config.extra_body:
        top = config.extra_body.get("top_logprobs", schema.top_logprobs)
        request[CHANGES] = {"logprobs": True, "top_logprobs": top}
    return {**request, **config.extra_body, **({} if model is None else {"model": model})}


def with_schema(messages: Messages, schema: dict[str, Any]) -> Messages:
    """Put a JSON schema into the prompt, for a server that takes none apart from it."""
    told = f"\n\nAnswer with JSON of this schema:\n{json.dumps(schema)}"
    return [{**messages[0], "content": messages[0]["content"] + told}, *messages[1:]]


def as_sent(request: Request) -> Request:
    """The body that goes to the server."""
    changes = request.get(CHANGES, {})
    left_out = {CHANGES, *(name for name, value in changes.items() if value is None)}
    return {name: value for name, value in (request | changes).items() if name not in left_out}


def key_of(request: Request) -> str:
    """Hash what was asked. The address, API key, timeout and refused defaults are left out."""
    asked = {name: value for name, value in request.items() if name != CHANGES}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


@functools.lru_cache(maxsize=32)  # bounded, because some schemas are made anew for each question
def strict_schema(schema: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema as strict servers want it: no references, every object closed and full."""
    try:
        document = schema.model_json_schema()
    except PydanticUserError:
        raise InputError(
            f"{schema.__name__} has a field that JSON cannot hold. Use text, numbers, lists, "
            "enums and other pydantic classes."
        ) from None
    definitions = document.pop("$defs", {})

    def closed(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [closed(option, inside) for option in node]
        if not isinstance(node, dict):
            return node
        node = {name: value for name, value in node.items() if name not in _LEFT_OUT}
        if len(node.get("allOf", ())) == 1:  # how older pydantic writes a described reference
            node |= node.pop("allOf")[0]
        if "$ref" in node:
            name = node.pop("$ref").rpartition("/")[2]
            if name in inside:
                raise InputError(
                    f"{name} holds itself, which a reply's schema cannot. Use a flat list."
                )
            return closed(definitions[name] | node, (*inside, name))
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        node |= {name: closed(node[name], inside) for name in NESTED if name in node}
        if "properties" in node:
            fields = {name: closed(field, inside) for name, field in node["properties"].items()}
            node |= {"properties": fields, "required": [*fields], "additionalProperties": False}
        return node

    return dict(closed(document, ()))
