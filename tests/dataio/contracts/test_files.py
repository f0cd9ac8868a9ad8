"""Contract files as vendors and users write them."""

import re
import shutil
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest

from app import sample
from app.dataio import load_calendar
from app.dataio.contracts.source import ContractSource
from app.dataio.contracts.store import days_of, named_bars
from app.dataio.options import ReadOptions
from app.errors import InputError
from app.models.instruments import Contract
from tests.accounting.books import MON, TUE, WED, bars, level

CALL = Contract("BANKNIFTY", date(2024, 1, 10), "CE", 48_000)
NAMING = ["expiry", "strike", "type"]


def clean():
    prices = {f"{day} {clock}": 100 + n for day in (MON, TUE) for n, clock in enumerate(CLOCKS)}
    return bars(prices)


CLOCKS = ("09:15", "09:16", "09:17", "09:18", "15:28", "15:29")


def source(files, **options):
    """`files` maps each name under options_1m to its frame."""
    shutil.rmtree("options_1m", ignore_errors=True)
    for name, frame in files.items():
        path = Path("options_1m", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    return ContractSource(Path(), options=ReadOptions(**options))


def read(files, contract=CALL, **options):
    chain = source(files, **options).chain(
        contract.index, "future" if contract.kind == "FUT" else "option"
    )
    chain.load(days_of(contract, date(2024, 1, 1), contract.expiry))
    return chain


def opens(chain, contract=CALL):
    found = chain.bars_of(contract)
    return dict(zip(found["datetime"].tolist(), found["open"].tolist(), strict=True))


def times(frame):
    return pd.to_datetime(frame["datetime"])


def unnamed(frame):
    return frame.drop(columns=NAMING)


def day_first(frame):
    return frame.assign(datetime=times(frame).dt.strftime("%d/%m/%Y %H:%M"))


LAYOUTS = {
    "columns": lambda frame: {"a.csv": frame},
    "typed Parquet": lambda frame: {
        "a.parquet": frame.assign(datetime=times(frame), expiry=date(2024, 1, 10))
    },
    "a weekly ticker in its expiry's folder": lambda frame: {
        "expiry-2024-01-10/BANKNIFTYWK48000CE.csv": unnamed(frame)
    },
    "a ticker": lambda frame: {
        "a.csv": unnamed(frame).assign(Ticker="BANKNIFTY10JAN2448000CE.NFO")
    },
    "the file's name": lambda frame: {"kite_BANKNIFTY2411048000CE_1min.csv": unnamed(frame)},
    "an expiry's folder": lambda frame: {"2024-01-10/48000CE.csv": unnamed(frame)},
    "other headers": lambda frame: {
        "a.csv": frame.assign(expiry="10-Jan-2024", type="Call", underlying="NIFTY BANK").rename(
            columns={"expiry": "Expiry Date", "strike": "Strike Price", "type": "right"}
        )
    },
    "shuffled among others": lambda frame: {
        "a.csv": pd.concat(
            [
                frame.assign(symbol="BANKNIFTY"),
                frame.assign(symbol="BANKNIFTY", type="PE", open=7),
                frame.assign(symbol="NIFTY", open=8),
                frame.assign(symbol="BANKNIFTY", expiry=None, strike=None, type=None),
            ]
        ).sample(frac=1, random_state=0)
    },
    "among tickers and cells of other underlyings": lambda frame: {
        "a.csv": pd.concat(
            [
                unnamed(frame).assign(Ticker="BANKNIFTY10JAN2448000CE.NFO"),
                frame.assign(Ticker="360ONE-I.NFO", expiry="near", strike="ATM", close="x"),
            ]
        )
    },
    "a stock code": lambda frame: {
        "a.csv": pd.concat(
            [frame.assign(stock_code="CNXBAN"), frame.assign(stock_code="NIFTY", open=8)]
        )
    },
    "the type under any header": lambda frame: {
        "a.csv": frame.assign(instrument_type="OPTIDX", product="OPT").rename(
            columns={"type": "side"}
        )
    },
    "a strike with a thousands mark": lambda frame: {
        "a.csv": frame.assign(strike="48,000", high=frame["high"] + 0.05)
    },
    "a ticker with its day, in a folder named for the download": lambda frame: {
        "2024-01-31/BANKNIFTY2411048000CE.csv": unnamed(frame)
    },
    "files that overlap": lambda frame: {"a.csv.gz": frame[:8], "b.csv.gz": frame[4:]},
    "labelled by the end": lambda frame: {
        "a.csv": frame.assign(datetime=times(frame) + pd.Timedelta(minutes=1))
    },
    "in UTC": lambda frame: {
        "a.csv": frame.assign(datetime=times(frame) - pd.Timedelta(hours=5.5))
    },
    "day first, shown by another file": lambda frame: {
        "a.csv": day_first(frame),
        "b.csv": day_first(bars({"2024-01-15 09:15": 1}, expiry="2024-01-17")),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_bars(layout):
    expected = dict(zip(times(clean()), clean()["open"], strict=True))
    assert opens(read(LAYOUTS[layout](clean()))) == expected


def test_a_file_with_no_header_may_begin_with_the_ticker():
    rows = unnamed(clean())
    rows.insert(0, "ticker", "BANKNIFTY24011048000CE")
    rows.to_csv("options_1m.csv", index=False, header=False)
    chain = ContractSource(Path()).chain("BANKNIFTY", "option")
    chain.load({(CALL, date(2024, 1, 8))})
    assert list(opens(chain).values()) == [100, 101, 102, 103, 104, 105]
    assert '--column volume="column 7"' in chain.notes[0]
    told = ContractSource(Path(), options=ReadOptions(column={"volume": "column 7"}))
    chain = told.chain("BANKNIFTY", "option")
    chain.load({(CALL, date(2024, 1, 8))})
    assert set(chain.bars_of(CALL)["volume"]) == {100}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "datetime,open,high,low,close\n",
        '{"s": "no_data", "candles": []}',
        "Downloaded 2 files.\n",
        "tradingsymbol,expiry,strike,lot_size\nBANKNIFTY2411048000CE,2024-01-10,48000,15\n",
        "datetime,open,high,low,close\n2024-01-08 09:15,48000,48000,48000,48000\n",
    ],
)
def test_a_file_that_holds_no_contract_is_named_and_left_out(text):
    files = source({"a.csv": clean()})
    Path("options_1m/other.csv").write_text(text)
    chain = files.chain("BANKNIFTY", "option")
    assert list(chain.expiries) == [CALL.expiry]
    assert "other.csv" in chain.notes[0]


@pytest.mark.parametrize("cells", [{"type": "Others"}, {"type": "FUT", "strike": "XX"}])
def test_a_future_needs_no_strike_or_option_type(cells):
    future = Contract("BANKNIFTY", date(2024, 1, 10), "FUT")
    chain = read({"a.csv": level(48_200, MON, type="FUT").assign(**cells)}, future)
    assert set(opens(chain, future).values()) == {48_200}


@pytest.mark.parametrize("late", [0, 1])
def test_a_contract_that_seldom_trades_follows_the_labels_of_the_other_files(late):
    thin, full = bars({f"{TUE} 09:16": 100, f"{TUE} 11:00": 101}), level(9, MON, type="PE")
    full["datetime"] = times(full) + pd.Timedelta(minutes=late)
    assert min(opens(read({"a.csv": full, "b.csv": thin}))) == datetime(2024, 1, 9, 9, 16 - late)


def test_only_the_contracts_and_days_asked_for_are_kept():
    chain = source({"a.csv": pd.concat([level(9, MON, TUE), level(9, MON, type="PE")])}).chain(
        "BANKNIFTY", "option"
    )
    chain.load({(CALL, date(2024, 1, 9))})
    assert named_bars(chain.rows)["contract"].value_counts().to_dict() == {CALL.name: 375}


def test_a_parquet_file_is_read_in_batches(monkeypatch):
    monkeypatch.setattr("app.dataio.readers.columnar.BATCH_ROWS", 500)
    contracts = pd.concat([level(7, MON, type="PE"), level(9, MON, TUE)])
    assert list(opens(read({"a.parquet": contracts})).values()) == [9] * 750


def test_a_file_that_has_grown_is_read_again():
    files = source({"a.csv": level(9, MON)})
    assert list(files.expiries("BANKNIFTY")) == [date(2024, 1, 10)]
    level(9, TUE, expiry="2024-01-17").to_csv(
        "options_1m/a.csv", mode="a", header=False, index=False
    )
    assert files.expiries("BANKNIFTY")[date(2024, 1, 17)] == datetime(2024, 1, 9, 9, 15)


def test_futures_are_found_among_the_options():
    future = Contract("BANKNIFTY", date(2024, 1, 10), "FUT")
    chain = read({"a.csv": pd.concat([clean(), level(48_200, MON, type="FUT")])}, future)
    assert set(opens(chain, future).values()) == {48_200}


def test_with_no_volume_a_bar_that_repeats_the_last_close_is_stale():
    frame = bars({f"{MON} 09:15": (100, 101), f"{MON} 09:16": 101, f"{MON} 09:17": 102})
    chain = read({"a.csv": frame.drop(columns="volume")})
    assert list(opens(chain).values()) == [100, 102]
    assert "no volume column" in chain.notes[0]


def test_a_monthly_ticker_expires_where_its_bars_stop_and_others_go_on():
    january = unnamed(level(9, "2024-01-24", "2024-01-25")).assign(symbol="BANKNIFTY24JANFUT")
    february = unnamed(level(9, "2024-01-25", "2024-01-29")).assign(symbol="BANKNIFTY24FEBFUT")
    files = source({"a.csv": pd.concat([january, february])})
    chain = files.chain("BANKNIFTY", "future")
    assert list(chain.expiries) == [date(2024, 1, 25), date(2024, 2, 29)]
    assert "February 2024 give no day of expiry" in chain.notes[0]
    assert list(files.expiries("BANKNIFTY")) == [date(2024, 1, 25)]


def with_cell(column, value):
    frame = clean().astype({column: object})
    frame.loc[2, column] = value
    return frame


BAD_ROWS = {
    "row 4: close is 'x', not a number": with_cell("close", "x"),
    "row 4: volume is 'many', not a count": with_cell("volume", "many"),
    "row 4: the prices cannot be right": with_cell("low", -1),
    "row 4: 'soon' is no expiry": with_cell("expiry", "soon"),
    "row 4: 'ATM' is no strike": with_cell("strike", "ATM"),
    "row 4: the type is 'straddle'": with_cell("type", "straddle"),
    "row 4: it has a bar on 2024-01-08, after its expiry": with_cell("expiry", "2024-01-03"),
    "row 4: datetime is 'noon'": with_cell("datetime", "noon"),
}


@pytest.mark.parametrize("complaint", BAD_ROWS)
def test_a_bad_row_is_refused_by_its_place_or_dropped_on_request(complaint):
    files = {"a.csv": BAD_ROWS[complaint]}
    with pytest.raises(InputError, match=re.escape(f"a.csv, {complaint}")):
        read(files)
    chain = read(files, drop_bad_rows=True)
    assert len(opens(chain)) == len(clean()) - 1
    assert chain.notes


BAD_FILES = {
    "nothing says which contract": {"a.csv": unnamed(clean())},
    "nothing gives the expiry of 48000 CE": {f"{MON}/48000CE.csv": unnamed(clean())},
    "in no known spelling": {"a.csv": unnamed(clean()).assign(symbol="BANKNIFTYWK48000CE2")},
    "the ticker '<b>BANKNIFTY": {"a.csv": clean().assign(symbol="<b>BANKNIFTY</b>")},
    "do not confirm": {"BANKNIFTY20DEC17500CE.csv": unnamed(clean())},
    "but contracts of NIFTY": {"a.csv": clean().assign(symbol="NIFTY")},
    "holds no BANKNIFTY options": {"a.csv": clean()[:0]},
    "no column for close": {"a.parquet": clean().drop(columns="close")},
    "one bar a day": {"a.csv": bars({MON: 1, TUE: 2, WED: 3})},
    "several bars for 2024-01-08 09:15": {"a.csv": clean(), "b.csv": clean().assign(close=99)},
    "nothing gives the type": {"a.csv": clean().drop(columns="type")},
    "no column for datetime": {"a.csv": pd.DataFrame({"name": ["no bars"]})},
    "holds ticks": {"a.csv": unnamed(clean())[["datetime", "volume"]].assign(ltp=100)},
    "bars of a few seconds": {"a.csv": bars({f"{MON} 09:15:0{n}": 9 for n in range(9)})},
    "a rolling series": {
        "a.csv": clean().drop(columns="expiry").assign(strike=[48_000, 48_100] * 6)
    },
    "holds no dates or times": {"a.csv": clean().assign(datetime="noon")},
}


@pytest.mark.parametrize("complaint", BAD_FILES)
def test_a_file_that_cannot_be_priced_says_why(complaint):
    with pytest.raises(InputError, match=complaint):
        read(BAD_FILES[complaint])


def test_a_continuous_future_is_refused_because_its_rolls_would_count_as_profit():
    joined = unnamed(pd.concat([level(45_000, MON), level(45_350, TUE)])).assign(
        symbol="BANKNIFTY-I"
    )
    joined.to_csv("futures_1m.csv", index=False)
    with pytest.raises(InputError, match="BANKNIFTY-I has no expiry"):
        ContractSource(Path()).chain("BANKNIFTY", "future")


def test_the_samples_chain_has_open_interest_and_the_strikes_for_a_wide_condor(monkeypatch):
    frames = sample.sample_frames()
    index = frames["banknifty_1m"][:375]
    monkeypatch.setattr(sample, "sample_frames", lambda: {"banknifty_1m": index})
    sample.write_sample(Path("market"), contracts=True)
    days = ContractSource(Path("market")).days("BANKNIFTY", load_calendar())
    day = days.read(date(2023, 12, 27))
    strikes = [contract.strike for contract in day.contracts if contract.strike]
    assert min(strikes) < index["low"].min() - 500
    assert max(strikes) > index["high"].max() + 500
    assert day.bars(max(day.contracts, key=lambda one: one.strike))[0].open_interest > 0


def test_files_of_other_days_are_refused_before_a_run():
    with pytest.raises(
        InputError, match="from 2024-01-08 to 2024-01-09, but the run is from 2024-02-01"
    ):
        source({"a.csv": clean()}).require(
            "BANKNIFTY", "option", date(2024, 2, 1), date(2024, 2, 9)
        )


@pytest.mark.parametrize(
    ("file", "expiry"),
    [
        ("BANKNIFTY_47000_CE_20240110.csv", date(2024, 1, 10)),
        ("BANKNIFTY-47000-CE-20240110.csv", date(2024, 1, 10)),
        ("expiry-2024-01-17/47000CE_20240110.csv", date(2024, 1, 17)),
        ("BANKNIFTY_47000_CE_20240108.csv", None),  # the day of its bars
        ("BANKNIFTY_47000_CE_20240109_20240110.csv", None),  # the period of a download
    ],
)
def test_a_date_that_ends_a_files_name_is_the_expiry_if_bars_come_before_it(file, expiry):
    files = source({file: unnamed(level(9, MON))})
    if expiry:
        assert list(files.chain("BANKNIFTY", "option").expiries) == [expiry]
    else:
        with pytest.raises(InputError, match="nothing gives the expiry"):
            files.chain("BANKNIFTY", "option")


def every_minute(day, first, last):
    minutes = pd.date_range(f"{day} {first}", f"{day} {last}", freq="min")
    return bars(dict.fromkeys(map(str, minutes), 100), expiry=day)


def first_minute(files, day):
    call = Contract("BANKNIFTY", date.fromisoformat(day), "CE", 48_000)
    found = files.days("BANKNIFTY", load_calendar(data_dir=".")).read(call.expiry)
    return f"{found.bars(call)[0].time:%H:%M}"


@pytest.mark.parametrize(
    ("day", "last", "first"),
    [
        ("2026-08-04", "15:39", "09:16"),
        ("2026-08-04", "15:40", "09:15"),
        ("2026-12-08", "15:44", "09:16"),
        ("2026-12-08", "15:45", "09:15"),
    ],
)
def test_only_a_bar_at_the_close_of_contracts_shows_end_labels(day, last, first):
    assert first_minute(source({"a.csv": every_minute(day, "09:16", last)}), day) == first


def test_the_users_calendar_says_whether_a_bar_at_half_past_three_shows_end_labels():
    files = source({"a.csv": every_minute(MON, "09:16", "15:30")})
    assert first_minute(files, MON) == "09:15"
    Path("calendar.toml").write_text('[contracts]\n2024-01-01 = "09:15-15:40"\n')
    with pytest.raises(InputError, match="--minute-labels"):
        first_minute(files, MON)


def test_quiet_contracts_that_are_all_labelled_by_their_end_are_all_moved():
    late = bars({f"{MON} {clock}": 100 for clock in ("09:18", "11:00", "15:29")}, expiry=MON)
    whole = bars({f"{MON} {clock}": 100 for clock in ("09:16", "11:00", "15:30")})
    assert first_minute(source({"a.csv": late, "b.csv": whole}), MON) == "09:17"


def test_a_quiet_contracts_stray_bar_at_the_close_does_not_outweigh_the_other_files():
    quiet = bars({f"{MON} {clock}": 100 for clock in ("09:16", "11:00", "15:30")}, expiry=MON)
    assert first_minute(source({"a.csv": quiet, "b.csv": level(9, MON)}), MON) == "09:16"
