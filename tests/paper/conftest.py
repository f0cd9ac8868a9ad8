import math

import pytest

from tests.dataio.sources.conftest import server  # noqa: F401  (keeps every client off the internet)
from tests.paper.live import Live
from tests.paper.rehearsed import write_market


@pytest.fixture(autouse=True)
def no_reports_during_a_rehearsal(monkeypatch):
    """Or a busy machine would write more of them."""
    monkeypatch.setattr("app.paper.loop.publisher.REHEARSAL_PAUSE", math.inf)


@pytest.fixture
def unpriced(monkeypatch):
    """For tests that read no verdict, which takes longer than a short run does."""
    monkeypatch.setattr("app.paper.loop.publisher.Publisher.finish", lambda _: None)


@pytest.fixture
def notices(monkeypatch):
    sent = []
    monkeypatch.setattr("app.paper.loop.notices.Notifier.send", lambda _, text: sent.append(text))
    return sent


@pytest.fixture
def live(server, monkeypatch, capsys):  # noqa: F811
    return Live(server, monkeypatch, capsys)


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return write_market(tmp_path_factory.mktemp("short") / "market")


@pytest.fixture(scope="session")
def with_contracts(tmp_path_factory):
    return write_market(tmp_path_factory.mktemp("short") / "market", contracts=True)
