from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.dataio.contracts.naming import MONTHS, Ticker, settle, split

FEW = settings(max_examples=40, derandomize=True)


def read(text, first, last=None):
    index, readings = split(text)
    return index, settle(index, readings, first, last or first)


def mon(day):
    return MONTHS[day.month - 1]


DATED_OPTIONS = [
    lambda i, e, s, k: f"{i}{e:%d}{mon(e)}{e:%y}{s}{k}.NFO",
    lambda i, e, s, k: f"{i}{e:%d}{mon(e)}{e:%y}{k[0]}{s}",
    lambda i, e, s, k: f"NSE:{i}{e:%y}{'123456789OND'[e.month - 1]}{e:%d}{s}{k}",
    lambda i, e, s, k: f"{i}{e:%y%m%d}{s}{k}",
    lambda i, e, s, k: f"{i} {s} {k} {e:%d} {mon(e)} {e:%y}",
    lambda i, e, s, k: f"{i}_{e}_{s}_{k}".lower(),
    lambda i, e, s, k: f"{i} {e:%d}{mon(e)}{e:%Y} {k} {s}",
]
contracts = {
    "index": st.sampled_from(["BANKNIFTY", "NIFTY", "FINNIFTY"]),
    "expiry": st.dates(date(2015, 1, 1), date(2035, 12, 31)),
    "days_before": st.integers(0, 60),
}
options = {
    "strike": st.integers(120, 1900).map(lambda n: n * 50),
    "kind": st.sampled_from(["CE", "PE"]),
}


@pytest.mark.parametrize("spell", DATED_OPTIONS)
@settings(FEW, max_examples=20)
@given(**contracts, **options)
def test_an_option_is_read_back_from_each_spelling(spell, index, expiry, days_before, strike, kind):
    text = spell(index, expiry, strike, kind)
    assert read(text, expiry - timedelta(days_before)) == (index, Ticker(kind, strike, expiry))


@FEW
@given(**contracts, **options)
def test_a_monthly_ticker_gives_only_its_month(index, expiry, days_before, strike, kind):
    _, ticker = read(
        f"{index}{expiry:%y}{mon(expiry)}{strike}{kind}", expiry - timedelta(days_before)
    )
    assert (ticker.kind, ticker.strike, ticker.month_only) == (kind, strike, True)
    assert ticker.expiry.replace(day=1) == expiry.replace(day=1)


@FEW
@given(**contracts)
def test_a_future_is_read_back(index, expiry, days_before):
    text = f"{index}{expiry:%d}{mon(expiry)}{expiry:%y}FUT"
    assert read(text, expiry - timedelta(days_before)) == (index, Ticker("FUT", None, expiry))


@FEW
@given(st.text("BANKIFTY0123456789JDECPU -_.:", max_size=30))
def test_no_text_gives_a_contract_that_expired_before_its_bars(text):
    _, ticker = read(f"BANKNIFTY{text}", date(2024, 1, 8))
    assert ticker is None or ticker.expiry is None or ticker.expiry >= date(2024, 1, 8)


@pytest.mark.parametrize(
    ("text", "day", "strike", "expiry"),
    [
        ("BANKNIFTY25JAN1718300CE", date(2017, 1, 2), 18300, date(2017, 1, 25)),
        ("BANKNIFTY20DEC17500CE", date(2020, 12, 1), 17500, date(2020, 12, 31)),
        ("NIFTY2111115000CE", date(2021, 1, 5), 15000, date(2021, 1, 11)),
        ("NIFTY2111115000CE", date(2021, 11, 5), 5000, date(2021, 11, 11)),
        ("NIFTY28DEC2320000CE", date(2020, 6, 1), 20000, date(2023, 12, 28)),
    ],
)
def test_the_bars_dates_choose_between_readings(text, day, strike, expiry):
    _, ticker = read(text, day)
    assert (ticker.strike, ticker.expiry) == (strike, expiry)


@pytest.mark.parametrize(
    ("text", "day"),
    [("BANKNIFTY20DEC17500CE", date(2017, 12, 1)), ("BANKNIFTY25JAN1718300CE", date(2017, 2, 1))],
)
def test_a_ticker_that_its_bars_do_not_confirm_is_not_guessed(text, day):
    assert read(text, day)[1] is None


@pytest.mark.parametrize(
    "text",
    [
        "BANK NIFTY 17NOV22 42200 CE",
        "NIFTY_BANK-17NOV22-42200.00-CE",
        "NSE_FO|BANKNIFTY.17NOV22.42200.CE",
        "OPTIDX_BANKNIFTY_17NOV2022_CE_42200",
        "CNXBAN17NOV2242200CE:NFO",
    ],
)
def test_separators_and_the_exchange_are_no_part_of_a_ticker(text):
    expected = "BANKNIFTY", Ticker("CE", 42_200, date(2022, 11, 17))
    assert read(text, date(2022, 11, 16)) == expected


@pytest.mark.parametrize(
    ("text", "underlying"),
    [
        ("360ONE-I.NFO", "360ONE"),
        ("3MINDIA24NOV2222000CE", "3MINDIA"),
        ("NIFTYNXT5024NOV2242200CE", "NIFTYNXT"),
        ("NIFTY BANK.NSE_IDX", "BANKNIFTY"),
        ("NIFTY 50", "NIFTY"),
        ("22N1742200CE", ""),
        ("17NOV2242200CE", ""),
        ("42200CE", ""),
    ],
)
def test_the_underlying_is_what_comes_before_the_contract(text, underlying):
    assert split(text)[0] == underlying


@pytest.mark.parametrize(("symbol", "name"), [("BAJAJ-AUTO", "BAJAJAUTO"), ("M&M", "MM")])
def test_a_stocks_ticker_may_have_a_mark_in_its_name(symbol, name):
    ticker = Ticker("CE", 1700, date(2024, 1, 25))
    assert read(f"{symbol}25JAN241700CE", date(2024, 1, 8)) == (name, ticker)
