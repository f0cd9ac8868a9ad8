"""The orders that a user is given are those that the verdict prices, each once."""

import random
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from app.cli import main
from app.models import TradePlan
from app.models.instruments import Contract
from app.paper.journal.copies import trading_symbol
from app.paper.journal.file import Journal
from tests.paper.live import BRACKET, DAY, at
from tests.paper.rehearsed import (
    DAYS,
    announced,
    assert_equals_the_backtest,
    orders,
    rehearse,
    short_days,
    write_market,
)
from tests.support.model_server import ModelServer, answer_with, last_price, plan
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

TRADED = ("index", "future", "option")
SWING = f"--decider={__name__}:Swing"


class Swing:
    """Long, then short over an expiry, moving its levels at every tick, and flat at the end."""

    def decide(self, view):
        if view.time >= at(f"{DAYS[2]} 09:15"):
            return TradePlan.no_trade("done")
        sign = 1 if view.time < at(f"{DAYS[1]} 09:25") else -1
        levels = view.last_price * (1 + sign * 0.05), view.last_price * (1 - sign * 0.05)
        return TradePlan.at_market("long" if sign > 0 else "short", *levels)


class Holder:
    def decide(self, view):
        if view.time >= at(f"{DAYS[2]} 09:15"):
            return TradePlan.no_trade("done")
        return TradePlan.at_market("long", 60_000, 40_000)


FLAGS = [SWING, f"--start={DAYS[1]} 09:20", f"--end={DAYS[2]} 09:20"]


@pytest.mark.parametrize(
    ("flags", "purposes"),
    [
        ("--trade=future --risk=90000 --daily-loss=1", "entry, exit, entry, exit"),
        ("--trade=option --risk=9000 --margin=100", "entry, exit, entry, roll out, roll in, exit"),
    ],
)
def test_the_orders_are_the_backtests_and_each_comes_when_it_is_due(
    with_contracts, flags, purposes
):
    assert rehearse(with_contracts, *FLAGS, *flags.split()) == 0
    assert_equals_the_backtest(with_contracts, *FLAGS, *flags.split())
    given = pd.DataFrame(orders())
    assert ", ".join(given["purpose"]) == purposes
    assert given["time"].tolist() == [f"{due[:-2]}02" for due in given["due"]]
    assert given["id"].is_unique
    assert given["rehearsal"].all()
    assert main(["paper", "verify", "live", SWING]) == 0


def test_a_slow_model_delays_a_rehearsal_as_it_does_the_backtest(market, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("app.llm.transport.time", SimpleNamespace(perf_counter=lambda: clock.now))

    def slowly(request):
        def trade():
            clock.now += 150
            price = last_price(request)
            return plan("long", price, price + 15, price - 15)

        return answer_with(request, trade, "stand-in")

    with ModelServer(slowly) as model:
        flags = [f"--start={DAYS[1]}", f"--end={DAYS[2]} 09:30", *model.flags]
        assert rehearse(market, *flags) == 0
        assert_equals_the_backtest(market, *flags, delay=3)
    assert {int(order["due"][15]) % 5 for order in orders()} <= {0, 3, 4}  # none while it thinks
    assert main(["paper", "verify", "live"]) == 0


class Dice:
    """Trades at random, at the market or with a limit, and with levels near or far."""

    def __init__(self, seed=0):
        self.seed = seed

    def decide(self, view):
        dice, price = random.Random(f"{self.seed} {view.time}"), view.last_price
        if view.time >= at(f"{DAYS[2]} 09:30") or dice.random() < 0.1:
            return TradePlan.no_trade("flat")
        side, sign = dice.choice([("long", 1), ("short", -1)])
        width = sign * dice.choice([2, 20, 40, 900])
        return TradePlan.at_market(side, price + width, price - width)


def with_holes(dice):
    """A market in which the index and the contracts each lack a few runs of minutes."""
    market = write_market(Path("market"), contracts=True)
    for name in ("banknifty", "futures", "options"):
        bars = pd.read_csv(path := market / f"{name}_1m.csv")
        times = sorted(set(bars["datetime"]))
        starts = (dice.randrange(2, 60) for _ in range(2))
        gone = [time for start in starts for time in times[start : start + dice.choice([1, 3, 7])]]
        bars[~bars["datetime"].isin(gone)].to_csv(path, index=False)
    return market


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 12))]
)
def test_random_plans_on_bars_with_holes_give_the_backtests_orders(seed, notices):
    dice, decider = random.Random(seed), f"--decider={__name__}:Dice"
    limits = dice.choice(["--lots=2", "--daily-loss=500", "--risk=9000", "--square-off=09:33"])
    flags = [decider, f"--param=seed={seed}", f"--trade={TRADED[seed % 3]}", limits]
    market = with_holes(dice)
    assert rehearse(market, *flags) == 0
    assert_equals_the_backtest(market, *flags)
    assert seed or "too short" in [line[-1] for line in announced()]
    assert not any("was over before" in text for text in notices)
    assert main(["paper", "verify", "live", decider]) == 0


def test_a_rehearsal_leaves_before_a_day_with_no_bars():
    market = write_market(Path("market"), short_days().drop(index=range(25, 50)))
    flags = [f"--decider={__name__}:Holder", f"--start={DAYS[0]} 09:30", f"--end={DAYS[2]} 09:20"]
    assert rehearse(market, *flags) == 0
    assert_equals_the_backtest(market, *flags)
    assert [(one["reason"], one["time"]) for one in orders()[1:]] == [
        ("missing_day", f"{DAYS[0]}T09:41:02")
    ]
    assert main(["paper", "verify", "live", flags[0]]) == 0


def test_an_entry_that_finds_no_trade_in_a_rehearsal_is_cancelled_and_gets_no_exit():
    market = write_market(Path("market"), contracts=True)
    futures = pd.read_csv(market / "futures_1m.csv")
    quiet = futures["datetime"].between(f"{DAYS[1]} 09:22", f"{DAYS[1]} 09:27")
    futures[~quiet].to_csv(market / "futures_1m.csv", index=False)
    assert rehearse(market, *FLAGS, "--trade=future") == 0
    assert_equals_the_backtest(market, *FLAGS, "--trade=future")
    assert [one["action"] for one in orders()] == ["place", "cancel", "place", "place"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        ("nse-2024", "--start=2024-02-28 --end=2024-03-06 --daily-loss=1500"),
        (
            "nse-2022-11",
            "--start=2022-11-21 --end=2022-11-25 --trade=future --risk=9000 --margin=12",
        ),
        ("nse-2022-11", "--start=2022-11-08 --end=2022-11-14 --trade=option --daily-loss=1000"),
    ],
)
def test_on_real_bars_the_orders_are_the_backtests(nse_2024, folder, flags):
    flags = ["--decider=rules", "--every=15m", *flags.split()]
    assert rehearse(nse_2024.parent / folder, *flags) == 0
    assert_equals_the_backtest(nse_2024.parent / folder, *flags)
    assert main(["paper", "verify", "live"]) == 0


def test_a_bought_put_is_announced_as_one_and_nothing_is_sent_while_it_is_held(
    with_contracts, notices, unpriced
):
    assert (
        rehearse(with_contracts, SWING, f"--start={DAYS[1]} 09:25", *FLAGS[2:], "--trade=option")
        == 0
    )
    entry, options = orders()[0], pd.read_csv(with_contracts / "options_1m.csv")
    bar = options.query(
        f"type == 'PE' and expiry == '{DAYS[1]}' and strike == {entry['strike']} "
        f"and datetime == '{DAYS[1]} 09:26:00'"
    )
    starting, bought, rolled, sold = notices
    assert "Starting" in starting
    assert f"BUY 1 lot (15) of BANKNIFTY {DAYS[1]} {entry['strike']:g} PE to enter" in bought
    assert f"last premium {bar['close'].item():,.2f}" in bought
    assert f"stop at {entry['stop']:,.2f} on the index" in bought
    assert "BUY 1 lot (15) of BANKNIFTY 2024-01-10" in rolled
    assert "SELL 1 lot (15) of BANKNIFTY 2024-01-10" in sold


def test_an_entry_that_a_limit_declines_gives_its_reason_and_no_order(market, notices, unpriced):
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:25", "--risk=5") == 0
    assert orders() == []
    assert "No order. For the long of 2024-01-03 09:21: One lot" in notices[-1]


@pytest.mark.parametrize(
    ("later", "then"),
    [("--lots=1", [("sell", 1)]), ("--risk=5", []), ("--trade=option", [("buy", 1)])],
)
def test_an_exit_closes_what_was_ordered_whatever_a_restart_changes(
    with_contracts, notices, unpriced, later, then
):
    assert rehearse(with_contracts, *FLAGS[:2], f"--end={DAYS[1]} 09:25", "--lots=3") == 0
    assert rehearse(with_contracts, *FLAGS[:2], f"--end={DAYS[1]} 09:30", later) == 0
    assert [(one["side"], one["lots"]) for one in orders()] == [("buy", 3), ("sell", 3), *then]
    assert orders()[1]["contract"] == "BANKNIFTY index"
    assert "leave you long 45 of BANKNIFTY index" in notices[2]
    assert main(["paper", "verify", "live", SWING]) == 0


def test_a_declined_entry_is_not_opened_by_a_restart_that_would_allow_it(market, unpriced):
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:25", "--risk=5") == 0
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:30") == 0
    assert [one["id"] for one in orders()] == ["20240103-0926-1"]


def test_symbols_are_those_of_the_exchanges_own_file(nse_2024):
    listed = pd.read_csv(nse_2024.parents[1] / "formats/nse_fo_bhavcopy_2026-01-27_excerpt.csv")
    for row in listed.fillna({"OptnTp": "FUT", "StrkPric": 0}).itertuples():
        contract = Contract(row.TckrSymb, date.fromisoformat(row.XpryDt), row.OptnTp, row.StrkPric)
        assert trading_symbol(contract) == row.FinInstrmNm


@pytest.mark.parametrize("kind", ["fill", "orders"])
def test_a_stop_just_after_any_fill_or_order_loses_and_repeats_nothing(
    market, monkeypatch, notices, unpriced, kind
):
    append = Journal.append

    def append_and_die(journal, entry):
        line = append(journal, entry)
        if entry.kind == kind:
            raise SystemExit
        return line

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_and_die)
        for _ in range(3):
            with pytest.raises(SystemExit):
                rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:30")
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:30") == 0
    ids = ["20240103-0921-1", "20240103-0921-2", "20240103-0926-1"]
    assert [order["id"] for order in orders()] == ids
    assert [sum(f"(order {one})" in text for text in notices) for one in ids] == [1, 1, 1]


def test_the_file_is_completed_from_the_journal_and_verify_checks_it(market, capsys, unpriced):
    flags, path = [*FLAGS[:2], f"--end={DAYS[1]} 09:30"], Path("live/orders.jsonl")
    assert rehearse(market, *flags) == 0
    whole = path.read_bytes()
    path.write_bytes(whole[:-40])
    assert rehearse(market, *flags) == 0
    assert path.read_bytes() == whole
    path.write_bytes(whole.replace(b'"buy"', b'"sell"'))
    assert main(["paper", "verify", "live", SWING]) == 1
    assert "holds orders that the journal does not" in capsys.readouterr().out


def test_an_order_that_was_due_while_the_run_was_down_is_marked_late(live, notices):
    live.changes["09:18"] = {"low": 30_000.0}
    live.on("09:18", lambda: live.set("09:27"))
    live.run(f"--source kite {BRACKET}", end=f"{DAY} 09:25")
    assert [(order["purpose"], order["late"]) for order in orders()] == [
        ("entry", False),
        ("exit", True),
    ]
    assert f"LATE, due at {DAY} 09:19: SELL 1 lot" in notices[-1]
    assert f"stop at {orders()[0]['stop']:,.2f} on the index" in notices[-1]


def test_a_journal_from_before_there_were_orders_gets_none_for_its_closed_trades(unpriced):
    shutil.unpack_archive(ROOT / "tests/stored/2/runs.tar.xz")
    flags = ["--data-dir=data", "--out-dir=finished/rehearsal_rules", "--decider=rules"]
    period = ["--start=2023-12-28", "--end=2023-12-29 11:15", "--no-excel", "--no-report"]
    assert main(["paper", "--rehearse", *flags, *period]) == 0
    assert len(pd.read_parquet("finished/rehearsal_rules/trades.parquet")) > 0
    assert "exit" not in [order["purpose"] for order in orders("finished/rehearsal_rules")]
