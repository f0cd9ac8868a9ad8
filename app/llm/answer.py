"""A model's text -> the JSON in it that is the answer, and never a draft from its thinking."""

import json
import re
from typing import Any, NamedTuple

from app.errors import InvalidReply

# These go into requests, so they are part of cache keys.
NOT_JSON = "the reply was not one whole JSON object"
_UNCLEAR = "the reply must end with one JSON object, with no tags around it"

# Models wrap their thinking in tags of many names, so a tag is known by its shape alone.
_TAG = re.compile(r"[<\[◁][|/]?[\w:]+\|?[>\]▷]")
_CLOSING_TAG = re.compile(r"[<\[◁]/[\w:]+[>\]▷]|<\|\w*end\w*\|>|<\w+\|>")
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_STARTS = 500  # from the end, so that a reply full of braces is quick to refuse


class _Found(NamedTuple):
    start: int
    end: int
    value: Any


def final_json(text: str) -> str:
    """The JSON that ends `text`. Words may follow it, unless there is other JSON that differs."""
    if is_json(text):
        return text
    objects = _objects_in(text)
    if not objects:
        raise InvalidReply(NOT_JSON)
    last = objects[-1]
    before = _FENCE.sub("", text[: last.start]).strip()
    after = _FENCE.sub("", text[last.end :]).strip()
    words_follow = bool(_TAG.sub("", after).strip())
    if _OBJECT_START.search(after):  # the real answer came later, and is broken
        raise InvalidReply(NOT_JSON)
    if _is_thinking(before, after, words_follow):
        raise InvalidReply(_UNCLEAR)
    if words_follow and any(found.value != last.value for found in objects):
        raise InvalidReply(_UNCLEAR)
    return text[last.start : last.end]


def after_think_tags(text: str) -> str:
    """The part of an unusable reply that is quoted back to the model, and so enters cache keys."""
    if text.startswith("{") and is_json(text):
        return text
    _, closed, rest = text.partition("</think>")
    return rest.strip() if closed else text.partition("<think>")[0]


def is_json(text: str) -> bool:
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
        # Only a last wrapper, which follows a closed one, holds an answer.
        return words_follow or not _CLOSING_TAG.search(before)
    opens_with_a_tag = _TAG.match(before) is not None
    return opens_with_a_tag and len(_TAG.findall(before)) == 1 and not _CLOSING_TAG.match(before)
