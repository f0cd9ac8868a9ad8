"""A basket's orders can be placed as they stand, from stored bars and from a broker's."""

from collections import Counter
from datetime import date, time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.cli import main
from app.fetch.upstox import Upstox
from app.models import BasketPlan, Leg
from app.models.instruments import Contract
from app.sample.contracts import option_bars
from tests.paper.live import CALENDAR, DAY, at, entries, missed, short_sessions
from tests.paper.rehearsed import (
    DAYS,
    assert_equals_the_backtest,
    orders,
    rehearse,
    short_days,
    write_market,
)
from tests.support.markets import QUICK, log

pytestmark = pytest.mark.slow

CONSENT = f"--decider={__name__}:Busy"
NEAR, FAR = date(2024, 3, 20), date(2024, 3, 27)


class Busy:
    """Trails a straddle, adds a lot to what is left, and ends the day with a call overnight."""

    def decide(self, view):
        now = view.time.time()
        if now == time(9, 20):
            exits = {"trail": 7, "target_pct": 12}
            return BasketPlan(legs=[Leg(side="sell", type=kind, **exits) for kind in ("CE", "PE")])
        if now == time(9, 25) and view.basket and view.basket.legs:
            return BasketPlan(
                legs=[one.leg.model_copy(update={"lots": 2}) for one in view.basket.legs]
            )
        if now == time(9, 30):
            return BasketPlan(legs=[Leg(side="buy", type="FUT", stop_pct=0.25)])
        return BasketPlan.keep(str(view.chain(1)))


def follow(rows, bars, minutes):
    """Play a script and its exchange. Gives what it holds after each minute's market orders."""
    held, resting, holdings = Counter(), {}, {}

    def trade(order):
        held[order["contract"]] += order["units"] * (1 if order["side"] == "buy" else -1)

    for minute in minutes:
        resting = {k: one for k, one in resting.items() if one["time"][:10] == str(minute.date())}
        for row in (row for row in rows if pd.Timestamp(row["time"]).floor("min") == minute):
            if row["order_type"] == "market":
                trade(row)
            elif row["action"] in ("place", "move"):
                assert (row["order_id"] in resting) == (row["action"] == "move")
                resting[row["order_id"]] = row
            elif (order := resting.pop(row["order_id"], None)) and row["action"] == "filled":
                raise AssertionError(f"{order} was not reached, though the run's level was")
        holdings[minute] = {name: units for name, units in held.items() if units}
        for name, order in list(resting.items()):
            if (key := (order["contract"], minute)) in bars:
                rises_to_it = (order["side"] == "buy") == (order["order_type"] == "stop")
                high, low = bars[key]
                if high >= order["price"] if rises_to_it else low <= order["price"]:
                    trade(resting.pop(name))
    return holdings


def held_by_the_run(out_dir, minutes):
    """A stop or a target fills within its minute, and so after that minute's open."""
    fills = log(out_dir, "basket_log").query("event == 'fill'")
    rested = fills["reason"].isin(["stoploss", "target"])
    since = fills["event_time"] + rested.astype(int) * pd.Timedelta(minutes=1)
    units = fills["units"].where(fills["side"] == "buy", -fills["units"])
    totals = {at: units[since <= at].groupby(fills["contract"]).sum() for at in minutes}
    return {at: own[own != 0].to_dict() for at, own in totals.items()}


def ranges_in(*frames):
    ranges = {}
    for row in pd.concat(frames).itertuples():
        strike = f"{row.strike:g} {row.type}" if row.type in ("CE", "PE") else "FUT"
        name = f"BANKNIFTY {str(row.expiry)[:10]} {strike}"
        ranges[name, pd.Timestamp(row.datetime)] = row.high, row.low
    return ranges


def test_with_a_tick_each_minute_a_script_that_follows_the_file_holds_what_the_run_holds(
    with_contracts,
):
    flags = [
        CONSENT,
        "--trade=basket",
        "--every=1m",
        f"--start={DAYS[1]} 09:19",
        f"--end={DAYS[2]} 09:30",
    ]
    assert rehearse(with_contracts, *flags) == 0
    assert_equals_the_backtest(with_contracts, *flags)
    assert main(["paper", "verify", "live", CONSENT]) == 0
    files = (pd.read_csv(with_contracts / f"{name}_1m.csv") for name in ("options", "futures"))
    bars = ranges_in(*files)
    minutes = sorted({m for _, m in bars if at(f"{DAYS[1]} 09:19") <= m < at(f"{DAYS[2]} 09:30")})
    assert follow(orders(), bars, minutes) == held_by_the_run("live", minutes)
    given = pd.DataFrame(orders())
    assert set(given["action"]) == {"place", "move", "cancel", "filled"}
    assert given["id"].is_unique
    assert f"{DAYS[2]}T09:15:02" in given.query("purpose == 'stop'")["time"].tolist()
    assert (given["price"].dropna() * 100).round(6).mod(5).eq(0).all()
    assert f"BANKNIFTY24103{given['strike'][0]:g}CE" == given["symbol"][0]


class Large:
    """Adds to a leg that has a stop, and passes its limit in the day's last bar."""

    def decide(self, view):
        lots = {time(9, 20): 70, time(9, 25): 80}.get(view.time.time())
        if not (lots and view.time.day == 2):
            return BasketPlan.keep()
        return BasketPlan(
            legs=[Leg(side="buy", type="INDEX", lots=lots, stop_pct=20)], max_loss=5e6
        )


def test_orders_wait_for_the_open_keep_to_the_freeze_quantity_and_rest_only_at_known_levels():
    bars = short_days(2)
    bars.loc[24:, ["open", "high", "low", "close"]] -= 5000
    flags = f"--decider={__name__}:Large", "--trade=basket", "--capital=1e9"
    assert rehearse(write_market(Path("market"), bars), *flags) == 0
    told = [(row["time"][8:16], row["action"], row["purpose"], row["units"]) for row in orders()]
    assert told == [
        ("02T09:21", "place", "entry", 1050),
        ("02T09:22", "place", "stop", 1050),
        ("02T09:26", "cancel", "stop", 1050),
        ("02T09:26", "place", "entry", 150),
        ("02T09:27", "place", "stop", 1200),
        ("03T09:15", "place", "exit", 1200),
    ]
    assert [row["most_units"] for row in orders()] == [900, 900, 900, None, 900, 900]
    assert orders()[-1]["reason"] == "max_loss"
    assert main(["paper", "verify", "live", flags[0]]) == 0


class Trailer:
    def decide(self, view):
        if view.time.time() != time(9, 20):
            return BasketPlan.keep()
        legs = [Leg(side="sell", type=kind, trail=25, target_pct=40) for kind in ("CE", "PE")]
        return BasketPlan(legs=legs, exit_at=time(15, 15))


@pytest.mark.long
def test_the_same_holds_on_real_bars(nse_2024):
    market, decider = nse_2024.parent / "nse-2022-11", f"--decider={__name__}:Trailer"
    flags = [decider, "--trade=basket", "--every=1m", "--start=2022-11-09", "--end=2022-11-10"]
    assert rehearse(market, *flags) == 0
    assert_equals_the_backtest(market, *flags)
    assert main(["paper", "verify", "live", decider]) == 0
    bars = {
        (Contract(**named).name, pd.Timestamp(bar[0])): (bar[2], bar[3])
        for entry in entries("contract bars")
        for named, own in entry["bars"]
        for bar in own
    }
    minutes = sorted({minute for _, minute in bars if minute >= at("2022-11-09 09:15")})
    assert follow(orders(), bars, minutes) == held_by_the_run("live", minutes)


@pytest.fixture
def broker(live):
    """A future and 120 options of two expiries, whose bars are also in `files`."""
    index = short_sessions("BANKNIFTY", "2024-03-06", "2024-03-15")
    index = index[index["datetime"].dt.date != date(2024, 3, 8)]
    today, strikes = index[index["datetime"] >= at("09:15")], np.arange(38_000, 41_000, 100)
    options = pd.concat(option_bars(today, pd.Timestamp(day), strikes) for day in (NEAR, FAR))
    future = today.assign(symbol="BANKNIFTY", expiry=str(FAR), type="FUT", strike=0)
    future[["open", "high", "low", "close"]] += 100
    whole = pd.concat([options, future]).assign(volume=1500)
    groups = dict(list(whole.groupby(["expiry", "type", "strike"])))
    codes = {str(1000 + number): key for number, key in enumerate(groups)}
    live.server.contracts = {
        code: (date.fromisoformat(day), kind, k) for code, (day, kind, k) in codes.items()
    }
    live.silent = lambda code: False

    def market(symbol, interval, first, last):
        if symbol not in codes:
            return live.market(symbol, interval, first, last)
        bars = groups[codes[symbol]][["datetime", "open", "high", "low", "close", "volume"]]
        return bars[:0] if live.silent(symbol) else bars

    live.server.market = market
    Path("files").mkdir()
    Path("files/calendar.toml").write_text(CALENDAR)
    index.to_csv("files/banknifty_1m.csv", index=False)
    for name, own in (("futures", whole["type"] == "FUT"), ("options", whole["type"] != "FUT")):
        whole[own].to_csv(f"files/{name}_1m.csv", index=False)
    return live


def test_a_basket_on_a_brokers_bars_equals_the_backtest_and_keeps_the_rate_limit(
    broker, monkeypatch
):
    asked = Counter()
    monkeypatch.setattr("app.paper.feed.contracts.MOST_STRIKES", 2)
    broker.server.interfere = lambda ask: asked.update([f"{broker.now():%H:%M}"])
    broker.set("09:19")
    broker.run(
        f"--source upstox --trade basket {CONSENT}", end=f"{DAY} 09:35", results="at the end"
    )
    assert missed() == []
    assert max(asked.values()) <= 60 / Upstox.pause
    assert broker.verifies(CONSENT)
    assert {one["symbol"] for one in orders()} <= {
        broker.server.upstox_row(code)["trading_symbol"] for code in broker.server.contracts
    }
    period = [f"--start={DAY} 09:20", f"--end={DAY}"]
    flags = [CONSENT, "--trade=basket", "--every=5m", "--delay=1", *period, *QUICK]
    for folder in ("files", "live/journal"):
        assert main(["run", f"--data-dir={folder}", f"--out-dir={folder}-again", *flags]) == 0
        ours, theirs = (pd.read_parquet(f"{d}/fills.parquet") for d in ("live", f"{folder}-again"))
        assert len(ours) >= 5
        pd.testing.assert_frame_equal(ours.drop(columns="source"), theirs.drop(columns="source"))


def test_a_basket_waits_for_a_late_broker_and_cancels_no_entry(broker, monkeypatch, notices):
    monkeypatch.setattr("app.paper.feed.contracts.MOST_STRIKES", 1)
    monkeypatch.setattr(
        "app.paper.loop.Loop._next_look", lambda _, now, __: now + pd.Timedelta("1min")
    )
    broker.silent = lambda code: at("09:21:30") < broker.now() < at("09:29")
    broker.set("09:20:02")
    broker.run(f"--source kite --trade basket {CONSENT}", end=f"{DAY} 09:29")
    assert not [one for one in orders() if (one["action"], one["purpose"]) == ("cancel", "entry")]
    assert any("watch what you hold" in text for text in notices)
    assert not [entry for entry in entries("orders") if entry["declined"]]
    assert broker.verifies(CONSENT)


class Keeper:
    """Holds a call that is far from the money overnight, and closes it at 09:20."""

    def decide(self, view):
        if view.time == at("09:30"):
            return BasketPlan(legs=[Leg(side="buy", type="CE", offset=-9, expiry=FAR, stop_pct=90)])
        return BasketPlan(legs=[]) if view.time == at("2024-03-15 09:20") else BasketPlan.keep()


@pytest.mark.long
def test_a_leg_on_a_broker_is_followed_overnight_through_quiet_minutes_and_a_moved_expiry(
    broker, monkeypatch, notices
):
    def move():
        for code, (expiry, kind, strike) in broker.server.contracts.items():
            broker.server.contracts[code] = (
                expiry.replace(day=26) if expiry == FAR else expiry,
                kind,
                strike,
            )

    def with_quiet_minutes(symbol, *span):
        bars, is_option = whole(symbol, *span), broker.server.contracts.get(symbol, "  ")[1] == "CE"
        return bars[~bars["datetime"].dt.minute.isin([17, 18, 19, 38, 39])] if is_option else bars

    monkeypatch.setattr("app.paper.feed.contracts.MOST_STRIKES", 1)
    whole, broker.server.market = broker.server.market, with_quiet_minutes
    broker.set("09:29")
    broker.on("2024-03-15 08:00", move)
    decider = f"--decider={__name__}:Keeper"
    broker.run(
        f"--source kite --trade basket {decider}", end="2024-03-15 09:25", results="at the end"
    )
    assert missed() == []
    assert [(one["time"][8:16], one["action"], one["purpose"]) for one in orders()] == [
        ("14T09:31", "place", "entry"),
        ("14T09:32", "place", "stop"),
        ("15T09:15", "place", "stop"),
        ("15T09:21", "cancel", "stop"),
        ("15T09:21", "place", "exit"),
    ]
    assert len({one["symbol"] for one in orders()}) == 1
    assert any(f"moved from {FAR} to 2024-03-26" in text for text in notices)
    assert broker.verifies(decider)
