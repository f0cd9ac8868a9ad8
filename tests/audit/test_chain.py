"""The audit of a run that trades baskets."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.cli import main
from app.market import Market
from app.sample.contracts import option_bars
from tests.support.markets import walk, write_data

pytestmark = pytest.mark.slow

STRADDLE = "--decider", "examples.straddle:Straddle", "--every", "5m"


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    bars, folder = walk(2), tmp_path_factory.mktemp("chain")
    strikes = (round(bars["open"][0] / 100) + np.arange(-8, 9)) * 100
    option_bars(bars, pd.Timestamp("2024-01-03"), strikes).to_parquet(folder / "options_1m.parquet")
    return write_data(folder, banknifty_1m=bars)


@pytest.fixture
def audit(market, capsys):
    def audit(*flags, end="2024-01-01 11:15"):
        words = ["audit", "--data-dir", str(market), "--trade", "basket", "--end", end, *flags]
        return main(words), "".join(capsys.readouterr())

    return audit


def test_a_straddle_that_keeps_to_the_view_passes(audit):
    code, said = audit(*STRADDLE, end="2024-01-01 09:30")
    assert code == 0
    assert "The decisions of examples.straddle:Straddle stayed the same" in said


@pytest.mark.parametrize(
    ("name", "peek", "edit"),
    [
        ("reads_a_price", "day.columns['close'][day.columns['time'] == view.time][0]", "Changing"),
        ("reads_the_interest", "day.columns['open_interest'].sum()", "Changing"),
        ("counts_the_bars", "len(day.codes)", "Removing"),
    ],
)
def test_a_decider_that_peeks_at_the_chain_is_caught(audit, name, peek, edit):
    Path(f"{name}.py").write_text(
        "from app.models import BasketPlan, Leg\n"
        "class Decider:\n"
        "    def decide(self, view):\n"
        "        if view.time.hour != 10:\n"
        "            return BasketPlan.keep()\n"
        "        day = view._market.chain.day(view.time.date())\n"
        f"        return BasketPlan(legs=[Leg(side='buy', type='CE')], reason=str({peek}))\n"
    )
    code, said = audit("--decider", f"{name}:Decider")
    assert code == 1
    assert f"FAIL   {edit} the data after 2024-01-01 10:15 changed the decisions of {name}" in said


def test_an_unfinished_candle_is_caught(audit, monkeypatch):
    candles = Market.candles

    def a_minute_early(self, contract, length, now, count):
        peeks = contract.kind != "INDEX"
        return candles(self, contract, length, now + timedelta(minutes=length * peeks), count)

    monkeypatch.setattr(Market, "candles", a_minute_early)
    code, said = audit(*STRADDLE, end="2024-01-01 09:25")
    assert code == 1
    assert "options' candles" in said


def test_a_quote_from_the_minute_that_is_starting_is_caught(audit, monkeypatch):
    code, said = audit()
    assert code == 0
    assert "The model requests stayed the same" in said

    last_trades = Market.last_trades
    a_minute = pd.Timedelta("1min").to_pytimedelta()
    monkeypatch.setattr(
        Market, "last_trades", lambda self, now: last_trades(self, now + a_minute * (now.hour < 23))
    )
    code, said = audit()
    assert code == 1
    assert "changed the data on offer" in said
    assert "changed the model requests" in said
