"""Baskets in a rehearsal and from a folder, on contract bars that the journal keeps."""

import json
import shutil
from datetime import time
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.models import BasketPlan, Leg
from app.paper.journal.file import Journal
from tests.paper.forging import first, read, write_with_new_hashes
from tests.paper.live import DAY, entries, missed, short_sessions
from tests.paper.rehearsed import DAYS, assert_equals_the_backtest, orders, rehearse
from tests.support.markets import log

pytestmark = pytest.mark.slow


class Seller:
    """A straddle with tight stops at 09:20. At 09:30, a future that is held overnight."""

    def decide(self, view):
        if view.time.time() == time(9, 20):
            legs = [Leg(side="sell", type=kind, stop_pct=5) for kind in ("CE", "PE")]
            quote = view.chain(0)[0]
            return BasketPlan(legs=legs, exit_at=time(9, 28), reason=f"{quote}")
        if view.time.time() == time(9, 30):
            return BasketPlan(legs=[Leg(side="buy", type="FUT", lots=2)])
        return BasketPlan.keep()


CONSENT = f"--decider={__name__}:Seller"
FLAGS = [CONSENT, "--trade=basket", f"--start={DAYS[1]}", f"--end={DAYS[2]} 09:25"]


@pytest.fixture(scope="module")
def rehearsed(tmp_path_factory, with_contracts):
    out_dir = tmp_path_factory.mktemp("baskets") / "live"
    assert rehearse(with_contracts, *FLAGS, out_dir=out_dir) == 0
    return out_dir


@pytest.fixture
def copy(rehearsed):
    shutil.copytree(rehearsed, "live")


def test_a_rehearsal_equals_the_backtest_and_verifies(with_contracts, copy, capsys):
    assert_equals_the_backtest(with_contracts, *FLAGS)
    assert main(["paper", "verify", "live", CONSENT]) == 0
    assert " 1 trade" in capsys.readouterr().out


def test_each_order_is_given_as_it_goes_out_and_a_stop_once_it_is_hit(rehearsed):
    given, logged = pd.DataFrame(orders(rehearsed)), log(rehearsed, "basket_log")
    given = given[(given["order_type"] == "market") | (given["action"] == "filled")]
    fills = logged[logged["event"] == "fill"]
    columns = ["contract", "side", "lots", "units"]
    assert given["id"].tolist() == fills["order_id"].tolist()
    assert given[columns].to_numpy().tolist() == fills[columns].to_numpy().tolist()
    waited = pd.to_datetime(given["time"]) - fills["event_time"].to_numpy()
    is_stop = given["reason"] == "stoploss"
    assert is_stop.any()
    assert set(waited[is_stop].dt.total_seconds()) == {62}
    assert set(waited[~is_stop].dt.total_seconds()) == {2}
    assert given.loc[0, "stop"] == pytest.approx(given.loc[0, "last_price"] * 1.05, abs=0.025)


def test_a_stop_after_any_order_or_answer_resumes_to_the_same_fills_and_orders(
    with_contracts, rehearsed, monkeypatch, unpriced
):
    append, flags = Journal.append, [*FLAGS[:3], f"--end={DAYS[1]} 09:30"]

    def append_and_die(journal, entry):
        line = append(journal, entry)
        if entry.kind == "orders" or (entry.kind == "answer" and entry.tick.time.minute == 25):
            raise SystemExit
        return line

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_and_die)
        for _ in range(3):
            with pytest.raises(SystemExit):
                rehearse(with_contracts, *flags)
    assert rehearse(with_contracts, *flags) == 0
    logged = log("live", "basket_log")
    pd.testing.assert_frame_equal(logged, log(rehearsed, "basket_log")[: len(logged)])
    assert orders() == orders(rehearsed)[:4]


def lower_a_premium(lines):
    for entry in (line["entry"] for line in lines if line["entry"]["kind"] == "contract bars"):
        for _, bars in entry["bars"]:
            if bars[0][0] == f"{DAYS[1]}T09:21:00":
                bars[0][1] -= 0.05


def see_a_premium_early(lines):
    entry = [line["entry"] for line in lines if line["entry"]["kind"] == "contract bars"][1]
    entry["bars"][0][1][0][0] = f"{DAYS[1]}T09:17:00"


def double_an_order(lines):
    first(lines, "orders")["orders"][0]["lots"] = 2


@pytest.mark.parametrize(
    ("forge", "words"),
    [
        (lower_a_premium, "do not give the order"),
        (see_a_premium_early, "had not finished"),
        (double_an_order, "do not give the order"),
    ],
)
def test_new_hashes_do_not_hide_a_change(copy, capsys, forge, words):
    lines = read()
    forge(lines)
    write_with_new_hashes(lines)
    assert main(["paper", "verify", "live", CONSENT]) == 1
    assert words in capsys.readouterr().out


class Caller:
    def decide(self, view):
        leg = Leg(side="sell", type="CE", strike=39_500, stop_pct=20)
        return BasketPlan(legs=[leg]) if view.phase == "morning" else BasketPlan.keep()


CALLER = f"--decider {__name__}:Caller"
OPTIONS = Path("market/options_1m.csv")


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def writes(live):
    """The user's program. The call's high is 105, and 150 in the minute of 09:18."""
    OPTIONS.write_text("symbol,expiry,strike,type,datetime,open,high,low,close,volume\n")

    def arrange(minute, option_at=None, cut=None):
        bar = short_sessions("BANKNIFTY", DAY, DAY).iloc[minute - 15]
        index, start = ",".join(map(str, bar)) + "\n", f"{DAY} 09:{minute}:00"
        high = 150 if minute == 18 else 105
        option = f"BANKNIFTY,2024-03-20,39500,CE,{start},100,{high},95,101,700\n"
        done = f"09:{minute + 1}"
        live.on(done, lambda: append(Path("market/banknifty_1m.csv"), index))
        live.on(done, lambda: append(OPTIONS, option[:cut] if cut else ""))
        live.on(option_at or done, lambda: append(OPTIONS, option[cut:]))

    return arrange


def test_a_folder_is_followed_and_a_tick_waits_for_its_half_written_contract_bar(
    live, writes, notices
):
    for minute in range(15, 19):
        writes(minute)
    writes(19, option_at="09:20:04", cut=-4)
    live.run(f"--source folder --trade basket {CALLER}", end=f"{DAY} 09:20", results="at the end")
    [answer] = [entry for entry in entries("answer") if "09:20" in entry["tick"][0]]
    assert answer["asked"] == f"{DAY}T09:20:04"
    assert missed() == []
    entry, stop, hit = (text for text in notices if "39500 CE" in text)
    assert "09:17 SELL 1 lot (15) of BANKNIFTY 2024-03-20 39500 CE to enter" in entry
    assert "last premium 101.00, stop near 121.20" in entry
    assert "09:18 PLACE for today: BUY 1 lot (15)" in stop
    assert "as a stop at 120.00" in stop
    assert "09:19 HIT: order 20240314-0917-stop-1" in hit
    assert json.loads(Path("live/metrics.json").read_text())["gross_inr"] == -20 * 15
    shutil.rmtree("market")
    assert live.verifies(*CALLER.split())


def test_a_contract_bar_that_comes_after_an_order_cannot_change_it(live, writes):
    late = f"BANKNIFTY,2024-03-20,39600,CE,{DAY} 09:15:00,50,50,50,50,7\n"
    writes(15)
    writes(16)
    live.on("09:18", lambda: append(OPTIONS, late))
    writes(17)
    live.run(f"--source folder --trade basket {CALLER}", end=f"{DAY} 09:18")
    assert f"1 contract bar, from {DAY} 09:15, came after" in live.out
    assert live.verifies(*CALLER.split())
