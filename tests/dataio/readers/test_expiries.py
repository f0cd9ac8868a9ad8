"""Lists of expiry dates, as people, brokers and the exchange write them. The rows are made up."""

import io

import pandas as pd
import pytest

from app.dataio.readers import read_input
from app.errors import InputError
from tests.dataio.readers.saving import save

KITE = """instrument_token,tradingsymbol,name,expiry,strike,instrument_type
1,NIFTY25D2326000CE,NIFTY,2025-12-23,26000,CE
2,NIFTYNXT5025DECFUT,NIFTYNXT50,2025-12-24,0,FUT
3,BANKNIFTY25DEC59000CE,BANKNIFTY,2025-12-30,59000,CE
4,BANKNIFTY26JANFUT,BANKNIFTY,2026-01-27,0,FUT
5,NIFTY BANK,NIFTY BANK,,0,EQ
6,GOLD25DECFUT,GOLD,2025-12-05,0,FUT
"""
LIST = pd.read_csv(io.StringIO(KITE))
ENDS_OF_DAY = pd.to_datetime(LIST["expiry"]) + pd.Timedelta("18:29:59")  # in UTC
LISTS = {
    "Kite": KITE,
    "names alone": LIST[["name", "expiry"]],
    "tickers alone": LIST[["tradingsymbol", "expiry"]].set_axis(["scrip", "expiry"], axis=1),
    "Parquet with tags": LIST.assign(tags=[["a"]] * len(LIST)).to_parquet(),
    "Upstox": LIST[["name"]]
    .assign(expiry=ENDS_OF_DAY)
    .to_json(orient="records", date_format="iso")
    .replace('.000"', 'Z"'),
    "Angel One": "symbol,expiry\nNIFTY23DEC2526000CE,23DEC2025\nNifty Bank,\n"
    "BANKNIFTY30DEC25FUT,30DEC2025\nBANKNIFTY27JAN26FUT,27JAN2026\n",
    "Dhan": "SEM_TRADING_SYMBOL,SEM_EXPIRY_DATE\nNIFTY-Dec2025-26000-CE,2025-12-23 14:30:00\n"
    "BANKNIFTY,0001-01-01\nBANKNIFTY-Dec2025-FUT,2025-12-30 14:30:00\n"
    "BANKNIFTY-Jan2026-FUT,2026-01-27 14:30:00\n",
}


def expiries(content, index):
    dates = read_input("expiries", save(content), index=index).frame["expiry"]
    return list(dates.dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("broker", LISTS)
def test_an_instrument_list_gives_each_index_its_own_dates(broker):
    assert expiries(LISTS[broker], "BANKNIFTY") == ["2025-12-30", "2026-01-27"]
    assert expiries(LISTS[broker], "NIFTY") == ["2025-12-23"]
    with pytest.raises(InputError, match="no expiry date of FINNIFTY"):
        expiries(LISTS[broker], "FINNIFTY")


def test_the_contracts_of_sensex_50_are_not_those_of_sensex():
    text = "tradingsymbol,expiry\nSENSEX5025DECFUT,2025-12-24\nSENSEX25D1885000CE,2025-12-18\n"
    assert expiries(text, "SENSEX") == ["2025-12-18"]


def test_remarks_beside_the_dates_leave_none_out():
    text = "expiry,name\n2025-12-30,December\n2026-01-27,\n"
    assert expiries(text, "BANKNIFTY") == ["2025-12-30", "2026-01-27"]


@pytest.mark.parametrize("index", ["BANKNIFTY", "NIFTY"])
def test_the_exchanges_daily_file_serves(index, formats):
    path = formats / "nse_fo_bhavcopy_2026-01-27_excerpt.csv"
    rows = pd.read_csv(path)
    assert expiries(path.read_bytes(), index) == sorted(
        set(rows["XpryDt"][rows["TckrSymb"] == index])
    )
