"""Futures and options, recorded from a broker as the run needs them."""

import random
import shutil
from collections import Counter
from datetime import date

import pandas as pd
import pytest

from app.cli import main
from app.models import TradePlan
from app.paper.publisher import Publisher
from tests.paper.live import BRACKET, DAY, at, entries, ticks, true_bars
from tests.paper.rehearsed import orders
from tests.support.markets import QUICK, metrics
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

NEAR, FAR = date(2024, 3, 20), date(2024, 3, 27)


class Holder:
    """Buys on the first day, and holds until its stop."""

    def decide(self, view):
        if view.position or view.time < at("09:35"):
            return TradePlan.at_market("long", view.last_price + 2000, view.last_price - 2000)
        return TradePlan.no_trade("done")


@pytest.fixture
def code_of(live):
    listed = [(FAR, "FUT", 0)] + [
        (expiry, kind, strike)
        for expiry in (NEAR, FAR)
        for kind in ("CE", "PE")
        for strike in range(38_000, 42_000, 100)
    ]
    live.server.contracts = {str(1000 + number): row for number, row in enumerate(listed)}
    return {row: code for code, row in live.server.contracts.items()}


@pytest.mark.parametrize(("source", "trade"), [("kite", "option"), ("openalgo", "future")])
def test_only_the_needed_contracts_are_recorded_and_they_price_the_run(
    live, code_of, source, trade
):
    live.changes["09:18"] = {"low": 30_000.0}
    flags = f"--source {source} {BRACKET} --trade {trade} {' '.join(QUICK)}"
    live.run(flags, end=f"{DAY} 09:20", results="at the end")
    strike = round(true_bars()[1][1], -2)
    held = (NEAR, "CE", strike) if trade == "option" else (FAR, "FUT", 0)
    bars = live.market(code_of[held], "minute", DAY, DAY).set_index("datetime")
    opens, closes = bars["open"], bars["close"]
    fills = pd.read_parquet("live/fills.parquet")
    assert fills["price"].tolist() == [opens[at("09:17")], opens[at("09:19")]]
    named = [contract for entry in entries("contract bars") for contract, _ in entry["bars"]]
    recorded = {(contract["expiry"], contract["kind"]) for contract in named}
    kinds = ("CE", "PE") if trade == "option" else ("FUT",)
    assert recorded == {(str(held[0]), kind) for kind in kinds}
    given = [(order["contract"], order["side"], order["units"]) for order in orders()]
    assert given == list(fills[["contract", "side", "units"]].itertuples(False, None))
    assert orders()[0]["last_price"] == closes[at("09:16")]
    assert live.verifies(*BRACKET.split())

    flags = [*BRACKET.split(), "--trade", trade, "--every=5m", "--delay=1", "--start", DAY, *QUICK]
    assert main(["run", "--data-dir=live/journal", "--out-dir=again", *flags]) == 0
    assert metrics("again")["net_inr"] == metrics("live")["net_inr"]


def test_the_results_wait_until_an_order_has_a_bar_to_be_priced_on(live, code_of, monkeypatch):
    times = []
    monkeypatch.setattr(Publisher, "_publish", lambda *_, **__: times.append(f"{live.now():%H:%M}"))
    monkeypatch.setattr(Publisher, "finish", lambda _: None)
    live.run(f"--source kite {BRACKET} --trade future", end=f"{DAY} 09:19", results="always")
    assert orders()[0]["time"] == f"{DAY}T09:17:02"
    assert times[-2:] == ["09:15", "09:19"]


def test_a_live_run_of_an_earlier_release_goes_on(live, code_of):
    shutil.unpack_archive(ROOT / "tests/stored/2/runs.tar.xz", "stored")
    shutil.move("stored/finished/forward", "live")
    shutil.copy("live/journal/calendar.toml", "market")
    live.set("2024-03-15 09:15:02")
    with ModelServer() as model:
        flags = f"--source kite {' '.join(model.flags)}"
        live.run(flags, end="2024-03-15 09:15", results="at the end")
    assert ticks()["timestamp"].iloc[-1] == at("2024-03-15 09:15")
    assert live.verifies()


@pytest.mark.parametrize(
    "moved_to", [pytest.param(date(2024, 3, 26), marks=pytest.mark.long), date(2024, 3, 28)]
)
def test_a_contract_whose_expiry_is_moved_is_followed(live, code_of, notices, moved_to):
    def move():
        live.server.contracts[code_of[FAR, "FUT", 0]] = moved_to, "FUT", 0
        live.changes["2024-03-15 09:16"] = {"low": 30_000.0}

    live.set("09:30")
    live.on("2024-03-15 08:00", move)
    flags = f"--source kite --decider {__name__}:Holder --trade future"
    live.run(flags, end="2024-03-15 09:20", results="at the end")
    fills = pd.read_parquet("live/fills.parquet")
    assert fills["time"].tolist()[:2] == [at("09:32"), at("2024-03-15 09:17")]
    assert set(fills["contract"]) == {f"BANKNIFTY {moved_to} FUT"}
    assert [order["expiry"] for order in orders()] == [str(FAR), str(moved_to)]
    assert sum(f"to expire on {FAR} now expire on {moved_to}" in text for text in notices) == 1
    assert live.verifies(*flags.split()[2:4])


@pytest.mark.parametrize(
    ("listed", "words"),
    [((NEAR, "CE", 1000), "Kite does not list BANKNIFTY 2024-03-20"), (None, "lists no BANKNIFTY")],
)
def test_a_contract_that_is_needed_and_not_listed_is_named(live, notices, listed, words):
    live.server.contracts = {"1000": listed} if listed else {}
    flags = f"--source kite {BRACKET} --trade option"
    live.run(flags, end=f"{DAY} 09:17", expect=2, results="at the end")
    assert any(words in text for text in notices)
    assert "there is no verdict" in live.err


def test_a_garbled_list_of_contracts_does_not_end_the_run(live, monkeypatch):
    monkeypatch.setattr(live.server, "kite_instruments", lambda: b"instrument_token\nsoon\n")
    assert "could not be read" in live.run(f"--source kite {BRACKET} --trade future --once")


@pytest.mark.parametrize("come_at", ["09:29", "23:00"], ids=["late", "never"])
def test_no_order_is_cancelled_and_no_exit_is_lost_when_a_contracts_bars_do_not_come(
    live, code_of, come_at
):
    def market(symbol, *span):
        bars = live.market(symbol, *span)
        return bars[:0] if symbol in live.server.contracts and live.now() < at(come_at) else bars

    live.server.market = market
    live.changes["09:27"] = {"low": 30_000.0}
    live.run(f"--source kite {BRACKET} --trade future", end=f"{DAY} 09:31")
    assert [(one["action"], one["side"], one["units"], one["time"][11:]) for one in orders()] == [
        ("place", "buy", 15, "09:17:02"),
        ("place", "sell", 15, "09:28:02"),
    ]
    assert {(one["exchange"], one["symbol"]) for one in orders()} == {("NFO", "X1000")}
    assert live.verifies(*BRACKET.split())


def test_a_hole_in_the_index_cancels_no_order_in_a_live_run(live):
    live.withheld = lambda bars: bars["datetime"].between(at("09:17"), at("09:23"))
    live.changes["09:26"] = {"low": 30_000.0}
    live.on("09:20:10", lambda: live.set("09:25:01"))
    live.run(f"--source kite {BRACKET}", end=f"{DAY} 09:28")
    assert [(one["action"], one["side"]) for one in orders()] == [
        ("place", "buy"),
        ("place", "sell"),
    ]
    assert live.verifies(*BRACKET.split())


class Fickle:
    def decide(self, view):
        dice, price = random.Random(str(view.time)), view.last_price
        if view.time >= at("09:35"):
            return TradePlan.no_trade("flat")
        side, sign = dice.choice([("long", 1), ("short", -1)])
        return TradePlan.at_market(side, price + sign * 900, price - sign * dice.choice([9, 900]))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 10))]
)
def test_whatever_fails_and_whatever_a_restart_changes_the_orders_end_flat(live, code_of, seed):
    dice, decider = random.Random(seed), f"--decider {__name__}:Fickle"
    silent = set()

    def market(symbol, *span):
        bars = live.market(symbol, *span)
        return (
            bars[:0]
            if ("contracts" if symbol in live.server.contracts else "index") in silent
            else bars
        )

    live.server.market = market
    for minute in range(15, 41):
        if dice.random() < 0.25 or minute == 38:
            silent.clear()
            silent.update(dice.sample(["contracts", "contracts", "index"], 1) * (minute < 33))
        if dice.random() < 0.2 and minute < 38:
            continue  # the process is down
        live.set(f"09:{minute}:02")
        traded = dice.choice(["index", "future", "option"])
        size = dice.choice(["--lots 1", "--lots 3", "--risk 20000", "--daily-loss 1"])
        live.run(f"--source kite --once {decider} --trade {traded} {size}", end=f"{DAY} 09:45")
    held = Counter()
    for one in orders():
        before = held[one["contract"]]
        adds = (one["side"] == "buy") == (one["action"] == "place")
        held[one["contract"]] += one["units"] * (1 if adds else -1)
        if one["purpose"] == "exit":
            assert before and not held[one["contract"]]
    assert seed or orders()
    assert not any(held.values())
    assert live.verifies(*decider.split())
