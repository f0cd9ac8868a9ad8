import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.storage.files import write_atomic
from tests.support.paths import ROOT

KILLED_BEFORE_THE_RENAME = """
import os, pathlib, signal
from app.storage.files import write_atomic
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
write_atomic(pathlib.Path("file"), "new")
"""


def test_writers_at_once_all_succeed_and_leave_one_whole_file(tmp_path):
    versions = [str(number) * 100_000 for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: write_atomic(tmp_path / "file", text), versions * 5))
    assert (tmp_path / "file").read_text() in versions
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


def test_the_file_is_synced_before_the_rename_and_its_directory_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write_atomic(path, "text")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").touch()
    write_atomic(tmp_path / "file", "text")
    assert (tmp_path / "file").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (tmp_path / "file").touch(mode=0o600)
    write_atomic(tmp_path / "file", "text")
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o600


def test_a_failed_write_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError) as failure:
        write_atomic(tmp_path / "folder", "text")
    assert failure.value.filename == str(tmp_path / "folder")
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


def test_a_file_that_another_program_has_open_is_waited_for_but_not_for_ever(tmp_path, monkeypatch):
    path, refusals, replace = tmp_path / "file", iter([True, True, False]), Path.replace

    def as_on_windows(draft, target):
        if next(refusals, True):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_atomic(path, "first")
    monkeypatch.setattr("app.storage.files.LONGEST_HOLD", 0.01)
    with pytest.raises(PermissionError):
        write_atomic(path, "second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


@pytest.mark.slow
def test_a_kill_keeps_the_old_file_and_its_draft_is_removed_once_it_is_old(tmp_path):
    def kill_a_writer():
        before = set(tmp_path.iterdir())
        command = [sys.executable, "-c", KILLED_BEFORE_THE_RENAME]
        writer = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT)})
        assert writer.returncode == -signal.SIGKILL
        (draft,) = set(tmp_path.iterdir()) - before
        return draft

    path, users_own = tmp_path / "file", tmp_path / ".notes.tmp"
    path.write_text("old")
    users_own.touch()
    abandoned, recent = kill_a_writer(), kill_a_writer()
    assert path.read_text() == "old"
    for old in (abandoned, users_own):
        os.utime(old, (0, 0))
    write_atomic(path, "new")
    assert set(tmp_path.iterdir()) == {path, users_own, recent}
