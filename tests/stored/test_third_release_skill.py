"""The folders of `banknifty skill` that 0.2.0 wrote must open, and their answers must be used.

That release wrote all of `3/skill.tar.xz`. Never write it anew. The prices are synthetic, and a
stand-in gave the replies. `half/` was stopped by its budget after 20 of them.
"""

import subprocess

import pandas as pd
import pytest

from tests.skill.stand_ins import BARS, ask, at_random, foresees, result
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

AS_THEN = "--moments", 30, "--probes", 2


@pytest.fixture(autouse=True)
def unpacked(tmp_path):
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/3/skill.tar.xz", "-C", tmp_path], check=True)


def test_a_finished_test_is_judged_again_with_no_call_and_is_the_same_look():
    before = result("finished")["direction"]
    assert ask("data", at_random, *AS_THEN, out_dir="finished") == []
    now = result("finished")
    assert now["direction"]["hit_rate_pct"] == before["hit_rate_pct"]
    assert now["direction"]["confidence"]["brier"] == pytest.approx(before["confidence"]["brier"])
    assert (now["tries"], now["direction"]["look"], now["direction"]["from_tokens"]) == (1, 1, 0)


def test_a_stopped_test_asks_only_the_rest():
    stored = pd.read_parquet("half/answers.parquet").query("question != 'again'")
    asked = ask("data", foresees(BARS, 0.3), *AS_THEN, out_dir="half")
    answers = pd.read_parquet("half/answers.parquet")
    assert len(asked) == len(answers) - len(stored)
    assert len(stored.merge(answers, on=["time", "question", "direction"])) == len(stored)
    assert result("half")["direction"]["forecasts"] == 30


def test_a_new_model_is_set_beside_the_stored_one():
    before = result("finished")["direction"]
    ask("data", at_random, "--only", "direction", "--model", "new", out_dir="finished")
    old, new = result("finished")["variants"]["entrants"]
    assert (old["name"], new["name"]) == ("stand-in", "new")
    assert old["evidence"]["all_calls"]["points"] == pytest.approx(before["points_per_call"])
    assert new["evidence"]["all_calls"]["calls"] == 30
