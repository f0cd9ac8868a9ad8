"""The journals of release 0.2.0 (commit c93bbfa) must open, resume and verify in every later one.

That release wrote all of `3/journals.tar.xz`. Never write it anew: add another folder. The prices
are synthetic, and a stand-in gave the replies, which `cache.sqlite` holds. `half/` has runs that
stopped with a position open, and `finished/` has them at their end. `forward` ran on a stand-in for
Kite, and the others are rehearsals. `straddle` holds options to their expiry, which that release
closed at their last price.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from tests.fetch.conftest import server  # noqa: F401
from tests.paper import forging
from tests.paper.conftest import live, no_reports_midway  # noqa: F401
from tests.paper.live import DAY
from tests.paper.rehearsed import DAYS, orders, rehearse
from tests.support.markets import files_in, log
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

DECIDERS = {"futures": "Holder", "forward": "Holder", "basket": "Future", "straddle": "Straddle"}
REHEARSALS = {
    "model": "--model stand-in --cache cache.sqlite --replay",
    "futures": "--trade future --risk 9000",
    "basket": "--trade basket",
    "straddle": "--trade basket",
}


@pytest.fixture(autouse=True)
def stored(in_an_empty_folder):
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/3/journals.tar.xz"], check=True)


def consent(name):
    return [f"--decider=strategies:{DECIDERS[name]}"] if name in DECIDERS else []


def verify(out_dir, name):
    return main(["paper", "verify", out_dir, *consent(name)])


def play(name, out_dir):
    flags = [f"--start={DAYS[1]}", f"--end={DAYS[2]}", *consent(name), *REHEARSALS[name].split()]
    assert rehearse("data", *flags, out_dir=out_dir) == 0


def held(rows):
    units = Counter()
    for row in rows:
        if row["action"] == "filled" or row["order_type"] == "market":
            units[row["contract"]] += row["units"] * (1 if row["side"] == "buy" else -1)
    return {contract: count for contract, count in units.items() if count}


@pytest.mark.parametrize(
    ("name", "unconfirmed"),
    [("model", "8 orders"), ("forward", "2 orders"), ("basket", None), ("straddle", "the fills")],
)
def test_a_finished_journal_verifies_and_says_what_the_corrected_rules_change(
    name, unconfirmed, capsys
):
    before = files_in("finished")
    assert verify(f"finished/{name}", name) == 0
    out = capsys.readouterr().out
    assert (f"cannot confirm {unconfirmed}" if unconfirmed else "All are as") in out
    assert files_in("finished") == before


@pytest.mark.parametrize("name", REHEARSALS)
def test_a_half_done_rehearsal_resumes_to_the_result_of_a_new_one(name):
    half, journal = f"half/{name}", Path(f"half/{name}/journal/journal.jsonl")
    written, given = journal.read_bytes(), [row["id"] for row in orders(half)]
    play(name, half)
    play(name, "new")
    assert journal.read_bytes().startswith(written)
    assert [row["id"] for row in orders(half)][: len(given)] == given
    assert held(orders(half)) == held(orders("new"))
    for file in ("trades", "fills"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(f"{d}/{file}.parquet") for d in (half, "new"))
        )
    uses = [json.loads(line)["entry"].get("use") for line in journal.read_bytes().splitlines()]
    assert max(Counter(map(str, filter(None, uses))).values(), default=1) == 1
    if name == "straddle":
        kept = pd.read_parquet(f"{half}/earlier_checkpoint/basket_log.parquet")
        assert "expiry" in kept["reason"].tolist()
        assert "settlement" in log(half, "basket_log")["reason"].tolist()
    assert verify(half, name) == 0


def test_a_live_run_goes_on_and_closes_what_that_release_opened(live):  # noqa: F811
    shutil.move("half/forward", "live")
    live.server.contracts = {"1000": (date(2024, 3, 27), "FUT", 0)}
    live.set("09:21:02")
    flags = f"--source kite {consent('forward')[0]} --trade future --lots 1"
    live.run(flags, end=f"{DAY} 09:33", results="at the end")
    assert [(row["side"], row["lots"]) for row in orders()] == [("buy", 2), ("sell", 2)]
    assert len(log("live", "trade_log")) == 4
    assert verify("live", "forward") == 0


def test_a_forged_decision_in_an_old_journal_is_still_found(capsys):
    shutil.move("finished/futures", "live")
    lines = forging.read()
    forging.first(lines, "answer")["decision"]["plan"]["target"] += 1
    forging.write_with_new_hashes(lines)
    assert verify("live", "futures") == 1
    assert "now plans" in capsys.readouterr().out


def test_a_baskets_decision_that_changes_after_a_fill_is_excused_only_in_an_old_journal(capsys):
    play("basket", "new")
    code = Path("strategies.py").read_text()
    changed = code.replace("keep()", 'keep("changed" if view.basket else "")')
    Path("strategies.py").write_text(changed)
    sys.modules.pop("strategies", None)
    assert verify("finished/basket", "basket") == 0
    assert "cannot confirm 2 decisions" in capsys.readouterr().out
    assert verify("new", "basket") == 1


def test_a_journal_of_the_release_before_whose_ticks_no_longer_fit_gets_the_cure(capsys):
    shutil.unpack_archive(ROOT / "tests/stored/2/runs.tar.xz", "second")
    shutil.move("second/half/rehearsal_rules", "live")
    lines = forging.read()
    forging.first(lines, "answer")["tick"][0] = "2023-12-28T09:14:00"
    forging.write_with_new_hashes(lines)
    flags = ["--data-dir=second/data", "--decider=rules", "--start=2023-12-28"]
    assert main(["paper", "--rehearse", *flags]) == 2
    assert "another --out-dir" in capsys.readouterr().err
    assert main(["paper", "verify", "live"]) == 2
    assert "Verify it with that release" in capsys.readouterr().err
