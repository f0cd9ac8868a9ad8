"""Questions answered from stored replies alone: nothing is sent, paid for or written."""

import contextlib
from pathlib import Path

from app.llm.asking import Reasker
from app.llm.cache import is_reusable
from app.llm.request import Request, key_of
from app.llm.store import ReplyStore, StoredReply, Use
from app.settings.llm import LLMConfig


class NotStored(Exception):
    """No file holds a reply to `request`."""

    def __init__(self, request: Request) -> None:
        super().__init__("the reply is not stored")
        self.request = request


class StoredAsker(Reasker):
    """An `Asker` that raises NotStored on a miss. Use it as a context manager.

    Args:
        config: the settings that shape a request.
        paths: a run's own replies, and then any caches. Missing files are skipped.
    """

    def __init__(self, config: LLMConfig, *paths: Path | None) -> None:
        super().__init__(config)
        self._own = paths[:1]
        with contextlib.ExitStack() as opened:
            self._stores = [
                opened.enter_context(ReplyStore(path, read_only=True))
                for path in paths
                if path and path.exists()
            ]
            self._opened = opened.pop_all()

    def __enter__(self) -> "StoredAsker":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _reply(self, request: Request, use: Use) -> StoredReply:
        key = key_of(request)
        for store in self._stores:
            reply = store.get(key)
            if reply and (store.path in self._own or is_reusable(reply, self._config.replay)):
                return reply
        raise NotStored(request)
