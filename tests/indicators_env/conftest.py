import sys

import pytest

from app.indicators_env import load_market, synthetic_market

sys.modules.setdefault("gradio", None)  # as `banknifty env serve` does


@pytest.fixture(scope="session")
def real_market(stocks):
    return load_market(stocks)


@pytest.fixture(scope="session")
def market():
    return synthetic_market()
