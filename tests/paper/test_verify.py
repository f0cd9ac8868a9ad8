"""`paper verify`, on journals that have been changed in each way."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from tests.paper.forging import first, read, write_with_new_hashes
from tests.paper.live import BRACKET, JOURNAL
from tests.paper.rehearsed import DAYS, rehearse, scalps, words
from tests.support.markets import files_in, log
from tests.support.model_server import ModelServer

pytestmark = pytest.mark.slow

PERIOD = [f"--start={DAYS[1]}", f"--end={DAYS[1]} 09:30"]


@pytest.fixture(scope="module")
def rehearsed(tmp_path_factory, market):
    out_dir = tmp_path_factory.mktemp("rehearsed") / "live"
    with ModelServer(scalps) as model:
        assert rehearse(market, *PERIOD, *model.flags, out_dir=out_dir) == 0
    return out_dir


@pytest.fixture
def verify(rehearsed, capsys):
    shutil.copytree(rehearsed, "live")

    def run(*flags, expect=1):
        code = main(["paper", "verify", "live", *flags])
        out, err = capsys.readouterr()
        assert code == expect, out + err
        return out + err

    return run


def test_a_whole_journal_passes_with_no_server_and_nothing_is_changed(verify):
    before = files_in("live")
    out = verify(expect=0)
    assert "4 decisions" in out
    assert "Rehearsal" in out
    assert "consistent, not when it was made" in out
    assert files_in("live") == before


@pytest.mark.parametrize(
    "pattern",
    [r'"kind":"bars".*?\d\.(\d)', r'"kind":"reply".*?"response":.*?(\d)', r'"at":"202(\d)'],
)
def test_one_changed_digit_of_a_bar_a_reply_or_a_time_breaks_the_chain(verify, pattern):
    text = JOURNAL.read_text("utf-8")
    place = list(re.finditer(pattern, text))[2].start(1)
    JOURNAL.write_text(f"{text[:place]}{(int(text[place]) + 1) % 10}{text[place + 1 :]}", "utf-8")
    number = text.count("\n", 0, place) + 1
    assert f"line {number}: it does not match its hash" in verify()


def change_a_bar(lines):
    first(lines, "bars")["bars"][0][2] += 500


def change_a_reply(lines):
    reply = [line["entry"] for line in lines if line["entry"]["kind"] == "reply"][1]
    reply["response"] = reply["response"].replace("scalp", "foresight")


def change_a_time(lines):
    first(lines, "answer")["decision"]["arrived"] = f"{DAYS[1]}T09:14:00"


def see_a_bar_early(lines):
    first(lines, "bars")["at"] = f"{DAYS[1]}T09:15:30"


def drop_a_tick(lines):
    lines.remove(next(line for line in lines if line["entry"]["kind"] == "answer"))


def better_a_fill(lines):
    first(lines, "fill")["fill"]["price"] -= 10


def orders_in(lines):
    return [line for line in lines if line["entry"].get("orders")]


def double_an_order(lines):
    orders_in(lines)[0]["entry"]["orders"][0] |= {"lots": 2, "units": 30}


def change_the_size(lines):
    first(lines, "terms")["trading"]["lots"] = 2


def spoil_the_size(lines):
    first(lines, "terms")["trading"] = {"lots": "many"}


def drop_the_orders(lines):
    lines[:] = [line for line in lines if line["entry"]["kind"] != "orders"]


def pass_it_off_as_old(lines):
    """An earlier release's orders are not worked out again."""
    first(lines, "start")["format_version"] = 2
    lines[:] = [line for line in lines if line["entry"]["kind"] != "terms"]


def cut_the_end(lines):
    del lines[len(lines) // 2 :]


def call_it_forward(lines):
    first(lines, "start")["mode"] = "forward"


@pytest.mark.parametrize(
    ("forge", "finding"),
    [
        (change_a_bar, "has no stored reply"),
        (change_a_reply, "in other words"),
        (change_a_time, "does not count from when it was written"),
        (see_a_bar_early, "had not finished"),
        (drop_a_tick, "do not give the"),
        (better_a_fill, "do not give the fill"),
        (double_an_order, "do not give the order"),
        (change_the_size, "do not give the order"),
        (spoil_the_size, "not a journal entry"),
        (drop_the_orders, "is missing"),
        (pass_it_off_as_old, "not a journal entry"),
        (cut_the_end, "more than the journal"),
        (call_it_forward, "The results are labelled"),
    ],
)
def test_new_hashes_do_not_hide_a_change(verify, forge, finding):
    lines = read()
    forge(lines)
    write_with_new_hashes(lines)
    assert finding in verify()


def test_a_witnessed_hash_shows_a_rewrite_that_is_consistent(verify):
    lines = read()
    first(lines, "start")["release"] = "another"
    write_with_new_hashes(lines)
    verify(expect=0)
    assert "has the hash" in verify("--hash", lines[-1]["hash"])


@pytest.mark.parametrize(
    ("path", "column"),
    [
        ("trades.parquet", "exit_price"),
        ("journal/banknifty_1m.parquet", "close"),
        ("journal/history/banknifty_1m.parquet", "close"),
    ],
)
def test_a_changed_result_copy_or_history_is_named(verify, path, column):
    frame = pd.read_parquet(Path("live", path))
    frame.loc[0, column] += 1
    frame.to_parquet(Path("live", path))
    assert str(Path("live", path)) in verify()


def test_a_trade_left_out_of_the_results_is_noticed(verify):
    pd.read_parquet("live/trades.parquet").iloc[:-1].to_parquet("live/trades.parquet")
    assert "does not hold the trades" in verify()


def test_a_line_cut_short_by_a_kill_is_no_damage(verify):
    with JOURNAL.open("a") as file:
        file.write('{"hash":"12')
    verify(expect=0)


def test_a_newer_journal_is_refused(verify):
    lines = read()
    first(lines, "start")["format_version"] = 99
    write_with_new_hashes(lines)
    assert "newer release" in verify(expect=2)


def test_code_that_a_journal_names_is_not_imported_unasked(verify):
    lines = read()
    first(lines, "start")["config"]["decider"] = BRACKET.split()[1]
    write_with_new_hashes(lines)
    assert "name it with --decider" in verify(expect=2)


def test_the_users_own_fields_are_run_only_when_their_folder_is_named(market, unpriced, capsys):
    Path("mine").mkdir()
    Path("mine/fields.py").write_text("def doubled(view):\n    return str(2 * view.last_price)\n")
    Path("mine/morning_plan.txt").write_text("Twice the price is $doubled.")
    with ModelServer(scalps) as model:
        flags = [PERIOD[0], f"--end={DAYS[1]} 09:15", "--prompts=mine", *model.flags]
        assert rehearse(market, *flags) == 0
    assert main(["paper", "verify", "live"]) == 2
    assert "name its folder with --prompts" in capsys.readouterr().err
    assert main(["paper", "verify", "live", "--prompts=mine"]) == 0


def test_the_journal_is_a_data_directory(verify):
    with ModelServer(scalps) as model:
        assert (
            main(["run", *words("again", "live/journal", "--delay=1", *PERIOD, *model.flags)]) == 0
        )
    ours, again = (log(out, "trade_log").drop(columns="source") for out in ("live", "again"))
    pd.testing.assert_frame_equal(ours, again)
