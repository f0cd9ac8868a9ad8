"""What a later release must keep of an earlier one's result. It may correct the rupees."""

import pandas as pd

from app.checkpoint import logs
from app.results import load_run
from tests.support.markets import log


def assert_signals_of_the_release(out_dir, released):
    """The four logs are the release's, and each trade is one of its signals."""
    for name in logs.SCHEMAS:
        was = log(released, name)
        pd.testing.assert_frame_equal(log(out_dir, name)[was.columns], was, check_exact=True)
    assert_trades_of_the_release(out_dir, released)


def assert_trades_of_the_release(out_dir, released):
    was = pd.read_parquet(f"{released}/trades.parquet")[logs.TRADE_COLUMNS]
    signals = load_run(out_dir).trades[logs.TRADE_COLUMNS]
    assert len(was) > 0
    pd.testing.assert_frame_equal(signals, was, check_dtype=False, check_exact=True)
