from pathlib import Path

import pandas as pd
import pytest

from app.dataio.readers import ReadOptions, find_series, read_series
from app.errors import InputError
from tests.dataio.readers.saving import bars, save, shifted

DAILY = [("15 00:00:00", 13.5), ("16 00:00:00", -2.0)]


def series(content, name="vix", **options):
    source = content if isinstance(content, pd.DataFrame) else save(content, "vix.csv")
    frame = read_series(source, ReadOptions(**options), name=name).frame
    return [(f"{moment:%d %H:%M:%S}", value) for moment, value in frame.itertuples(index=False)]


@pytest.mark.parametrize(
    "text",
    [
        "date,value\n2024-01-16,-2\n2024-01-15,13.5\n2024-01-15,13.5\n",
        "Date;Open interest\n15.01.2024;13,5\n16.01.2024;-2\n17.01.2024;-\n",
        "Date:,17/01/2024,\ndate,other,VIX\n2024-01-15,1,13.5\n2024-01-16,1,-2\n",
        ",date,pcr\n0,2024-01-15,13.5\n1,2024-01-16,-2\n",
        "date,open,high,low,close,volume\n2024-01-15,1,1,1,13.5,0\n2024-01-16,1,1,1,-2,0\n",
        "date,open,high,low,india_vix\n2024-01-15,1,1,1,13.5\n2024-01-16,1,1,1,-2\n",
    ],
)
def test_the_value_column_is_found(text):
    assert series(text) == DAILY


@pytest.mark.parametrize(
    "stamps",
    [
        ("2024-01-15T00:00:00Z", "2024-01-16T00:00:00Z"),
        ("2024-01-14T18:30:00Z", "2024-01-15T18:30:00Z"),
        ("2024-01-14 18:30", "2024-01-15 18:30"),
        ("2024-01-15 09:15", "2024-01-16 09:15"),
        ("2024-01-15 05:30", "2024-01-16 05:30"),
        ("2024-01-15", "2024-01-16 09:15"),
    ],
)
def test_a_day_stamped_before_it_is_over_is_still_a_daily_value(stamps):
    assert series("time,vix\n{},13.5\n{},-2\n".format(*stamps)) == DAILY


def test_a_value_with_a_time_of_its_own_keeps_it():
    text = "time,gift_nifty\n2024-01-15 08:00,1\n2024-01-16 08:00,2\n"
    assert series(text, text_timezone="IST") == [("15 08:00:00", 1), ("16 08:00:00", 2)]
    assert series(text, text_timezone="UTC") == [("15 13:30:00", 1), ("16 13:30:00", 2)]


@pytest.mark.parametrize("shift", ["0s", "-5h30min"])
def test_the_close_of_a_bar_counts_from_the_end_of_the_bar(shift):
    hours = bars(minutes=range(0, 375, 60))
    assert series(shifted(hours, shift))[0] == ("12 10:14:59", hours["close"][0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("date,vix\n2024-01-15,1\n2024-01-16,high\n", "row 3: value is 'high', not a number"),
        ("date,vix\n2024-01-15,1\nsoon,2\n2024-01-17,3\n", "row 3: date is 'soon'"),
        ("date,vix\n2024-01-15,1\n2024-01-15,2\n", "row 2: .* also in row 3, with another value"),
        ("date,calls,puts\n2024-01-15,1,2\n", "'calls', 'puts'.*--column value=HEADER"),
        ("date,vix\n", "has no values"),
        ("date,symbol,oi\n2024-01-15,A,1\n2024-01-15,B,1\n", "--symbol NAME"),
    ],
)
def test_a_fault_is_named_with_its_place_and_cure(text, words):
    with pytest.raises(InputError, match=rf"^vix\.csv.*{words}"):
        series(text)


@pytest.mark.parametrize(
    "clocks",
    [["08:00"], ["12:00"], ["10:00", "13:00"], [f"{hour:02}:00" for hour in range(8, 17)]],
    ids=["before the open", "once in the session", "twice in it", "a European day in UTC"],
)
def test_times_that_the_session_does_not_place_need_a_zone(clocks):
    rows = "".join(f"2024-01-{day} {clock},1\n" for day in (15, 16) for clock in clocks)
    with pytest.raises(InputError, match=r"row 2: .*--text-timezone UTC"):
        series(f"datetime,value\n{rows}")
    assert series(f"datetime_ist,value\n{rows}")[0] == (f"15 {clocks[0]}:00", 1)


FLOWS = """"SOURCE","CATEGORY \n","DATE \n","BUY VALUE \n(₹ Crores)","NET VALUE \n(₹ Crores)"
"NSE","DII","08-Jan-2024","9,500.00","1,500.00"
"NSE","FII/FPI","08-Jan-2024","10,000.00","-900.00"
"""


@pytest.mark.parametrize("drop", [False, True])
def test_flows_by_category_are_refused_with_the_flags_that_work(drop):
    column = {"value": "NET VALUE (₹ Crores)"}
    with pytest.raises(InputError, match="--column symbol=CATEGORY --symbol FII/FPI"):
        series(FLOWS, column=column, drop_bad_rows=drop)
    chosen = series(FLOWS, column=column | {"symbol": "CATEGORY"}, symbol="FII/FPI")
    assert chosen == [("08 00:00:00", -900)]


def test_dropping_every_row_is_neither_offered_nor_accepted():
    text = "date,vix\n2024-01-15,1\n2024-01-15,2\n"
    with pytest.raises(InputError) as refusal:
        series(text)
    assert "--drop-bad-rows" not in str(refusal.value)
    with pytest.raises(InputError, match="no rows left: dropped 2 bad rows"):
        series(text, drop_bad_rows=True)


def test_the_flag_chooses_among_several_columns():
    text = "date,calls,puts\n2024-01-15,1,2\n"
    assert series(text, column={"value": "puts"}) == [("15 00:00:00", 2)]


def test_a_synthetic_series_says_so():
    assert read_series(save("date,level,synthetic\n2024-01-15,1,True\n")).synthetic


def test_series_are_found_by_their_names():
    assert find_series(Path("data")) == {}
    for name in ("India_VIX.csv.gz", "oi/2023.csv", "oi/2024.csv", "README.txt", ".hidden.csv"):
        save("", f"data/series/{name}")
    assert find_series(Path("data")) == {
        "india_vix": Path("data/series/India_VIX.csv.gz"),
        "oi": Path("data/series/oi"),
    }
    save("", "data/series/oi.xlsx")
    with pytest.raises(InputError, match=r"more than one oi: oi, oi\.xlsx"):
        find_series(Path("data"))
