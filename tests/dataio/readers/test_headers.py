import argparse
from pathlib import Path

import pytest

from app.cli.shared_flags import add_input_flags, input_files, read_options
from app.dataio.readers import ReadOptions, read_input, read_text
from app.errors import InputError
from tests.dataio.readers.saving import PRICES, assert_same, bars, read, refusal, save

CLEAN = bars(minutes=range(20))
VENDOR = {"open": "into", "high": "inth", "low": "intl", "close": "intc"}


def flags(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--index")
    add_input_flags(parser)
    return parser.parse_args(words)


def test_the_refusal_shows_the_flag_that_names_a_column():
    frame = CLEAN.rename(columns=VENDOR)
    assert "--column open=HEADER --column high=HEADER" in refusal(frame)
    assert_same(read(frame, column=VENDOR), CLEAN)


def test_columns_that_are_only_numbered_can_be_named():
    text = CLEAN.set_axis(range(5), axis=1).to_csv()
    assert "The columns found are: '0', '1', '2', '3', '4'." in refusal(text)
    assert_same(read(text, column={name: str(at) for at, name in enumerate(CLEAN)}), CLEAN)


def test_a_file_with_no_header_has_its_columns_named_by_position():
    text = CLEAN[["datetime", "open", "close", "high", "low"]].to_csv(index=False, header=False)
    column = {"close": "column 3", "high": "column 4", "low": "column 5"}
    assert_same(read(text, column=column), CLEAN)


def test_the_time_of_the_news_can_be_named():
    path = save('title,publishtime\nMade up,"January 15, 2024 08:00 AM IST"\n')
    with pytest.raises(InputError, match="--column datetime_ist=HEADER"):
        read_text(path, "news")
    table = read_text(path, "news", ReadOptions(column={"datetime_ist": "publishtime"}))
    assert str(table.frame["datetime_ist"][0]) == "2024-01-15 08:00:00"


def test_a_named_column_wins_over_the_usual_one():
    frame = CLEAN.assign(ltp=CLEAN["close"], close=CLEAN["open"])
    assert_same(read(frame, column={"Close": "LTP"}), CLEAN)


def test_a_file_without_the_named_header_is_read_as_usual_and_says_so():
    table = read(CLEAN, column={"close": "ltp"})
    assert_same(table, CLEAN)
    assert "lacks the header that --column gives for close" in table.notes[0]


def test_the_flag_can_be_repeated_for_files_that_differ():
    save(CLEAN[:20].rename(columns={"open": "into"}), "in/a.csv")
    save(CLEAN[20:].rename(columns={"open": "first"}), "in/b.csv")
    options = read_options(flags("--column", "open=into", "--column", "open = first"))
    assert_same(read_input("nifty_1m", Path("in"), options), CLEAN)


def test_a_flag_with_no_header_shows_how_to_write_it(capsys):
    with pytest.raises(SystemExit):
        flags("--column", "open")
    assert "write NAME=HEADER, as in open=into" in capsys.readouterr().err


def test_any_index_has_flags_for_its_files():
    given = flags("--index", "FINNIFTY", "--index-1m", "a", "--index-hourly", "b", "--news", "c")
    assert input_files(given) == {
        "finnifty_1m": Path("a"),
        "finnifty_hourly": Path("b"),
        "news": Path("c"),
    }


def test_any_index_has_its_bars_read_by_the_ending_of_the_name():
    hours = bars(minutes=range(0, 375, 60))
    assert_same(read_input("finnifty_hourly", save(hours)), hours)
    with pytest.raises(InputError, match="60-minute bars, not 1-minute bars"):
        read_input("finnifty_1m", save(hours))


def with_twin(title, values):
    frame = CLEAN.assign(**{"Index Name": "Nifty 50", "RSI": 50.0})
    frame.insert(len(frame.columns), title, values, allow_duplicates=True)
    return frame


@pytest.mark.parametrize(
    ("title", "values"), [("INDEX_NAME", "NIFTY 50"), ("Close", CLEAN["close"]), ("RSI", 50.0)]
)
def test_a_repeated_column_with_the_same_values_is_fine(title, values):
    table = read(with_twin(title, values))
    assert_same(table, CLEAN.assign(RSI=50.0))
    assert table.notes == ()


def test_of_two_columns_that_a_run_can_do_without_the_first_is_read():
    table = read(with_twin("RSI", 70.0))
    assert_same(table, CLEAN.assign(RSI=50.0))
    assert "more than one column called 'RSI', and they differ" in table.notes[0]


@pytest.mark.parametrize("price", PRICES)
def test_two_prices_under_one_name_are_refused_where_they_differ(price):
    message = refusal(with_twin(price, CLEAN[price].mask(CLEAN.index == 3, 1.0)))
    assert f"more than one column called '{price}'" in message
    assert "differ in row 5" in message
