"""A sweep that the third release (0.2.0, commit c93bbfa) stored must go on in every later one.

That release wrote all of `3/sweep.tar.xz`. Never write it anew. The prices are synthetic, and a
stand-in gave the replies, which each `cache.sqlite` holds. The file has two keys that are now gone.

- `half/` has the rules, two seeds that a budget stopped, and a third seed that has left the file.
- `finished/` has the same sweep as that release finished it, and confirmed it on a held-out day.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from app.checkpoint import logs
from app.cli import main
from tests.support.markets import log
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT
from tests.sweep.sweeps import threaded_cluster

pytestmark = pytest.mark.slow

CELLS = {"rules_f81d27", "stand-in_seed-1_95256f", "stand-in_seed-2_6d1422"}
REMOVED = "stand-in_seed-3_4ce9e5"
CALLS_LEFT = 53 - 24  # what the finished cells bought, less what the half-done ones did


@pytest.fixture(scope="module")
def scheduler():
    with threaded_cluster() as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def server(in_an_empty_folder, monkeypatch):
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/3/sweep.tar.xz"], check=True)
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def edit(folder, old, new):
    path = Path(folder, "sweep.toml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return str(path)


def tries(folder):
    stored = json.loads(Path(folder, "result/tries.json").read_bytes())
    return stored["cells"], stored["confirmed"], stored["walks"]


def assert_same_logs(one, other):
    for name in logs.SCHEMAS:
        was = log(other, name)
        pd.testing.assert_frame_equal(log(one, name)[was.columns], was, check_exact=True)


def test_a_half_done_sweep_resumes_in_its_own_cells_and_buys_only_what_it_lacks(server, scheduler):
    before = tries("half")
    assert main(["sweep", edit("half", "= 12", "= 99"), "--scheduler", scheduler]) == 0
    assert len(server.requests) == CALLS_LEFT
    assert tries("half") == before
    assert {path.parent.name for path in Path("half/result").glob("*/record")} == {*CELLS, REMOVED}
    for cell in CELLS:
        assert_same_logs(f"half/result/{cell}", f"finished/result/{cell}")
    table = pd.read_parquet("half/result/comparison.parquet")
    assert (set(table["directory"]), set(table["tried"])) == (CELLS, {4})


def test_cells_that_are_redone_buy_no_reply_and_count_no_try_again(server, scheduler):
    before = tries("finished")
    for cell in CELLS:
        shutil.move(f"finished/result/{cell}", cell)
    assert main(["sweep", "finished/sweep.toml", "--scheduler", scheduler]) == 0
    assert server.requests == []
    assert tries("finished") == before
    for cell in CELLS:
        assert_same_logs(f"finished/result/{cell}", cell)


def test_a_confirmation_opens_and_is_not_counted_again(server, scheduler):
    cells, confirmed, _ = tries("finished")
    edit("finished", ', "rules"', "")  # so that today's prices can choose no other variant
    assert (
        main(["sweep", edit("finished", "[1, 2]", "[2]"), "--confirm", "--scheduler", scheduler])
        == 0
    )
    assert server.requests == []
    assert tries("finished")[:2] == (cells, confirmed)
    (verdict,) = Path("finished/result/hold-out").glob("*/metrics.json")
    assert json.loads(verdict.read_bytes())["standing"]["tried"] == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [("prompt_edition = 2", "prompt_edition = 1"), ("titles = true", "titles = false")],
)
def test_a_file_that_asks_for_the_first_prompts_gets_the_cure(old, new, capsys):
    assert main(["sweep", edit("half", old, new), "--dry-run"]) == 2
    assert "new out_dir" in capsys.readouterr().err
