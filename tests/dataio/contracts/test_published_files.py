"""Real contract files, as their publishers wrote them."""

import shutil
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest

from app.accounting import Account, ContractSource, load_rates
from app.config import VerdictSettings
from app.errors import InputError
from app.models.instruments import Contract
from tests.accounting.books import index_bars, signal, ticks_of
from tests.conftest import real


def published(formats, pattern):
    (path,) = (formats / "contracts").glob(pattern)
    return ContractSource(None, {"options_1m": path})


@pytest.mark.parametrize(
    ("pattern", "contract", "first_bar"),
    [
        (
            "gdfl_*",
            Contract("BANKNIFTY", date(2017, 1, 25), "CE", 18_300),
            (datetime(2017, 1, 2, 9, 15), 311.45, 325.0, 293.75, 293.75),
        ),
        (
            "feather_*",
            Contract("BANKNIFTY", date(2023, 4, 13), "CE", 41_000),
            (datetime(2023, 4, 10, 9, 15), 299.4, 318.0, 297.0, 297.0),
        ),
        (
            "feather_*",  # its 09:15 bar opens at 0
            Contract("BANKNIFTY", date(2023, 5, 4), "CE", 41_000),
            (datetime(2023, 4, 10, 9, 16), 747.65, 757.0, 747.65, 757.0),
        ),
        (
            "fyers_*",
            Contract("NIFTY", date(2023, 7, 20), "PE", 19_800),
            (datetime(2023, 7, 14, 14, 30), 277.0, 282.45, 271.75, 282.4),
        ),
    ],
)
def test_a_vendors_layout_is_read(formats, pattern, contract, first_bar):
    chain = published(formats, pattern).chain(contract.index, "option")
    chain.load({(contract, first_bar[0].date())})
    assert chain.rows[contract][0].item()[:5] == first_bar


@pytest.mark.parametrize(
    ("pattern", "words"), [("dhan_*", "rolling series"), ("ticks_*", "holds ticks")]
)
def test_what_is_no_contracts_bars_is_named(formats, pattern, words):
    with pytest.raises(InputError, match=words):
        published(formats, pattern).describe("NIFTY")


def test_the_description_counts_contracts_and_says_what_is_left_out(formats):
    text = "\n".join(published(formats, "feather_*").describe("BANKNIFTY"))
    assert "5 BANKNIFTY options" in text
    assert "15 bars, of which 12 can fill an order" in text
    assert "BANKNIFTY-I has no expiry" in text


def test_files_that_give_no_expiry_are_refused():
    source = ContractSource(None, {"options_1m": real("data/options-2024-01")})
    with pytest.raises(InputError, match="nothing gives the expiry of 47400 CE"):
        source.chain("BANKNIFTY", "option")


def test_nothing_fills_on_a_stale_bar_or_a_stale_open():
    folder = real("data/options-2024-01")
    shutil.copytree(folder, "options_1m/expiry-2024-01-10", copy_function=shutil.copyfile)
    call = pd.read_csv(folder / "47400CE.csv", parse_dates=["date"]).set_index("date")
    stale = call.index[call["volume"] == 0]
    before_stale = stale - pd.Timedelta(minutes=1)
    signals = pd.DataFrame(
        [signal(time, time + pd.Timedelta(minutes=7), entry=47_400) for time in before_stale]
    )
    days = sorted({str(time.date()) for time in call.index})
    market = load_rates(), ticks_of(days=days), index_bars(days=days)
    account = Account(VerdictSettings(trade="option"), "BANKNIFTY", *market)
    statement = account.with_contracts(source=ContractSource(Path())).price(signals, limits=False)
    fills = statement.fills[statement.fills["time"].isin(call.index)]
    assert len(fills) > 100
    assert len(statement.declined) > 10
    assert not fills["time"].isin(stale).any()
    assert fills["price"].tolist() == call.loc[fills["time"], "close"].tolist()


def test_a_brokers_files_that_end_with_their_expiry_are_read():
    path = real("data/nifty-2025-12") / "options_1m" / "NIFTY_26300_PE_20251202.csv.gz"
    lines = ContractSource(None, {"options_1m": path}).describe("NIFTY")
    assert lines[2].strip() == "contract: NIFTY 2025-12-02 26300 PE"
