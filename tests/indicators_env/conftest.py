import sys
from unittest import mock

import pytest

from app.indicators_env import load_market, snapshot, synthetic_market

sys.modules.setdefault("gradio", None)  # as `banknifty env serve` does


@pytest.fixture(scope="session", autouse=True)
def same_bars_are_worked_out_once():
    """Most tests change one stock of four, and the others' indicators are slow to compute."""
    compute, found = snapshot._columns, {}

    def columns(bars, quotes):
        if (key := (tuple(bars), bars.to_numpy().tobytes(), quotes.tobytes())) not in found:
            found[key] = compute(bars, quotes)
        return found[key]

    with mock.patch.object(snapshot, "_columns", columns):
        yield


@pytest.fixture(scope="session")
def real_market(stocks):
    return load_market(stocks)


@pytest.fixture(scope="session")
def market():
    return synthetic_market()
