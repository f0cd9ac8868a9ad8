"""Write a file whole or not at all, and claim a directory for one process."""

import contextlib
import errno
import functools
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from app.errors import CheckpointError

# Parquet readers skip names that start with a dot, so they never meet half a file.
_DRAFT = ".banknifty-{}.tmp"
_ABANDONED_AFTER = 600  # seconds; a newer draft may belong to a process that is still writing
LONGEST_HOLD = 5.0  # seconds that another program may keep a file from being replaced


def write_atomic(path: Path, content: bytes | memoryview | str) -> None:
    """Replace `path` whole or not at all, even if the process or the power dies.

    Of several processes that write it at once, the last one wins. Text is written as UTF-8.
    """
    draft = path.with_name(_DRAFT.format(uuid.uuid4().hex))
    try:
        _remove_abandoned_drafts(draft.parent.absolute())
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # a new file, or a disk that has no permissions
                shutil.copymode(path, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
        _sync_directory(path.parent)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)  # the draft's name would mean nothing to the user
        raise


def write_json(path: Path, document: dict[str, Any]) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False, default=str)
    write_atomic(path, text + "\n")


@contextlib.contextmanager
def claim(directory: Path) -> Iterator[None]:
    """Keep other processes out of `directory`. The system frees the lock when its holder dies."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise CheckpointError(
            f"{directory} is in use by another process. "
            "Wait for it to end, or choose another directory."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _replace(draft: Path, path: Path) -> None:
    """Rename the draft, waiting if need be: Windows refuses while a virus scanner has the file."""
    deadline = time.monotonic() + LONGEST_HOLD
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


@functools.cache  # once for each directory, as a run writes thousands of files
def _remove_abandoned_drafts(directory: Path) -> None:
    for draft in directory.glob(_DRAFT.format("*")):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
                draft.unlink()


def _sync_directory(directory: Path) -> None:
    """Write the directory to the disk, so that a rename in it survives a power cut."""
    if os.name != "posix":  # Windows cannot open a directory
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network drives cannot do it
            raise
    finally:
        os.close(descriptor)
