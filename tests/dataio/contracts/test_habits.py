"""Volumes, opens and expiries that are not what they seem."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.dataio import load_calendar
from app.dataio.contracts.source import ContractSource
from app.market.chain import Chain, Move
from app.models.instruments import Contract
from tests.accounting.books import MON, THU, TUE, WED, bars, level
from tests.dataio.contracts.test_files import CALL, read, source

PUT = Contract("BANKNIFTY", CALL.expiry, "PE", 48_000)
MONDAY = date(2024, 1, 8)


def with_volumes(volumes, day=MON, **columns):
    return level(100, day, **columns)[: len(volumes)].assign(volume=volumes)


def monday(files, lot_size=None):
    days = source(files).days("BANKNIFTY", load_calendar(), lot_size)
    return days.read(MONDAY), " ".join(days.notes)


SPLITS = {
    "one file": lambda call, put: {"a.csv": pd.concat([call, put])},
    "a file a contract": lambda call, put: {"a.csv": call, "b.csv": put},
    "cut within the day": lambda call, put: {
        "a.csv": pd.concat([call[:20], put]),
        "b.csv": call[20:],
    },
}


@pytest.mark.parametrize("split", SPLITS)
def test_a_running_total_becomes_each_minutes_volume(split):
    totals = np.arange(1, 31) * 1500
    call = pd.concat([with_volumes(totals), with_volumes(totals, TUE)])
    files = SPLITS[split](call, with_volumes([15] * 20 + [45] * 10, type="PE"))
    day, notes = monday(files)
    assert [bar.volume for bar in day.bars(CALL)] == [1500] * 30
    assert [(bar.time.minute, bar.volume) for bar in day.bars(PUT)] == [(15, 15), (35, 30)]
    assert "running total" in notes
    assert read(files).bars_of(CALL)["volume"].tolist() == [1500] * 60


@pytest.mark.parametrize(
    "volumes",
    [
        [1500] * 30,
        [15, 30, 30, 45, 60],  # too few to tell
        np.random.default_rng(0).integers(1, 200, 300) * 15,
        np.random.default_rng(0).integers(1, 200, 300) * 309,  # a stock's lot
    ],
)
def test_volumes_in_units_stay_as_they_are(volumes):
    day, notes = monday({"a.csv": with_volumes(volumes)})
    assert [bar.volume for bar in day.bars(CALL)] == list(volumes)
    assert notes == ""


@pytest.mark.parametrize(
    ("columns", "lot_size", "lot"),
    [({"lot": 25}, lambda contract: 15, 25), ({}, lambda contract: 15, 15), ({}, None, np.nan)],
)
def test_volume_in_lots_becomes_units_or_is_not_known(columns, lot_size, lot):
    lots = np.random.default_rng(0).integers(1, 200, 100)
    thin = with_volumes([5], type="PE", **columns)
    day, notes = monday({"a.csv": with_volumes(lots, **columns), "b.csv": thin}, lot_size)
    found = [bar.volume for bar in day.bars(CALL) + day.bars(PUT)]
    np.testing.assert_array_equal(found, np.append(lots, 5) * lot)
    assert "counts lots" in notes


def zigzag(minutes, stale, **columns):
    prices = [(110 - n % 2 * 10 if stale else 105, 100 + n % 2 * 10) for n in range(minutes)]
    starts = pd.date_range(f"{MON} 09:15", periods=minutes, freq="min")
    return bars(dict(zip(map(str, starts), prices, strict=True)), **columns)


@pytest.mark.parametrize("minutes", [20, 300])
def test_stale_opens_are_judged_for_each_contract(minutes):
    day, notes = monday({"a.csv": pd.concat([zigzag(30, False), zigzag(minutes, True, type="PE")])})
    assert {(bar.open, bar.stale_open) for bar in day.bars(CALL)} == {(105, False)}
    assert all(bar.stale_open and bar.open == bar.close for bar in day.bars(PUT))
    assert f"in {PUT.name}, most bars open at the last close" in notes


def test_a_contract_with_few_bars_has_the_opens_of_the_others():
    day, _ = monday({"a.csv": zigzag(2, True), "b.csv": zigzag(30, True, type="PE")})
    assert [bar.open for bar in day.bars(CALL)] == [100, 110]


def test_a_run_has_every_note_that_check_gives():
    unused = level(9, MON, type="PE").astype({"close": object})
    unused.loc[5, "close"] = "x"
    files = {"a.csv": zigzag(30, True), "b.csv": unused, "c.csv": zigzag(9, True)}
    files = source(files, drop_bad_rows=True)
    noted = [
        line.strip() for line in files.describe("BANKNIFTY") if line.startswith("  options_1m")
    ]
    for words in ("last close", "9 duplicate rows", "(b.csv): dropped 1 bad row (row 7)"):
        assert words in " ".join(noted)
    assert list(files.chain("BANKNIFTY", "option").notes) == noted
    assert list(files.days("BANKNIFTY", load_calendar()).notes) == noted


def test_an_expiry_follows_the_users_holidays():
    near = level(9, "2031-01-24", "2031-01-27", type="FUT", expiry="2031-01-28")
    files = source(
        {"a.csv": pd.concat([near, level(9, "2031-01-29", type="FUT", expiry="2031-02-25")])}
    )
    assert min(files.chain("BANKNIFTY", "future").expiries) == date(2031, 1, 28)
    Path("calendar.toml").write_text('[days]\n2031-01-28 = "closed"\n')
    assert min(files.chain("BANKNIFTY", "future").expiries) == date(2031, 1, 27)
    elsewhere = ContractSource(Path(), calendar=Path("calendar.toml").rename("mine.toml"))
    assert min(elsewhere.chain("BANKNIFTY", "future").expiries) == date(2031, 1, 27)


def test_a_moved_expiry_is_known_only_from_the_day_of_each_move():
    stated = {MON: "2024-01-25", TUE: "2024-01-25", WED: "2024-01-30", THU: "2024-01-31"}
    files = source({f"{day}.csv": level(9, day, type="FUT", expiry=stated[day]) for day in stated})
    Path("options_1m").rename("futures_1m")
    days, final = files.days("BANKNIFTY", load_calendar()), date(2024, 1, 31)
    chain = Chain("BANKNIFTY", days.read, days.expiries, None, None, 20, moves=days.moves)
    future = Contract("BANKNIFTY", final, "FUT")
    assert {
        day: str(chain.stated_expiry(future, date.fromisoformat(day))) for day in stated
    } == stated
    assert chain.final_expiry("future", date(2024, 1, 25)) == final
    assert Move("future", date(2024, 1, 25), final, date(2024, 1, 10)) in files.moves("BANKNIFTY")
    # On the 9th, the future seemed to have 16 days left, and so fewer than the 20 asked for.
    assert chain.nearest_expiry("future", datetime(2024, 1, 9, 10)) is None
    assert chain.nearest_expiry("future", datetime(2024, 1, 10, 10)) == final
