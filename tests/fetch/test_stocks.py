from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from app.indicators_env import load_market
from app.indicators_env.loading import known_sectors
from tests.fetch.files import assert_holds, contents
from tests.fetch.stand_in import PRICES, synthetic_bars, yahoo_error

TCS = "--stocks TCS --start 2024-01-01"
TO_JANUARY = f"{TCS} --end 2024-01-31"


def after_a_split(*ask):
    bars = synthetic_bars(*ask)
    bars[PRICES] = (bars[PRICES] / 2).round(2)
    return bars


def test_one_of_the_usual_symbols_that_is_gone_is_named_and_is_no_error(fetch, server, monkeypatch):
    monkeypatch.setattr("app.cli.fetch.known_sectors", lambda: {"TCS": "it", "INFY": "it"})
    server.market = lambda symbol, *ask: synthetic_bars(symbol, *ask).head(999 * (symbol != "TCS"))
    assert "TCS: Yahoo sent no bars" in fetch("--stocks --start 2024-03-11").out
    assert set(contents()) == {"INFY.csv", "NIFTY50.csv"}


@pytest.mark.long
def test_the_usual_stocks_fill_every_sector_even_if_one_symbol_is_gone(fetch, server):
    server.market = lambda symbol, *ask: synthetic_bars(symbol, *ask).head(999 * (symbol != "TCS"))
    assert "TCS: Yahoo sent no bars" in fetch("--stocks --start 2024-03-11").out
    fetched = Counter(known_sectors().get(Path(name).stem) for name in contents())
    playable = {sector for sector, stocks in fetched.items() if stocks >= 3}
    assert playable == {"auto", "banking", "fmcg", "it", "pharma"}
    assert "NIFTY50.csv" in contents()


@pytest.mark.slow
def test_fetched_stocks_can_be_played(fetch):
    fetch("--stocks INFY TCS WIPRO --start 2023-01-01")
    assert set(load_market("market").sectors) == {"it"}


@pytest.mark.slow
def test_a_stock_has_ten_years_with_adjusted_closes_and_no_bar_for_today(fetch):
    fetch("--stocks m&m.ns")
    assert_holds("M&M", "M&M", "daily", "2014-03-14", "2024-03-14")
    bars = pd.read_csv("market/M&M.csv")
    assert bars["adj_close"].tolist() == pytest.approx((bars["close"] / 2).tolist())


def test_a_rerun_goes_on_from_the_symbol_that_failed(fetch, server):
    server.interfere = lambda ask: (429, "Too Many Requests") if ask.symbol != "TCS" else None
    fetch(TCS, expect=3)
    server.interfere, server.asks = lambda ask: None, []
    fetch(TCS)
    assert [ask.symbol for ask in server.asks] == ["NIFTY50"]


def test_a_split_since_the_last_fetch_leaves_no_false_fall(fetch, server):
    fetch(TO_JANUARY)
    server.market = after_a_split
    fetch("--stocks TCS --start 2024-02-01")
    wanted = after_a_split("TCS", "daily", "2024-01-01", "2024-03-14")
    assert pd.read_csv("market/TCS.csv")["close"].tolist() == wanted["close"].tolist()


def test_days_that_a_later_reply_lacks_are_kept(fetch, server):
    fetch(TO_JANUARY)
    server.market = lambda *ask: synthetic_bars(*ask).iloc[5:]
    fetch(TCS)
    assert_holds("TCS", "TCS", "daily", "2024-01-01", "2024-03-14")


@pytest.mark.parametrize("dropped", [5, 30, 999])
def test_a_shorter_restated_history_replaces_nothing(fetch, server, dropped):
    fetch(TO_JANUARY)
    before = contents()
    server.market = lambda *ask: after_a_split(*ask).iloc[dropped:]
    assert "again later" in fetch(TCS, expect=2).err
    assert contents() == before


def test_symbols_that_cannot_be_fetched_are_listed_and_stop_no_other(fetch, server):
    Path("market").mkdir()
    Path("market/INFY.csv").write_text("Date,Close,VWAP\n")
    unlisted = yahoo_error(400, "Bad Request", "Data doesn't exist for startDate = 1, endDate = 2")
    server.interfere = lambda ask: unlisted if ask.symbol == "NEWCO" else None
    error = fetch("--stocks NOSUCH NEWCO INFY TCS --start 2024-01-01", expect=2).err
    assert "NOSUCH: Yahoo sent no bars" in error and "NEWCO: Yahoo sent no bars" in error
    assert "INFY.csv is your own file" in error
    assert set(contents()) == {"INFY.csv", "TCS.csv", "NIFTY50.csv"}
    assert contents()["INFY.csv"] == b"Date,Close,VWAP\n"
