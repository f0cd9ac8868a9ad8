from types import SimpleNamespace

import pytest

from app.cli import main
from tests.pairs.markets import DAY, frames, walks, write_market


@pytest.fixture
def market(tmp_path):
    """Four days in ./data, where the command looks by default."""
    pair = frames(*walks(4 * DAY))
    write_market(tmp_path / "data", *pair)
    return pair


@pytest.fixture
def pairs(capsys):
    def run(*words, excel=False):
        code = main(["pairs", *([] if excel else ["--no-excel"]), *map(str, words)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
