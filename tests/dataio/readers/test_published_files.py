"""Real files, exactly as their publishers wrote them."""

import pandas as pd
import pytest

from app.dataio.readers import read_series, read_table
from tests.dataio.readers.saving import PRICES, assert_same, read, refusal


def plainly(path):
    frame = pd.read_csv(path, parse_dates=["datetime"])
    return frame.astype({"datetime": "datetime64[ns]"})


def test_compact_dates_under_a_wrong_symbol(formats, nse_2024):
    table = read(formats / "banknifty_1m_compact_date.csv")
    assert_same(table, plainly(nse_2024 / "banknifty_1m.csv")[:750])
    assert table.instrument == "NIFTY"


def test_day_first_hourly_rows(formats, nse_2024):
    table = read(formats / "banknifty_hourly_day_first.csv", "hourly")
    assert_same(table, plainly(nse_2024 / "banknifty_hourly.csv")[-800:])


def test_the_export_of_nses_site(formats, nse_2024):
    table = read(formats / "nifty_daily_nse_website.csv", "daily")
    assert table.frame.pop("volume")[0] == 255_840_928
    assert_same(table, plainly(nse_2024 / "nifty_daily.csv"))


def test_fifteen_minute_bars_in_epoch_seconds(formats):
    path = formats / "banknifty_15m_epoch.csv"
    assert "holds 15-minute bars, not 1-minute bars" in refusal(path)
    first = read_table(path, {"time": []}, time="time").frame["time"][0]
    assert first == pd.Timestamp("2018-01-01 09:15")


def test_india_vix_has_its_close_under_its_own_name(nse_2024):
    path = nse_2024.parent / "context/india_vix_daily.csv"
    assert list(read_series(path).frame["value"]) == list(pd.read_csv(path)["india_vix"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", ["HDFCBANK", "NIFTY50", "TCS", pytest.param("*", marks=pytest.mark.long)]
)
def test_every_stock_keeps_all_its_rows_and_prices(names, stocks):
    paths = sorted(stocks.glob(f"{names}.csv"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path, dtype=str).rename(columns=str.lower)[PRICES].map(float)
        assert read(path, "daily").frame[PRICES].equals(expected), path
