from pathlib import Path

import pandas as pd
import pytest

from app.dataio import load_data
from app.dataio.readers import ReadOptions, read_input
from app.errors import InputError
from tests.dataio.readers.saving import assert_same, bars, read, refusal, save

CLEAN = bars(minutes=range(20))


def halves(first, second):
    return [first] * 20 + [second] * 20


@pytest.mark.parametrize("days", [["2024-01-12", "2024-01-15"], ["2024-01-16"]])
def test_two_instruments_need_the_flag(days):
    nifty = bars(days, range(20), level=21_000)
    both = pd.concat([CLEAN.assign(Ticker="BANKNIFTY"), nifty.assign(Ticker="NIFTY 50")])
    assert "more than one instrument (BANKNIFTY, NIFTY 50)" in refusal(both, drop_bad_rows=True)
    assert_same(read(both, symbol="banknifty"), CLEAN)
    assert_same(read(both, symbol="NIFTY50"), nifty)
    assert read(both, symbol="NIFTY50").instrument == "NIFTY 50"


@pytest.mark.parametrize(("old", "new"), [("CNXBANK", "NIFTY BANK"), ("FUTURE", "FUTURETEL")])
def test_a_renamed_instrument_is_one_instrument(old, new):
    table = read(CLEAN.assign(symbol=halves(old, new)))
    assert_same(table, CLEAN)
    assert f"{old}, {new} are read as one" in table.notes[0]
    assert table.instrument == new


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("BANKNIFTY24JANFUT", "BANKNIFTY24FEBFUT"),
        ("BANKNIFTY 25JAN24", "BANKNIFTY 29FEB24"),
        ("BANKNIFTY-I.NFO", "BANKNIFTY-II.NFO"),
        ("BANKNIFTY1!", "BANKNIFTY2!"),
        ("BANKNIFTY", "BANKNIFTY_F1"),
        ("BANKNIFTY2411748000CE", "BANKNIFTY2411748100CE"),
    ],
)
def test_two_contracts_are_never_spliced(first, second):
    frame = CLEAN.assign(symbol=halves(first, second))
    message = refusal(frame, drop_bad_rows=True)
    assert "more than one contract" in message
    assert "the second begins at row 22" in message
    assert_same(read(frame, symbol=second), CLEAN[20:])


def test_contracts_that_differ_only_in_their_expiry_are_not_spliced():
    frame = CLEAN.assign(symbol="BANKNIFTY", Expiry=halves("2024-01-25", "2024-02-29"))
    assert "(expiring 2024-01-25, 2024-02-29), as row 22" in refusal(frame)
    assert_same(read(frame.assign(Expiry="2024-01-25")), CLEAN)


def test_contracts_that_only_their_files_name_are_not_spliced():
    save(CLEAN[:20], "in/BANKNIFTY24JANFUT.csv")
    save(CLEAN[20:], "in/BANKNIFTY24FEBFUT.csv")
    assert "more than one contract" in refusal(Path("in"))


def test_the_table_says_which_instrument_the_file_names():
    yahoo = "Price,Open,High,Low,Close\nTicker" + ",^NSEI" * 4 + "\nDatetime,,,,\n"
    assert read(CLEAN).instrument is None
    assert read(CLEAN.assign(ticker="NIFTY 50")).instrument == "NIFTY 50"
    assert read(yahoo + CLEAN.to_csv(index=False, header=False)).instrument == "^NSEI"


def test_an_unnamed_second_instrument_shows_as_a_jump():
    spliced = pd.concat([CLEAN, bars(["2024-01-16"], range(20), level=21_000)])
    assert "jumps by -56% at row 42" in refusal(spliced, drop_bad_rows=True)
    years_apart = pd.concat([bars(["2020-04-01"], range(20), level=19_000), CLEAN])
    assert_same(read(years_apart), years_apart)


def two_indices(bank, nifty, header="Ticker"):
    other = bars(minutes=range(20), level=21_000)
    return pd.concat([CLEAN.assign(**{header: bank}), other.assign(**{header: nifty})])


@pytest.mark.parametrize(
    ("written", "header", "flag"),
    [
        ("NIFTY BANK.NSE_IDX", "Ticker", "BANKNIFTY"),
        ("NSE:NIFTYBANK-INDEX", "Ticker", "nifty bank"),
        ("CNXBAN", "stock_code", "^NSEBANK"),
    ],
)
def test_the_flag_finds_an_index_under_any_of_its_names(written, header, flag):
    assert_same(read(two_indices(written, "NIFTY 50.NSE_IDX", header), symbol=flag), CLEAN)


def test_a_flag_that_finds_nothing_is_not_asked_for_again_in_the_same_words():
    message = refusal(two_indices("NIFTY BANK", "NIFTY 50"), symbol="FINNIFTY")
    assert "None is called FINNIFTY" in message
    assert "as in --symbol 'NIFTY 50'" in message


def test_the_files_own_spelling_tells_two_names_of_one_index_apart():
    both = two_indices("NIFTY BANK", "BANKNIFTY")
    assert "more than one instrument" in refusal(both)
    assert_same(read(both, symbol="NIFTY BANK"), CLEAN)


def test_overlapping_files_may_call_one_index_by_two_names():
    save(CLEAN[:30].assign(symbol="NIFTY BANK"), "in/a.csv")
    save(CLEAN[10:].assign(stock_code="CNXBAN"), "in/b.csv")
    assert_same(read(Path("in")), CLEAN)


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "frame"])
@pytest.mark.parametrize(
    ("columns", "refused"),
    [
        ({"exchange_code": "NSE", "stock_code": "NIFTY"}, True),
        ({"instrument": "INDEX", "name": "Nifty 50"}, True),
        ({"exchange_code": "NSE", "stock_code": "CNXBAN"}, False),
        ({"symbol": "BANKNIFTY", "benchmark": "NIFTY"}, False),
    ],
)
def test_another_index_named_in_any_column_is_refused(kind, columns, refused):
    frame = CLEAN.assign(**columns)
    source = {
        "csv": lambda: save(frame),
        "parquet": lambda: save(frame.to_parquet()),
        "json": lambda: save(frame.to_json(orient="records", date_format="iso")),
        "frame": lambda: frame,
    }[kind]()
    if refused:
        with pytest.raises(InputError, match="would be read as BANKNIFTY"):
            read_input("banknifty_1m", source)
    else:
        assert_same(read_input("banknifty_1m", source), CLEAN)


@pytest.mark.parametrize(
    ("columns", "file"),
    [
        ({"ticker": "BANKNIFTY-I"}, "bars.csv"),
        ({"ticker": "BANKNIFTY-I.NFO"}, "bars.csv"),
        ({"ticker": "BANKNIFTY24JANFUT"}, "bars.csv"),
        ({"ticker": halves("BANKNIFTY24JANFUT", "BANKNIFTY24FEBFUT")}, "bars.csv"),
        ({"ticker": "FUTIDX BANKNIFTY"}, "bars.csv"),
        ({"scrip": "NSE:BANKNIFTY1!"}, "bars.csv"),
        ({"symbol": "BANKNIFTY", "expiry": "2024-01-25"}, "bars.csv"),
        ({}, "BANKNIFTY_F1.txt"),
        ({}, "banknifty_futures_1m.csv"),
    ],
)
@pytest.mark.parametrize("flag", [None, "BANKNIFTY-I"])
def test_a_contract_never_passes_as_the_index(columns, file, flag):
    path = save(CLEAN.assign(**columns), file)
    with pytest.raises(InputError, match="contracts as futures_1m"):
        read_input("banknifty_1m", path, ReadOptions(symbol=flag))


@pytest.mark.parametrize("symbol", ["^NSEBANK", "INDEX", "260105", "BANKNIFTY SPOT"])
def test_the_index_passes_under_any_of_its_names(symbol):
    data = load_data(".", {"banknifty_1m": CLEAN.assign(symbol=symbol, expiry="0001-01-01")})
    assert (len(data.df_bn_1m), data.warnings) == (40, ())


def test_a_wrong_name_passes_only_when_the_flag_confirms_it_and_is_still_warned_of():
    files = {"banknifty_1m": CLEAN.assign(symbol="NIFTY")}
    with pytest.raises(InputError, match="--symbol NIFTY"):
        load_data(".", files)
    (warning,) = load_data(".", files, ReadOptions(symbol="NIFTY")).warnings
    assert "read as BANKNIFTY" in warning


@pytest.mark.parametrize("flag", [None, "BANKNIFTY", "FII/FPI"])
def test_each_input_takes_its_own_index_out_of_one_file(flag):
    both = two_indices("NIFTY BANK", "NIFTY 50")
    data = load_data(".", {"banknifty_1m": both, "nifty_1m": both}, ReadOptions(symbol=flag))
    assert_same(data.tables["banknifty_1m"], CLEAN)
    assert_same(data.tables["nifty_1m"], bars(minutes=range(20), level=21_000))


def test_one_index_is_never_taken_for_a_new_name_of_another():
    frame = CLEAN.assign(symbol=halves("FINNIFTY", "NIFTY"))
    assert_same(read_input("nifty_1m", frame), CLEAN[20:])
