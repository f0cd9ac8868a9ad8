"""The contract bars that a run keeps."""

import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from app.accounting import NoContractBars
from app.errors import CheckpointError
from tests.accounting.books import MON, TUE, account_of, bars, level, signal

RECORD, KEPT = Path("record"), Path("record/option_bars.parquet")
SIGNALS = pd.DataFrame(
    [
        signal(f"{MON} 10:00", f"{MON} 11:00", "short"),
        signal(f"{MON} 12:00", f"{MON} 13:00", entry=49_000),
    ]
)


def priced_and_saved(**settings):
    """The first signal's exit waits for a day, and the second has no bars."""
    put = bars({f"{MON} 10:01": 100, f"{TUE} 09:20": 80}, type="PE", lot=40, synthetic=1)
    account = account_of(put, level(50, MON, type="PE", strike=47_900), **settings)
    statement = account.price(SIGNALS)
    account.save(RECORD)
    return statement


def from_record(**settings):
    account = account_of(trade="option", record=RECORD, **settings)
    account.price(SIGNALS)
    return account


def test_the_record_gives_the_same_statement_with_no_data():
    statement = priced_and_saved()
    account = from_record()
    pd.testing.assert_frame_equal(account.price(SIGNALS).fills, statement.fills)
    pd.testing.assert_frame_equal(account.price(SIGNALS).declined, statement.declined)
    assert account.synthetic
    assert account.stores["option"].strikes == [47_900, 48_000]


def test_a_contract_that_was_never_read_is_not_taken_for_a_missing_price():
    priced_and_saved()
    with pytest.raises(NoContractBars, match="Give --data-dir"):
        from_record(strike_offset=1)


def test_other_settings_add_to_the_record_and_take_nothing_away():
    first, second = priced_and_saved(), priced_and_saved(strike_offset=1)
    pd.testing.assert_frame_equal(from_record().price(SIGNALS).fills, first.fills)
    pd.testing.assert_frame_equal(from_record(strike_offset=1).price(SIGNALS).fills, second.fills)


def test_a_damaged_record_is_named_and_written_anew_from_the_data():
    priced_and_saved()
    KEPT.write_bytes(KEPT.read_bytes()[:-100])
    with pytest.raises(NoContractBars, match=r"option_bars\.parquet is damaged"):
        from_record()
    priced_and_saved()
    assert len(from_record().price(SIGNALS).fills) == 2


def test_a_newer_releases_record_is_neither_read_nor_written_over():
    priced_and_saved()
    newer = {"banknifty": json.dumps({"format_version": 99})}
    pq.write_table(pq.read_table(KEPT).replace_schema_metadata(newer), KEPT)
    before = KEPT.read_bytes()
    for attempt in (from_record, priced_and_saved):
        with pytest.raises(CheckpointError, match="newer release"):
            attempt()
    assert KEPT.read_bytes() == before
