"""Read a server's reply: its text, its tokens, and the answer that the text holds.

The answer is the JSON that ends the text, and never a draft from the model's thinking.
"""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from app.errors import InvalidReply
from app.llm.request import strict_schema
from app.llm.tokens import Usage
from app.models.replies import ReplyWithTokens, Token

Schema = TypeVar("Schema", bound=BaseModel)

_CHANCES_KEPT = 256  # tokens at the end of a reply
_MOST_TOKENS = 10**9  # a larger count is a server's slip, such as -1 sent as 2^64 - 1
# The content filters' codes at Azure, OpenAI (two) and Alibaba. OpenRouter and DeepSeek give words.
_FILTER_CODES = (
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "data_inspection_failed",
)
_FILTER_WORDS = ("moderation", "content exists risk")

# These faults go into requests, so they are part of cache keys.
_NOT_JSON = "the reply was not one whole JSON object"
_UNCLEAR = "the reply must end with one JSON object, with no tags around it"
_RIVALS = "the reply held two different answers, and must hold only your own"
# Each of pydantic's faults is put in fixed words, so that no upgrade of pydantic changes a key.
_FAULTS = {
    "missing": "is missing",
    "extra_forbidden": "is not a field of the schema",
    "finite_number": "must be a finite number",
    "float_type": "must be a number",
    "int_type": "must be a whole number",
    "string_type": "must be a string",
    "model_type": "must be an object",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
}
_FAULTS_SINCE_3 = {
    "string_too_long": "is too long: it may have at most {max_length} characters",
    "string_too_short": "is too short: it needs at least {min_length} characters",
    "string_pattern_mismatch": "must match {pattern}",
    "too_long": "may have at most {max_length} items",
    "too_short": "needs at least {min_length} items",
    "greater_than": "must be over {gt}",
    "less_than": "must be under {lt}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "enum": "must be {expected}",
    "bool_type": "must be true or false",
    "list_type": "must be a list",
    "value_error": "breaks a rule: {error}",
}

# Models wrap their thinking in tags of many names, so a tag is known by its shape alone.
_TAG = re.compile(r"[<\[◁][|/]?[\w:]+\|?[>\]▷]")
_CLOSING_TAG = re.compile(r"[<\[◁]/[\w:]+[>\]▷]|<\|\w*end\w*\|>|<\w+\|>")
# Only a tag that is known to end thinking makes the plan before it a draft.
_END_OF_THINKING = re.compile(
    r"[<\[◁](?:/|\|end_)[\w:]*(?:think|thought|reason)\w*\|?[>\]▷]"
    r"|final<\|message\|>|assistantfinal|<channel\|>",  # gpt-oss (two) and Gemma
    re.IGNORECASE,
)
_START_OF_THINKING = re.compile(
    r"[<\[◁](?:\|start_)?[\w:]*(?:think|thought|reason)\w*\|?[>\]▷]|analysis<\|message\|>",
    re.IGNORECASE,
)
_THINKING = re.compile(
    f"(?:{_START_OF_THINKING.pattern}).*?(?:{_END_OF_THINKING.pattern})", re.IGNORECASE | re.DOTALL
)
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_STARTS = 500  # only the last ones are tried, so a reply full of braces is quick to refuse


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage
    fault: str | None = None  # why the reply cannot be used, whatever its text says
    thinking: str = ""  # the reasoning field
    is_reasoning: bool = False  # there was no content, so `text` is the reasoning field
    cut_off: bool = False  # the reply reached the limit on tokens
    rejected: bool = False  # the server refused only this question, so a run can go on
    filtered: bool = False  # the server would not show the prompt to the model
    server_failed: bool = False  # the body is no reply at all. Earlier releases stored some
    unfinished: bool = False  # the server failed while the model was writing
    from_ollama: bool = False
    logprobs: Any = None  # as the server sent them

    @classmethod
    def from_body(cls, body: str) -> "Completion":
        """Read a response, and take no field for granted, because servers leave some out."""
        document = _document(body)
        choices, usage = document.get("choices"), _usage(_object(document.get("usage")))
        if not choices and (rejection := _rejection(error_in(body), usage)):
            return rejection
        choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
        message, ending = _object(choice.get("message")), choice.get("finish_reason")
        content, refusal = _text(message.get("content")), _text(message.get("refusal"))
        reasoning = _text(message.get("reasoning_content")) or _text(message.get("reasoning"))
        fault = None
        if refusal or ending == "content_filter":
            fault = "the reply was a refusal"
        elif ending == "length":
            fault = "the reply was cut off before its end, so it must be shorter"
        elif not (content or reasoning):
            fault = "the reply was empty"
        unfinished = ending in ("error", "insufficient_system_resource")
        # Gemini leaves the message out where a filter or the limit on tokens ended the reply.
        answered = bool(message) or str(ending).startswith(("content_filter", "length"))
        return cls(
            content or reasoning or refusal,
            usage,
            fault,
            reasoning,
            is_reasoning=not content,
            cut_off=ending == "length",
            server_failed=unfinished or not answered,
            unfinished=unfinished,
            from_ollama=document.get("system_fingerprint") == "fp_ollama",
            logprobs=_object(choice.get("logprobs")).get("content"),
        )

    def parse(self, schema: type[Schema], format: int) -> Schema:
        """Return the answer, or raise InvalidReply in words fit to send back to the model.

        Args:
            schema: the class that the answer must fit.
            format: the format in which the reply was first stored.
        """
        if self.fault:
            raise InvalidReply(self.fault)
        if self.is_reasoning and not _is_json(self.text):
            raise InvalidReply("the reply held thinking but no answer")
        answer = _final_json(self.text)
        try:
            reply = _validated(answer, schema, _FAULTS)
        except InvalidReply:
            # The reply to an earlier release's second try is stored under that release's words.
            if format < 3:
                raise
            respelled = _respelled(json.loads(answer), strict_schema(schema))
            reply = _validated(json.dumps(respelled), schema, _FAULTS | _FAULTS_SINCE_3)
        if answer != self.text:
            _require_one_answer(self.text)
        # After thinking, the tokens' chances only echo the thinking, and say nothing of the odds.
        if isinstance(reply, ReplyWithTokens) and not self.thinking:
            reply._tokens = _tokens(self.logprobs)
        return reply


def with_last_chances(body: str) -> str:
    """Drop the chances of all but a reply's last tokens. Those of long thinking fill megabytes."""
    logprobs = Completion.from_body(body).logprobs
    if not isinstance(logprobs, list) or len(logprobs) <= _CHANCES_KEPT:
        return body
    document = json.loads(body)
    document["choices"][0]["logprobs"]["content"] = logprobs[-_CHANCES_KEPT:]
    return json.dumps(document)


def error_in(body: str) -> dict[str, Any]:
    """A failed request's `message` and `code`, wherever its server puts them."""
    document = _document(body)
    error = document.get("error")
    if isinstance(error, dict):
        return error
    return {**document, "message": error or document.get("message") or document.get("detail")}


def storable(text: str) -> str:
    """Replace each half of a surrogate pair, which JSON allows but no file or request can hold."""
    return text.encode(errors="replace").decode()


def _document(body: str) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(document, list) and document:  # Gemini's errors
        return {"error": _object(document[0]).get("error")}
    return _object(document)


def _rejection(error: dict[str, Any], usage: Usage) -> Completion | None:
    if error.get("code") == "json_validate_failed":  # Groq
        return Completion(_text(error.get("failed_generation")), usage, _NOT_JSON, rejected=True)
    message = _text(error.get("message"))
    if (
        error.get("code") in _FILTER_CODES
        or any(words in message.lower() for words in _FILTER_WORDS)
        or "flagged_input" in _object(error.get("metadata"))
    ):
        fault = "a refusal: the server's content filter stopped the prompt"
        return Completion(message, usage, fault, rejected=True, filtered=True)
    return None


def _usage(counts: dict[str, Any]) -> Usage:
    prompt, written = _count(counts.get("prompt_tokens")), _count(counts.get("completion_tokens"))
    if prompt is None:
        return Usage(None, written)
    details = _object(counts.get("prompt_tokens_details"))
    cached = (
        _count(details.get("cached_tokens"))
        or _count(counts.get("prompt_cache_hit_tokens"))  # DeepSeek
        or _count(counts.get("cache_read_input_tokens"))  # gateways to Anthropic
    )
    to_cache = (
        _count(details.get("cache_write_tokens"))
        or _count(counts.get("cache_creation_input_tokens"))  # gateways to Anthropic
        or 0
    )
    if max(cached or 0, to_cache) > prompt:  # this server counts the cache's parts apart
        return Usage(prompt + (cached or 0) + to_cache, written, cached, to_cache)
    total = _count(counts.get("total_tokens")) or 0
    if total > prompt + (written or 0):  # Gemini counts thinking in the total alone
        written = total - prompt
    return Usage(prompt, written, cached, to_cache)


def _tokens(logprobs: Any) -> tuple[Token, ...]:
    """Read OpenAI's list of log probabilities. Anything of another shape gives no tokens."""
    try:
        return tuple(map(_token, logprobs))
    except (TypeError, KeyError, AttributeError, OverflowError):
        return ()


def _token(entry: dict[str, Any]) -> Token:
    # The token that was drawn need not be among the likeliest, so it is added to them.
    options = [*(entry.get("top_logprobs") or ()), entry]
    chances = {
        storable(option["token"]): min(math.exp(option["logprob"]), 1.0)
        for option in options
        if not math.isnan(option["logprob"])
    }
    return Token(storable(entry["token"]), chances)


def _validated(answer: str, schema: type[Schema], wording: dict[str, str]) -> Schema:
    try:
        return schema.model_validate_json(answer, strict=True)
    except ValidationError as invalid:
        faults = []
        for error in invalid.errors()[:5]:
            place = ".".join(map(str, error["loc"]))[:80] or "the reply"
            words = wording.get(error["type"], "has a value that the schema does not allow")
            limits = defaultdict(str, error.get("ctx", {}))
            faults.append(f"{place} {words.format_map(limits)}")
        raise InvalidReply("; ".join(faults)) from None


def _respelled(value: Any, node: dict[str, Any]) -> Any:
    """Give each choice in `value` the capitals that its schema has: "No Trade" is "No trade"."""
    for option in node.get("anyOf", ()):
        value = _respelled(value, option)
    if isinstance(value, dict) and "properties" in node:
        return {name: _respelled(value[name], node["properties"].get(name, {})) for name in value}
    if isinstance(value, list) and "items" in node:
        return [_respelled(item, node["items"]) for item in value]
    if not isinstance(value, str):
        return value
    choices = node.get("enum", [node.get("const")])
    alike = [word for word in choices if isinstance(word, str) and word.lower() == value.lower()]
    return alike[0] if len(alike) == 1 else value


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value <= _MOST_TOKENS else None


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    if isinstance(value, list):
        value = "".join(str(_object(part).get("text", "")) for part in value)
    return storable(value).strip() if isinstance(value, str) else ""


class _Found(NamedTuple):
    start: int
    end: int
    value: Any


def _final_json(text: str) -> str:
    """The JSON that ends `text`. Words may follow it, unless there is other JSON that differs."""
    if _is_json(text):
        return text
    objects = _objects_in(text)
    if not objects:
        raise InvalidReply(_NOT_JSON)
    last = objects[-1]
    before = _FENCE.sub("", text[: last.start]).strip()
    after = _FENCE.sub("", text[last.end :]).strip()
    words_follow = bool(_TAG.sub("", after).strip())
    if _OBJECT_START.search(after):  # the real answer came later, and is broken
        raise InvalidReply(_NOT_JSON)
    if _is_thinking(before, after, words_follow):
        raise InvalidReply(_UNCLEAR)
    if words_follow and any(found.value != last.value for found in objects):
        raise InvalidReply(_UNCLEAR)
    return text[last.start : last.end]


def _require_one_answer(text: str) -> None:
    """Refuse a last object that is still in the thinking, or has a rival outside the thinking."""
    *earlier, last = _objects_in(text)
    before = text[: last.start]
    for found in reversed(earlier):  # emptied, because a tag inside a string ends no thinking
        mark = "" if found.value == last.value else '{"'
        before = before[: found.start] + mark + before[found.end :]
    if _START_OF_THINKING.search(_END_OF_THINKING.split(before)[-1]):
        raise InvalidReply(_UNCLEAR)
    # A closing tag with no opening one ends thinking that the server's template began.
    if _OBJECT_START.search(_END_OF_THINKING.split(_THINKING.sub("", before))[-1]):
        raise InvalidReply(_RIVALS)


def after_think_tags(text: str) -> str:
    """The part of an unusable reply that is quoted back to the model, and so enters cache keys."""
    if text.startswith("{") and _is_json(text):
        return text
    _, closed, rest = text.partition("</think>")
    return rest.strip() if closed else text.partition("<think>")[0]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _objects_in(text: str) -> list[_Found]:
    """The outermost JSON objects, in order."""
    objects: list[_Found] = []
    for start in [match.start() for match in _OBJECT_START.finditer(text)][-_MOST_STARTS:]:
        if objects and start < objects[-1].end:
            continue
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        objects.append(_Found(start, end, value))
    return objects


def _is_thinking(before: str, after: str, words_follow: bool) -> bool:
    """Whether JSON with this text around it lies inside the model's thinking."""
    if not before and after.startswith("<|") and not words_follow:  # a stop token that leaked
        return False
    if _CLOSING_TAG.search(after):
        # JSON inside tags is an answer only if thinking was closed before it and no words follow.
        return words_follow or not _CLOSING_TAG.search(before)
    opens_with_a_tag = _TAG.match(before) is not None
    return opens_with_a_tag and len(_TAG.findall(before)) == 1 and not _CLOSING_TAG.match(before)
