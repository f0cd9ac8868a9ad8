from types import SimpleNamespace

import pytest

from app.cli import main
from tests.fetch.confine import confine
from tests.fetch.stand_in import KEYS, OPENALGO_KEY, StandIn


@pytest.fixture(autouse=True)
def server(in_an_empty_folder, monkeypatch):
    """Autouse, so that no test here can reach a real host."""
    with StandIn() as stand_in:
        stand_in.pauses = confine(monkeypatch, stand_in.server_port)
        for name, key in KEYS.items():
            monkeypatch.setenv(name, key)
        monkeypatch.setenv("OPENALGO_API_KEY", OPENALGO_KEY)
        monkeypatch.setenv("OPENALGO_HOST", f"http://127.0.0.1:{stand_in.server_port}")
        yield stand_in
        stand_in.shutdown()


@pytest.fixture
def fetch(capsys):
    def run(flags="", into="market", expect=0):
        code = main(["fetch", into, *flags.split()])
        out, err = capsys.readouterr()
        assert code == expect, out + err
        return SimpleNamespace(out=out, err=err)

    return run
