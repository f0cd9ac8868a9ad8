"""What is in the directory stays; only what it lacks is asked for."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.storage.files import claim
from tests.fetch.files import assert_banknifty, contents
from tests.fetch.stand_in import synthetic_bars
from tests.support.paths import SAMPLE

MARCH = "--source kite --start 2024-03-01"
TWO_DAYS = "--source kite --start 2024-03-13"
MINUTES = Path("market/banknifty_1m.csv")


@pytest.fixture
def own():
    """Two days of bars that the user already has."""
    Path("market").mkdir()
    return synthetic_bars("BANKNIFTY", "minute", "2024-03-13", "2024-03-14")


@pytest.mark.slow
def test_a_rerun_asks_nothing_despite_a_holiday_and_a_short_saturday(fetch, server):
    assert not re.search("banknifty_1m has .* Trading days with none", fetch(MARCH).out)
    before, server.asks = contents(), []
    fetch(MARCH)
    assert server.asks == [] and contents() == before


@pytest.mark.slow
def test_a_wider_span_gives_the_files_of_one_fetch(fetch):
    fetch("--source kite --start 2024-03-05 --end 2024-03-10")
    fetch(MARCH)
    fetch(MARCH, into="at-once")
    for name in ("banknifty_1m.csv", "nifty_1m.csv", "nifty_daily.csv"):
        assert contents()[name] == contents("at-once")[name]


@pytest.mark.slow
def test_a_deleted_file_is_fetched_again_whole(fetch):
    fetch(TWO_DAYS)
    MINUTES.unlink()
    fetch(TWO_DAYS)
    assert_banknifty("2024-03-13", "2024-03-14")


@pytest.mark.slow
@pytest.mark.parametrize("kept", [slice(1000), slice(-750, None)])
def test_a_reply_cut_short_is_not_taken_for_holidays(fetch, server, kept):
    server.market = lambda *ask: synthetic_bars(*ask)[kept]
    fetch(MARCH)
    server.market = synthetic_bars
    fetch(MARCH)
    assert_banknifty("2024-03-01", "2024-03-14")


@pytest.mark.slow
def test_every_stored_line_stays_even_where_the_source_differs(fetch, own):
    own.loc[3, "high"] += 1
    after_hours = "2024-03-14 18:00:00,40000,40001,39999,40000.500\n"
    MINUTES.write_text(own.drop(index=[5, 6]).to_csv(index=False) + after_hours)
    before = MINUTES.read_text().splitlines()
    assert "2 new bars" in fetch(TWO_DAYS).out
    after = MINUTES.read_text().splitlines()
    assert set(before) < set(after) and len(after) == len(before) + 2


def shifted(bars, minutes):
    return bars.assign(datetime=bars["datetime"] + pd.Timedelta(minutes=minutes))


OWN_FILES = {
    "parquet": lambda bars: bars.to_parquet(MINUTES.with_suffix(".parquet")),
    "more columns": lambda bars: bars.assign(volume=7, note="mine").to_csv(MINUTES, index=False),
    "day first": lambda bars: bars.to_csv(MINUTES, index=False, date_format="%d/%m/%Y %H:%M"),
    "utc": lambda bars: shifted(bars, -330).to_csv(MINUTES, index=False),
    "labelled by end": lambda bars: shifted(bars, 1).to_csv(MINUTES, index=False),
}


@pytest.mark.slow
@pytest.mark.parametrize("save", OWN_FILES.values(), ids=OWN_FILES)
def test_a_file_in_another_layout_is_kept_byte_for_byte(fetch, own, save):
    save(own)
    [(name, content)] = contents().items()
    assert "unchanged" in fetch("--source kite --start 2024-03-12").out
    fetch("--source kite --start 2024-03-11")
    assert contents()[f"banknifty_1m/{name}"] == content
    assert_banknifty("2024-03-11", "2024-03-14")


@pytest.mark.parametrize("missing", [[0], [1], [374], [20, 35, 50, 65]])
def test_a_few_bars_that_fill_holes_in_the_users_file_can_be_read(fetch, own, missing):
    OWN_FILES["parquet"](own.drop(index=missing))
    fetch(TWO_DAYS)
    assert_banknifty("2024-03-13", "2024-03-14")


def test_a_kill_before_the_move_leaves_a_folder_that_does_no_harm(fetch, own):
    OWN_FILES["parquet"](own)
    MINUTES.with_suffix("").mkdir()
    fetch("--source kite --start 2024-03-12")
    assert_banknifty("2024-03-12", "2024-03-14")


def test_an_unreadable_file_is_left_alone(fetch, server, own):
    own.drop(columns="close").to_csv(MINUTES, index=False)
    before = contents()
    assert "another directory" in fetch(MARCH, expect=2).err
    assert contents() == before and not server.hosts


@pytest.mark.slow
@pytest.mark.parametrize("flags", [MARCH, "--stocks TCS"])
def test_the_synthetic_sample_is_refused(fetch, server, flags):
    shutil.copytree(SAMPLE, "market")
    before = contents()
    assert "is synthetic" in fetch(flags, expect=2).err
    assert contents() == before and not server.hosts


def test_synthetic_bars_are_known_in_any_container(fetch, own):
    OWN_FILES["parquet"](own.assign(synthetic=1))
    assert "is synthetic" in fetch(MARCH, expect=2).err


@pytest.mark.parametrize(
    ("text", "words"), [('{"version": 2}', "newer release"), ("[1", "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_record_is_refused_untouched(fetch, own, text, words):
    Path("market/.fetch.json").write_text(text)
    assert words in fetch(MARCH, expect=2).err
    assert contents() == {".fetch.json": text.encode()}


def test_a_second_fetch_into_the_directory_is_refused(fetch):
    with claim(Path("market")):
        assert "in use by another process" in fetch(MARCH, expect=2).err
