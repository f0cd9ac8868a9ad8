"""Notices through Apprise. They are sent in the background, so that none delays a tick."""

import queue
import threading
from collections.abc import Sequence
from functools import partial

from app.errors import InputError
from app.fetch.source import TIMEOUT, Say, Unavailable, import_client
from app.fetch.waiting import within

LAST_WAIT = 20  # seconds that an ending run gives its unsent notices


class Notifier:
    """Sends each notice to all of `urls`. They hold keys, so they are never shown or stored."""

    def __init__(self, urls: Sequence[str], say: Say) -> None:
        self.title = ""
        self._say = say
        self._waiting: queue.Queue[str | None] = queue.Queue()
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        if not urls:
            return
        apprise = import_client("apprise", "paper")
        # Its own threads would keep the process from exiting while a server hangs.
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        self._plain_text = apprise.NotifyFormat.TEXT
        for number, url in enumerate(urls, 1):
            if not self._apprise.add(url):
                raise InputError(
                    f"Apprise does not know the form of notice address number {number}. "
                    "It looks like tgram://BOT_TOKEN/CHAT_ID: see Apprise's list of services."
                )
        self._thread.start()

    def __enter__(self) -> "Notifier":
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join(LAST_WAIT)
        if self._thread.is_alive():
            self._say(f"Some notices could not be sent within {LAST_WAIT} s, and are dropped.")

    def send(self, text: str) -> None:
        if self._thread.is_alive():
            self._waiting.put(text)

    def _send_all(self) -> None:
        worked = True
        for text in iter(self._waiting.get, None):
            sent = self._send(text)
            if worked and not sent:
                self._say("A notice could not be sent. Check its address. The run goes on.")
            worked = sent

    def _send(self, text: str) -> bool:
        # As plain text, so that a model's words are not taken for markup.
        notify = partial(self._apprise.notify, text, self.title, body_format=self._plain_text)
        try:
            return bool(within(TIMEOUT, notify))
        except Unavailable:
            return False
