import math
from unittest.mock import Mock, patch

import pytest

from tests.fetch.conftest import server  # noqa: F401  (keeps every client off the internet)
from tests.paper.live import Live
from tests.paper.rehearsed import write_market
from tests.support.once import read_once


@pytest.fixture(autouse=True, scope="module")
def no_reports_midway():
    """A rehearsal writes a report every few seconds, and so more of them on a busy machine."""
    with patch("app.paper.publisher.REHEARSAL_PAUSE", math.inf):
        yield


@pytest.fixture
def unpriced(monkeypatch):
    """For tests that read no verdict, which takes longer than a short run does."""
    monkeypatch.setattr("app.paper.publisher.Publisher.finish", lambda _: None)


@pytest.fixture
def published(monkeypatch):
    """Each run and status that would have been judged."""
    calls = []

    def note(run, settings, live, **_):
        calls.append((run, live))
        return Mock(lines=[])

    monkeypatch.setattr("app.paper.publisher.publish", note)
    return calls


@pytest.fixture
def notices(monkeypatch):
    sent = []
    monkeypatch.setattr("app.paper.recorder.Notifier.send", lambda _, text: sent.append(text))
    return sent


@pytest.fixture
def live(server, monkeypatch, capsys):  # noqa: F811
    return Live(server, monkeypatch, capsys)


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return read_once(write_market(tmp_path_factory.mktemp("short") / "market"))


@pytest.fixture(scope="session")
def with_contracts(tmp_path_factory):
    return read_once(write_market(tmp_path_factory.mktemp("short") / "market", contracts=True))
