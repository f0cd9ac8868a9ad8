"""The whole chain, a day at a time."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.dataio import load_calendar
from app.errors import InputError
from app.market.chain import Bar
from tests.accounting.books import MON, NEXT_WED, TUE, WED, bars, level
from tests.dataio.contracts.test_files import CALL, source

DAYS = [date.fromisoformat(day) for day in (MON, TUE, WED)]


def days_of(files):
    return source(files).days("BANKNIFTY", load_calendar())


def chain():
    call, put = level(100, MON, TUE, WED, oi=7), level(90, TUE, type="PE", lot=15)
    return pd.concat([call, put, level(48_100, MON, WED, type="FUT", expiry=NEXT_WED)])


SPLITS = {
    "one file": lambda rows: {"a.parquet": rows.sample(frac=1, random_state=0)},
    "a file a day": lambda rows: {
        f"{day}.csv": each for day, each in rows.groupby(rows["datetime"].str[:10])
    },
    "a file a contract": lambda rows: {f"{kind}.csv": each for kind, each in rows.groupby("type")},
    "files that overlap": lambda rows: {"a.csv": rows, "b.csv": rows[rows["datetime"] > TUE]},
}


@pytest.mark.slow
@pytest.mark.parametrize("split", SPLITS)
def test_a_day_has_the_same_bars_however_the_files_are_cut_and_in_whatever_order_it_is_read(split):
    whole = days_of({"a.csv": chain()})
    expected = [whole.read(day).digest() for day in DAYS]
    days = days_of(SPLITS[split](chain()))
    for number in (0, 2, 1, 1, 0):
        assert days.read(DAYS[number]).digest() == expected[number]


def test_one_parquet_file_is_read_a_few_row_groups_at_a_time(monkeypatch):
    expected = days_of({"a.csv": chain()}).read(DAYS[2]).digest()
    monkeypatch.setattr("app.dataio.readers.columnar.BATCH_ROWS", 500)
    files = source({"a.parquet": chain()})
    chain().to_parquet("options_1m/a.parquet", index=False, row_group_size=300)
    assert files.days("BANKNIFTY", load_calendar()).read(DAYS[2]).digest() == expected


def test_a_day_holds_futures_and_options_with_their_open_interest():
    days = days_of({"a.csv": chain()})
    monday = days.read(DAYS[0])
    assert [contract.kind for contract in monday.contracts] == ["FUT", "CE"]
    assert len(monday.codes) == 2 * 375
    assert monday.bars(CALL)[0] == Bar(pd.Timestamp(f"{MON} 09:15"), 100, 100, 100, 100, 100, 7, 0)
    assert list(days.expiries) == ["future", "option"]
    assert days.read(date(2024, 1, 11)).contracts == ()


@pytest.mark.parametrize(("day", "last"), [(MON, "15:29"), ("2026-08-04", "15:39")])
def test_only_traded_bars_within_the_hours_of_contracts_count(day, last):
    times = pd.date_range(f"{day} 09:14", f"{day} 15:41", freq="min")
    rows = bars(dict.fromkeys(map(str, times), 100), expiry=day)
    rows.loc[1, "volume"] = 0
    found = days_of({"a.csv": rows}).read(date.fromisoformat(day)).columns["time"]
    assert [f"{time.item():%H:%M}" for time in found[[0, -1]]] == ["09:16", last]


def test_a_stale_open_is_no_price_of_its_bar():
    closes = [100, 110, 104, 120]
    prices = zip([90, *closes], closes, strict=False)
    rows = bars({f"{MON} 09:{15 + n}": pair for n, pair in enumerate(prices)})
    rows.loc[1, "high"] = 115
    found = days_of({"a.csv": rows}).read(DAYS[0]).bars(CALL)
    assert np.array([bar[1:5] for bar in found[1:3]]).tolist() == [[110, 115, 110, 110], [104] * 4]
    assert all(bar.stale_open for bar in found)


def test_longer_bars_are_refused():
    with pytest.raises(InputError, match="5-minute bars on 2024-01-08"):
        days_of({"a.csv": level(100, MON)[::5]}).read(DAYS[0]).digest()


def test_files_that_disagree_on_a_later_day_are_refused():
    with pytest.raises(InputError, match=r"a\.csv and .*b\.csv: .* 2024-01-09 09:15"):
        days_of({"a.csv": level(100, MON, TUE), "b.csv": level(101, TUE)})


def test_an_input_of_other_underlyings_alone_is_absent_beside_this_indexs_contracts():
    level(21_500, MON, type="FUT", symbol="NIFTY").to_csv("futures_1m.csv", index=False)
    files = source({"a.csv": level(100, MON, symbol="BANKNIFTY")})
    files.require("BANKNIFTY", "basket", DAYS[0], DAYS[0])
    assert files.days("BANKNIFTY", load_calendar()).read(DAYS[0]).contracts == (CALL,)
    assert files.describe("BANKNIFTY")[0] == "options_1m: 1 file"
    with pytest.raises(InputError, match="NIFTY"):
        files.require("BANKNIFTY", "future", DAYS[0], DAYS[0])
    with pytest.raises(InputError, match="--index"):
        files.days("SENSEX", load_calendar())
