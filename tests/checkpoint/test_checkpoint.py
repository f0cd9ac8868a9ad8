import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.checkpoint import parts
from app.cli import main
from app.results import load_run
from app.sample import sample_frames
from app.storage import formats
from tests.support.markets import (
    assert_same_run,
    calls,
    copy_of_run,
    files_in,
    log,
    metrics,
    run,
    run_unjudged,
    walk,
    write_data,
)
from tests.support.model_server import ModelServer

pytestmark = pytest.mark.slow

CHECKPOINT = Path("out/checkpoint")
NEW_YEAR, MIDWAY = "2024-01-01", "2023-12-28 11:15"


@pytest.fixture(scope="module")
def frames():
    return {name: frame[frame.iloc[:, 0] < NEW_YEAR] for name, frame in sample_frames().items()}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def refusal(server, capsys):
    """Run half way. Then `refusal(flags)` resumes, and gives the message that refused it."""
    copy_of_run("out", model=True, end=MIDWAY)

    def refusal(*flags, **options):
        before, asked = files_in("out"), len(server.requests)
        assert run("out", *server.flags, *flags, **options) == 2
        assert (files_in("out"), len(server.requests)) == (before, asked)
        return capsys.readouterr().err

    return refusal


def test_checkpoint_has_the_four_keys_and_a_version():
    copy_of_run("out")
    saved = json.loads((CHECKPOINT / "checkpoint.json").read_text())
    assert {"state", "plans", "memory_str"} < set(saved)
    assert saved["format_version"] == formats.CHECKPOINT.version
    assert saved["last_timestamp_processed"] == "2023-12-29T15:30:00"


def test_position_open_at_the_end_is_reported_and_a_later_end_continues_it(server):
    copy_of_run("whole", model=True)
    stats = log("whole", "stats_log")
    holding = stats.loc[stats["event"] == "levels"].iloc[0]
    run("out", *server.flags, end=holding["timestamp"])
    assert metrics("out")["open_position"]["entry_price"] == holding["entry_price"]
    run("out", *server.flags)
    assert_same_run("whole", "out")


def test_finished_run_asks_nothing(server):
    copy_of_run("out", model=True)
    assert run("out", *server.flags) == 0
    assert server.requests == []


def test_appended_data_and_another_key_address_and_timeout_are_fine(frames, tmp_path, monkeypatch):
    cut = pd.Timestamp("2023-12-28 11:40")
    data = write_data(tmp_path / "data", **{n: f[f.iloc[:, 0] < cut] for n, f in frames.items()})
    with ModelServer() as first, ModelServer() as second:
        assert run_unjudged("out", *first.flags, data_dir=data) == 0
        write_data(data, **frames)
        monkeypatch.setenv("OPENAI_API_KEY", "another-key")
        assert run("out", *second.flags, "--timeout", 99, data_dir=data) == 0
        assert len(first.requests) + len(second.requests) == calls("out")
    assert_same_run(copy_of_run("whole", model=True), "out")


def test_changed_setting_is_refused_by_name(refusal):
    main(["prompts", "mine"])
    Path("mine/system.txt").write_text("Be bold.")
    for flags, named in [
        (["--model", "other"], "model was stand-in and is now other"),
        (["--decider", "rules"], "decider was model and is now rules"),
        (["--start", "2023-12-28"], "start was 2023-12-27 09:15 and is now 2023-12-28 09:15"),
        (["--temperature", 0], "temperature was 0.6 and is now 0.0"),
        (["--prompts", "mine"], "the template system.txt has changed"),
        (["--text-budget", 10], "text_budget was"),
        (["--every", "30m"], "every was 60 and is now 30"),
        (["--delay", 1], "delay was 0 and is now 1"),
        (["--blind"], "blind was False"),
        (["--fill-gaps"], "fill_gaps was False"),
        (["--square-off", "15:15"], "square_off was None"),
        (["--independent-days"], "independent_days was False"),
        (["--end", "2023-12-27"], "--end or the data now stops at 2023-12-27 15:30"),
    ]:
        message = refusal(*flags)
        assert named in message
        assert "another --out-dir" in message


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("banknifty_1m", "high"),
        ("banknifty_hourly", "RSI"),
        ("nifty_daily", "high"),
        ("news", "Article_summary"),
        ("sentiment", "reasoning"),
        ("transcript", "Transcript"),
    ],
)
def test_changed_past_data_is_refused_by_name(refusal, frames, tmp_path, name, column):
    frame = frames[name].copy()
    row = frame.index[frame.iloc[:, 0] < "2023-12-28"][-1]
    frame.loc[row, column] += "!" if isinstance(frame.loc[row, column], str) else 0.05
    data = write_data(tmp_path / "data", **{**frames, name: frame})
    assert f"but the {name} data up to then has changed." in refusal(data_dir=data)


def test_series_added_to_the_past_is_refused_by_name(refusal, frames, tmp_path):
    data = write_data(tmp_path / "data", **frames)
    write_data(data / "series", vix=pd.DataFrame({"date": ["2023-12-26"], "value": [14.5]}))
    assert "but the series data up to then has changed." in refusal(data_dir=data)


def test_settings_may_change_until_a_tick_is_done(server):
    assert run("out", *server.flags, "--max-calls", 0) == 0
    others = "--response-format", "json_schema", "--seed", 3
    assert run_unjudged("out", *server.flags, *others, end="2023-12-27 09:15") == 0


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


PART = "trade_log.parquet/part-000000.parquet"
DAMAGE = {
    "cut short": ("checkpoint.json", rewrite(lambda b: b[:100]), "damaged"),
    "emptied": ("checkpoint.json", rewrite(lambda b: b""), "damaged"),
    "another JSON": ("checkpoint.json", rewrite(lambda b: b"[]"), "damaged"),
    "edited": ("checkpoint.json", rewrite(lambda b: b.replace(b"T11:15", b"T10:15")), "checksum"),
    "removed": ("checkpoint.json", Path.unlink, "missing"),
    "newer": (
        "checkpoint.json",
        rewrite(lambda b: b.replace(b'version": ', b'version": 9', 1)),
        "newer",
    ),
    "part cut short": (PART, rewrite(lambda b: b[:-9]), "damaged"),
    "part with a changed byte": (PART, rewrite(lambda b: b.replace(b"coin", b"corn")), "damaged"),
    "part removed": (PART, Path.unlink, "missing"),
    "log removed": ("stats_log.parquet", shutil.rmtree, "missing"),
    "replies overwritten": ("replies.sqlite", rewrite(lambda b: b"x" * 5000), "damaged"),
    "replies newer": ("replies.sqlite", rewrite(lambda b: b[:63] + b"\77" + b[64:]), "newer"),
}


@pytest.mark.parametrize(("file", "damage", "why"), DAMAGE.values(), ids=DAMAGE)
def test_damaged_or_newer_checkpoint_is_refused_and_left_untouched(refusal, file, damage, why):
    damage(CHECKPOINT / file)
    message = refusal()
    assert file in message
    assert why in message


def test_stray_file_among_the_parts_is_named_and_kept(refusal):
    stray = CHECKPOINT / "trade_log.parquet/part-000000 (conflicted copy).parquet"
    shutil.copy(CHECKPOINT / PART, stray)
    assert f"{stray} is not a part of the log" in refusal()
    assert len(load_run("out").trade_log) == 11


def test_deleted_record_is_written_anew_by_a_resume(capsys):
    copy_of_run("out", end=MIDWAY)
    shutil.rmtree("out/record")
    assert main(["report", "out"]) == 2
    assert "Repeat the command that made the run" in capsys.readouterr().err
    assert run("out") == 0
    assert_same_run(copy_of_run("whole"), "out")


@pytest.mark.parametrize("other", ["decider", "data", "period"])
def test_export_refuses_another_runs_checkpoint(server, tmp_path, capsys, other):
    copy_of_run("out", model=True, end=MIDWAY)
    if other == "data":
        data = write_data(tmp_path / "data", banknifty_1m=walk(2, first="2023-12-27"))
        run_unjudged("other", *server.flags, data_dir=data, end=MIDWAY)
    elif other == "decider":
        copy_of_run("other", end=MIDWAY)
    else:
        copy_of_run("other", model=True)
    shutil.rmtree(CHECKPOINT)
    shutil.copytree("other/checkpoint", CHECKPOINT)
    before = files_in("out")
    assert main(["export", "out"]) == 2
    assert "holds another run's checkpoint" in capsys.readouterr().err
    assert files_in("out") == before


def test_rows_beyond_the_counts_are_dropped_on_resume():
    copy_of_run("out", end=MIDWAY)
    earlier = (CHECKPOINT / "checkpoint.json").read_bytes()
    run_unjudged("out", end="2024-02-15")  # into a second part of the log
    (CHECKPOINT / "checkpoint.json").write_bytes(earlier)
    assert run("out") == 0
    assert_same_run(copy_of_run("whole"), "out")


@settings(max_examples=12)
@given(st.lists(st.sampled_from([1, 2, 254, 255, 256, 257, 600]), min_size=1, max_size=4))
def test_log_reads_back_in_order_however_it_was_batched(tmp_path_factory, batches):
    numbers = pa.table({"n": range(sum(batches))})
    parted = parts.PartedLog.read(tmp_path_factory.mktemp("log"), numbers.schema, 0)
    for count in batches:
        parted = parted.appended(numbers.slice(parted.rows, count))
    assert parts.PartedLog.read(parted.directory, numbers.schema, parted.rows).table == numbers
    assert list(pd.read_parquet(parted.directory)["n"]) == list(range(sum(batches)))
    assert {len(part) for part in parted.parts[:-1]} <= {parts.PART_ROWS}
    assert len(parted.parts[-1]) <= parts.PART_ROWS  # so an append never rewrites more than a part


@pytest.mark.parametrize("committed", [0, 100, 256, 300, 310])
@pytest.mark.parametrize("part_rows", [(256, 500), (500, 256)])
def test_log_goes_on_from_any_commit_with_parts_of_another_size(tmp_path, committed, part_rows):
    numbers = pa.table({"n": range(900)})
    parted = parts.PartedLog.read(tmp_path, numbers.schema, 0)
    for count in (100, 200, 10, 400):
        parted = parted.appended(numbers.slice(parted.rows, count), part_rows[0])
    resumed = parts.PartedLog.read(tmp_path, numbers.schema, committed)
    resumed.drop_uncommitted()
    assert list(pd.read_parquet(tmp_path)["n"]) == list(range(committed))
    resumed.appended(numbers.slice(committed), part_rows[1])
    assert parts.PartedLog.read(tmp_path, numbers.schema, 900).table == numbers
