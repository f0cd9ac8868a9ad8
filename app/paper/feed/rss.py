"""Headlines from RSS and Atom feeds."""

import html
import io
import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from app.errors import InputError
from app.fetch.source import Unavailable, import_client, one_line
from app.threads import done_within, started

TIMEOUT = 10  # seconds, for all the feeds together
MOST_BYTES = 5_000_000
MOST_CHARACTERS = 1000  # of one item
_REFERENCE = re.compile(rb"&#(?:(\d{1,20})|[xX]([0-9a-fA-F]{1,20}));")
_REFERENCES = re.compile(b"(?:%s)+" % _REFERENCE.pattern)


class FeedItem(NamedTuple):
    text: str
    claimed: str  # the date that the publisher gives, which is recorded and never used


class NewsFeeds:
    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = {_name(number, url): url for number, url in enumerate(urls, 1)}
        self._feedparser = import_client("feedparser", "paper")
        self._requests = import_client("requests", "paper")

    def read(self) -> dict[str, list[FeedItem] | Unavailable]:
        """Each feed's items or its failure, under a name that is safe to store."""
        reading = {name: started(partial(self._read_one, url)) for name, url in self._urls.items()}
        done_within(TIMEOUT, *reading.values())
        return {name: _outcome(future) for name, future in reading.items()}

    def _download(self, url: str) -> bytes:
        # feedparser can download too, but with no limit on the time or the size.
        headers, deadline = {"User-Agent": self._feedparser.USER_AGENT}, time.monotonic() + TIMEOUT
        content = bytearray()
        with self._requests.get(url, headers=headers, timeout=TIMEOUT, stream=True) as reply:
            if not reply.ok:
                raise Unavailable(f"HTTP {reply.status_code}")
            while piece := reply.raw.read1(2**16, decode_content=True):
                content += piece
                if len(content) > MOST_BYTES:
                    raise Unavailable(f"it is larger than {MOST_BYTES // 10**6} MB")
                if time.monotonic() > deadline:
                    raise _too_slow()
        return bytes(content)

    def _read_one(self, url: str) -> list[FeedItem]:
        content = _REFERENCES.sub(_as_characters, self._download(url))
        feed = self._feedparser.parse(io.BytesIO(content))
        if not feed.get("version"):
            raise Unavailable("it is not an RSS or Atom feed")
        headlines = []
        for item in feed.entries:
            parts = dict.fromkeys(_plain(item.get(name, "")) for name in ("title", "summary"))
            if text := ": ".join(filter(None, parts))[:MOST_CHARACTERS]:
                headlines.append(FeedItem(text, one_line(item.get("published", ""))[:50]))
        return headlines


def _outcome(reading: Future[list[FeedItem]]) -> list[FeedItem] | Unavailable:
    if not reading.done():
        return _too_slow()
    try:
        return reading.result()
    except Unavailable as failure:
        return failure
    except Exception as error:  # its message may quote the address, and so a key
        return Unavailable(type(error).__name__)


def _too_slow() -> Unavailable:
    return Unavailable(f"no whole answer in {TIMEOUT} s")


def _as_characters(references: re.Match[bytes]) -> bytes:
    """feedparser fails on a reference that is no character, such as either half of an emoji."""
    found = _REFERENCE.findall(references[0])
    codes = (int(digits) if digits else int(letters, 16) for digits, letters in found)
    halves = "".join(chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes)
    text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return b"".join(b"&#%d;" % ord(character) for character in text)


def _plain(markup: str) -> str:
    return one_line(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", markup)))


def _name(number: int, url: str) -> str:
    """The host alone, as the rest of an address may hold a key."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"News feed {number} ({parts.hostname})"
    except ValueError:
        pass
    raise InputError(f"--rss number {number} is not an address that starts with http or https.")
