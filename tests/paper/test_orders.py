"""The orders that a user is given are those that the verdict prices, each once."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.models import TradePlan
from app.paper.journal.file import Journal
from tests.paper.live import BRACKET, DAY, at
from tests.paper.rehearsed import DAYS, orders, rehearse
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

SWING = f"--decider={__name__}:Swing"


class Swing:
    """Long, then short over an expiry, moving its levels at every tick, and flat at the end."""

    def decide(self, view):
        if view.time >= at(f"{DAYS[2]} 09:15"):
            return TradePlan.no_trade("done")
        sign = 1 if view.time < at(f"{DAYS[1]} 09:25") else -1
        levels = view.last_price * (1 + sign * 0.05), view.last_price * (1 - sign * 0.05)
        return TradePlan.at_market("long" if sign > 0 else "short", *levels)


FLAGS = [SWING, f"--start={DAYS[1]} 09:20", f"--end={DAYS[2]} 09:20"]


@pytest.mark.parametrize(
    ("flags", "purposes"),
    [
        ("--trade=index --lots=2", "entry, exit, entry, exit"),
        ("--trade=future --risk=90000", "entry, exit, entry, exit"),
        ("--trade=option --risk=9000", "entry, exit, entry, roll out, roll in, exit"),
    ],
)
def test_the_orders_are_the_verdicts_fills(with_contracts, flags, purposes):
    assert rehearse(with_contracts, *FLAGS, *flags.split()) == 0
    given, fills = pd.DataFrame(orders()), pd.read_parquet("live/fills.parquet")
    columns = ["contract", "side", "purpose", "units"]
    assert given[columns].to_numpy().tolist() == fills[columns].to_numpy().tolist()
    assert ", ".join(given["purpose"]) == purposes
    assert given["id"].is_unique
    assert not given["late"].any()
    assert given["rehearsal"].all()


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


def test_an_exit_closes_what_was_ordered_though_the_size_has_changed_since(
    market, notices, unpriced
):
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:25", "--lots=3") == 0
    assert rehearse(market, *FLAGS[:2], f"--end={DAYS[1]} 09:30", "--lots=1") == 0
    assert [(one["side"], one["lots"]) for one in orders()] == [
        ("buy", 3),
        ("sell", 3),
        ("sell", 1),
    ]
    assert "leave you long 45 of BANKNIFTY index" in notices[2]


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
