"""The rotating log of a run."""

import contextlib
import logging
from collections.abc import Iterator
from logging.handlers import RotatingFileHandler
from pathlib import Path

LOG_FILE = "run.log"


class _Handler(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Stay silent on a full disk: the next commit reports it once, with the cure."""


@contextlib.contextmanager
def logging_to(directory: Path, max_bytes: int = 5_000_000) -> Iterator[None]:
    """Log this package alone. The HTTP libraries' own logs can hold keys."""
    handler = _Handler(directory / LOG_FILE, maxBytes=max_bytes, backupCount=3, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("app")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()
