"""What goes wrong in real time. None of it may invent a bar or a decision, or end the run."""

import threading
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest

from app.fetch.source import now as unpatched_now
from app.market.calendar import Calendar
from app.paper.recorder import RealClock
from tests.fetch.stand_in import kite_error, openalgo_error
from tests.paper.live import (
    BRACKET,
    DAY,
    TICKS,
    at,
    entries,
    journalled_bars,
    missed,
    ticks,
    true_bars,
)
from tests.support.markets import log
from tests.support.model_server import DROP, ModelServer, coin_flips

pytestmark = pytest.mark.slow

CRASH = {"low": 30_000.0}  # far below any stop


def withhold(live, first, last, until):
    live.withheld = lambda bars: (
        bars["datetime"].between(at(first), at(last)) & (live.now() < at(until))
    )


@pytest.mark.parametrize("source", ["upstox", "kite", "openalgo", "yahoo"])
def test_each_service_gives_its_finished_minutes_and_every_tick_is_on_time(live, source):
    live.run(f"--source {source}", end=f"{DAY} 09:21")
    assert journalled_bars() == true_bars("09:20")
    assert ticks().index.tolist() == TICKS[:2]
    assert missed() == []
    assert ticks().loc["09:15", "last_price"] == true_bars()[0][1]
    assert ticks().loc["09:15", "effective_at"] == at("09:16")
    assert live.verifies()


def test_a_tick_waits_for_a_late_bar_and_its_plan_counts_from_then(live):
    withhold(live, "09:19", "09:40", until="09:21:10")
    live.run(end=f"{DAY} 09:20")
    assert missed() == []
    assert ticks().loc["09:20", "last_price"] == true_bars("09:19")[-1][4]
    assert ticks().loc["09:20", "effective_at"] == at("09:22")
    assert live.verifies()


def test_a_hole_is_filled_until_a_tick_has_passed_it_and_is_only_noted_after_that(live):
    live.withheld = lambda bars: (
        ((bars["datetime"] == at("09:16")) & (live.now() < at("09:19")))
        | ((bars["datetime"] == at("09:17")) & (live.now() < at("09:22")))
    )
    live.run(end=f"{DAY} 09:22")
    assert journalled_bars() == [bar for bar in true_bars("09:21") if bar[0] != at("09:17")]
    assert [bar[0] for entry in entries("late") for bar in entry["bars"]] == [f"{DAY}T09:17:00"]
    assert live.verifies()


def test_a_revised_bar_is_noted_once_and_not_applied(live):
    live.on("09:19", lambda: live.changes.update({"09:17": CRASH}))
    live.run(f"--source kite {BRACKET}", end=f"{DAY} 09:20")
    assert journalled_bars() == true_bars("09:19")
    assert [entry["index"] for entry in entries("revised")].count("BANKNIFTY") == 1
    assert log("live", "stats_log")["event"].tolist() == ["entry"]


def test_a_delayed_feeds_newest_minute_waits_for_the_next_one_and_its_delay_is_said(
    live, published
):
    def three_minutes_behind(*ask):
        now = live.now()
        live.set(now - timedelta(minutes=3))
        bars = live.market(*ask)
        bars = bars[bars["datetime"] <= live.now()]
        live._now = now  # Yahoo stamps its live price with the delayed time too
        return bars

    live.server.market = three_minutes_behind
    live.set("09:18:02")
    live.run("--source yahoo", end=f"{DAY} 09:20", results="at the end")
    assert journalled_bars() == true_bars("09:19")
    assert ticks().loc["09:20", "effective_at"] == at("09:24")
    assert "came 3 min after" in published[-1][1].notes[-1]


def test_an_outage_of_the_feed_misses_its_ticks_and_the_stop_is_still_played(live):
    live.changes["09:22"] = CRASH
    down = kite_error(503, "NetworkException", "Service unavailable")
    live.server.interfere = lambda ask: down if at("09:18") < live.now() < at("09:32") else None
    live.on("09:20:10", lambda: live.set("09:31:30"))  # which spares a try every five seconds
    out = live.run(f"--source kite {BRACKET}", end=f"{DAY} 09:30", results="at the end")
    assert missed() == ["09:20", "09:25"]
    assert len(journalled_bars()) == len(true_bars("09:31"))
    assert pd.read_parquet("live/trades.parquet")["exit_time"].tolist() == [at("09:22")]
    assert out.count("Kite (BANKNIFTY): failed") == 1
    assert "Kite (BANKNIFTY): working again" in out
    assert live.verifies(*BRACKET.split())


def test_an_outage_of_the_model_misses_its_tick_which_is_never_asked_later(live):
    def respond(request):
        return DROP if at("09:20") <= live.now() < at("09:25") else coin_flips(request)

    with ModelServer(respond) as model:
        live.run(f"--source kite --retries 0 {' '.join(model.flags)}", end=f"{DAY} 09:25")
    assert missed() == ["09:20"]
    assert {entry["use"][0][-5:] for entry in entries("reply")} == {"09:15", "09:25"}
    assert len(model.requests) == len(entries("reply")) + 1
    assert live.verifies()


def test_thinking_time_counts_and_a_reply_slower_than_the_next_tick_is_not_used(live):
    comes_at = {at("09:15:02"): "09:17:30", at("09:20:02"): "09:26:10"}

    def respond(request):
        live.set(comes_at.get(live.now(), live.now()))
        return coin_flips(request)

    with ModelServer(respond) as model:
        live.run(f"--source kite {' '.join(model.flags)}", end=f"{DAY} 09:30")
    assert ticks().loc["09:15", "effective_at"] == at("09:18")
    assert missed() == ["09:20"]
    assert ticks().loc["09:25", "effective_at"] == at("09:27")
    assert live.verifies()


def test_a_hung_question_is_given_up_at_its_deadline_and_costs_no_other_tick(live):
    def respond(request):
        if live.now() < at("09:20"):  # the try takes until the next tick, and then fails
            live.set("09:20:02")
            return DROP
        return coin_flips(request)

    with ModelServer(respond) as model:
        out = live.run(f"--source kite {' '.join(model.flags)}", end=f"{DAY} 09:20")
    assert missed() == ["09:15"]
    assert len(model.requests) == len(entries("reply")) + 1
    assert {entry["use"][0][-5:] for entry in entries("reply")} == {"09:20"}
    assert "The model: working again" in out


@pytest.mark.parametrize("source", ["kite", "openalgo"])
def test_a_broker_that_never_finishes_its_reply_does_not_hold_the_run(live, monkeypatch, source):
    released = threading.Event()
    monkeypatch.setattr("app.fetch.source.TIMEOUT", 0.05)
    live.server.interfere = lambda ask: released.wait() and (None, None)
    out = live.run(f"--source {source} --once")
    released.set()
    assert "failed (no whole answer in" in out


@pytest.mark.parametrize(
    "reply",
    [openalgo_error(500, "Invalid Token"), (200, {"status": "success", "data": []})],
    ids=["500", "no data"],
)
def test_an_expired_session_in_openalgo_is_named_before_the_open(live, notices, reply):
    live.set("08:30")
    live.server.interfere = lambda ask: reply
    live.run("--source openalgo --once")
    assert "08:30 OpenAlgo (BANKNIFTY)" in notices[1]
    assert "Log in to your broker" in notices[1]


def test_a_run_warns_when_it_enters_a_year_whose_holidays_are_not_known(live, monkeypatch, notices):
    monkeypatch.setattr(Calendar, "knows_holidays_of", lambda _, year: year <= 2024)
    live.set("2024-12-31 09:39")
    live.server.interfere = lambda ask: (200, {"status": "success", "data": {"candles": []}})
    live.run(end="2025-01-01 08:31")
    [warning] = [text for text in notices if "The calendar" in text]
    assert warning.startswith("2025-01-01 08:30 The calendar: it lacks the holidays of 2025")


def test_an_expired_token_is_named_before_the_open_and_a_new_one_needs_no_restart(live):
    live.set("05:58")
    live.on("06:00", lambda: setattr(live.server, "token", "token-of-the-new-day"))
    live.on("09:00", lambda: Path(".env").write_text("KITE_ACCESS_TOKEN=token-of-the-new-day\n"))
    out = live.run(end=f"{DAY} 09:15")
    assert f"{DAY} 08:30 Kite (BANKNIFTY): Kite refused the request" in out
    assert ticks().index.tolist() == ["09:15"]
    assert missed() == []


def test_a_holiday_and_a_weekend_are_slept_through(live):
    asked_on = set()
    live.server.interfere = lambda ask: asked_on.add(str(live.now().date()))
    live.set("2024-03-07 09:34")
    out = live.run(end="2024-03-11 09:15")
    assert asked_on == {"2024-03-07", "2024-03-11"}  # the 8th is a holiday
    assert ticks()["timestamp"].tolist() == [at("2024-03-07 09:35"), at("2024-03-11 09:15")]
    assert "is at 2024-03-11 09:15" in out


def test_a_sleeping_laptop_misses_the_ticks_that_it_slept_through(live):
    live.on("09:18", lambda: live.set("09:31"))
    live.run(end=f"{DAY} 09:30")
    assert ticks().index.tolist() == TICKS[:4]
    assert missed() == ["09:20", "09:25"]
    assert ticks().loc["09:30", "effective_at"] == at("09:32")
    assert journalled_bars() == true_bars("09:30")


def test_the_real_clock_wakes_when_the_wall_clock_has_jumped(monkeypatch):
    wall, naps = [at("09:00")], []

    def suspended(seconds):
        naps.append(seconds)
        wall[0] += timedelta(hours=1)

    monkeypatch.setattr("app.fetch.source.now", lambda: wall[0])
    monkeypatch.setattr("app.paper.recorder.time.sleep", suspended)
    RealClock().sleep_until(at("10:30"))
    assert naps == [20, 20]


def test_a_clock_that_is_set_back_never_dates_an_answer_earlier(live):
    def respond(request):
        live.set("09:05")
        return coin_flips(request)

    with ModelServer(respond) as model:
        live.run(f"--source kite {' '.join(model.flags)}", end=f"{DAY} 09:15")
    assert ticks().loc["09:15", "effective_at"] == at("09:16")


def test_cron_goes_on_across_a_missed_tick(live):
    for now in ("09:15:01", "09:16:01", "09:26:01", "09:26:30"):
        live.set(now)
        live.run("--source kite --once")
    assert ticks().index.tolist() == ["09:15", "09:20", "09:25"]
    assert missed() == ["09:20"]
    assert live.out == ""  # nothing was due, so cron has nothing to mail
    assert live.verifies()


@pytest.fixture
def in_new_york(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


def test_the_real_clock_tells_india_time_in_another_zone(in_new_york, monkeypatch):
    monkeypatch.setattr("app.fetch.source.now", unpatched_now)
    india = datetime.now(timezone(timedelta(hours=5, minutes=30))).replace(tzinfo=None)
    assert abs(RealClock().now() - india) < timedelta(minutes=1)


@pytest.mark.parametrize("source", ["kite", "openalgo", "yahoo"])
def test_bars_keep_india_time_on_a_machine_in_another_zone(in_new_york, live, source):
    live.set("09:18:02")
    live.run(f"--source {source} --once")
    assert journalled_bars() == true_bars("09:17")


def test_a_restart_with_another_decider_is_refused(live):
    live.run("--source kite --once")
    live.run(f"--source kite --once {BRACKET}", expect=2)
    assert "decider was rules and is now" in live.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "Say where the bars come from"),
        ("--source kite --speed 5", "--speed is for --rehearse"),
        ("--rehearse --rss http://127.0.0.1/feed", "Leave --rss out"),
        ("--source kite --delay 1", "the real thinking time counts"),
        ("--source yahoo --trade option", "Yahoo has no futures or options"),
        ("--source kite --thinking-time 3", "the real thinking time counts"),
        ("--source kite --rss feed.xml", "starts with http"),
        ("--source kite --notify nonsense", "notice address number 1"),
        ("--source folder --folder elsewhere", "no banknifty_1m.csv to follow"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_asked_or_written(live, flags, words):
    live.run(flags, expect=2)
    assert words in live.err
    assert not live.server.hosts
    assert not Path("live").exists()
