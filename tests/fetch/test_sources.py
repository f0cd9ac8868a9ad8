"""The real upstox_client, kiteconnect, openalgo and yfinance, against the stand-in."""

import re
import sys
from datetime import date, datetime
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.dataio import load_calendar
from app.fetch.services import SERVICES
from app.fetch.source import WAITS
from tests.fetch.confine import confine_this_process, set_clock
from tests.fetch.files import assert_banknifty, assert_holds, contents
from tests.fetch.stand_in import (
    KEYS,
    OPENALGO_KEY,
    TOO_MANY,
    UPSTOX_TOKEN,
    kite_error,
    openalgo_error,
    synthetic_bars,
    upstox_data,
    upstox_error,
    yahoo_error,
)
from tests.skill.stand_ins import at_random
from tests.support.model_server import ModelServer
from tests.support.process import Forked, finish

WEEK, DAY = "--start 2024-03-11", "--start 2024-03-14"
KITE_DAY = f"--source kite {DAY}"
EITHER = pytest.mark.parametrize("source", ["upstox", "kite", "yahoo"])
TWO_PAGES = {"kite": ("2023-11-01", "2024-01-02"), "yahoo": ("2024-03-07", "2024-03-14")}
TWO_PAGES["upstox"] = TWO_PAGES["kite"]


def two_pages(source):
    return "--source {} --start {} --end {}".format(source, *TWO_PAGES[source])


@pytest.mark.slow
def test_with_no_flags_or_token_upstox_gives_all_that_it_has(fetch, server, monkeypatch):
    server.now = pd.Timestamp("2022-03-08 11:00")  # its months include a February
    set_clock(monkeypatch, server.now.to_pydatetime())
    out = fetch().out
    assert_banknifty("2022-01-01", "2022-03-07")
    assert_holds("nifty_1m", "NIFTY50", "minute", "2022-01-01", "2022-03-07")
    assert_holds("nifty_daily", "NIFTY50", "daily", "2021-01-01", "2022-03-07")
    assert Path("market/series/india_vix.csv").exists()
    assert server.hosts == {"api.upstox.com"}
    assert len(server.asks) == 8 and "8 requests" in out.splitlines()[0]
    assert "request 8 of 8" in out and out.endswith("banknifty skill --data-dir market\n")


@pytest.mark.slow
def test_from_an_empty_folder_fetch_gives_skill_all_that_it_needs(fetch):
    *_, next_step = fetch("--start 2024-03-11").out.partition(": banknifty ")
    with ModelServer(at_random) as model:
        assert main([*next_step.split(), "--only", "direction", *model.flags]) == 0
    assert len(model.requests) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("source", ["upstox", "kite", "openalgo", "yahoo"])
def test_another_index_is_stored_under_its_own_name(fetch, source):
    assert "--index SENSEX" in fetch(f"--source {source} --index sensex {DAY}").out
    assert_holds("sensex_1m", "SENSEX", "minute", "2024-03-14", "2024-03-14")
    assert not Path("market/banknifty_1m.csv").exists()


def test_upstox_is_tried_with_no_token_and_its_refusal_says_how_to_get_one(
    fetch, server, monkeypatch
):
    server.history_needs_token = True
    assert "Generate Token" in fetch(DAY, expect=3).err
    monkeypatch.setenv("UPSTOX_ACCESS_TOKEN", "last-years")
    assert "has expired" in fetch(DAY, expect=3).err
    monkeypatch.setenv("UPSTOX_ACCESS_TOKEN", UPSTOX_TOKEN)
    fetch(DAY)
    assert_banknifty("2024-03-14", "2024-03-14")


@pytest.mark.parametrize("status", [400, 401, 500])
def test_upstoxs_token_reaches_no_message_log_or_file(fetch, server, monkeypatch, caplog, status):
    monkeypatch.setenv("UPSTOX_ACCESS_TOKEN", UPSTOX_TOKEN)
    caplog.set_level("DEBUG")
    server.fail(range(2, 99), upstox_error(status, "UDAPI100038", f"Bad: Bearer {UPSTOX_TOKEN}"))
    done = fetch(DAY, expect=3)
    assert "Bearer ***" in done.err
    assert UPSTOX_TOKEN not in done.out + done.err + caplog.text + str(contents())


def test_the_users_own_vix_is_left_alone(fetch, server):
    Path("market/series").mkdir(parents=True)
    Path("market/series/india_vix.csv").write_text("date,value\n2024-03-13,14.2\n")
    before = contents()
    fetch(DAY)
    assert before.items() < contents().items()
    assert "VIX" not in {ask.symbol for ask in server.asks}


@pytest.mark.slow
def test_kite_is_asked_in_pages_and_at_three_a_second_at_most(fetch, server):
    fetch(two_pages("kite"))
    assert_banknifty(*TWO_PAGES["kite"])
    assert_holds("nifty_1m", "NIFTY50", "minute", *TWO_PAGES["kite"])
    assert_holds("nifty_daily", "NIFTY50", "daily", "2022-11-01", "2024-01-02")
    assert len(server.asks) == len(server.pauses) == 2 + 2 + 1
    assert min(server.pauses) > 1 / 3
    assert server.hosts == {"api.kite.trade"}


@pytest.mark.slow
def test_openalgo_gives_minute_and_daily_bars(fetch):
    fetch(f"--source openalgo {WEEK}")
    assert_banknifty("2024-03-11", "2024-03-14")
    assert_holds("nifty_1m", "NIFTY50", "minute", "2024-03-11", "2024-03-14")
    assert_holds("nifty_daily", "NIFTY50", "daily", "2023-03-12", "2024-03-14")


def test_openalgos_refusal_names_the_cure_and_not_the_key(fetch, server):
    server.fail([1], openalgo_error(403, f"Invalid apikey {OPENALGO_KEY}"))
    error = fetch(f"--source openalgo {WEEK}", expect=3).err
    assert "Log in to your broker" in error
    assert OPENALGO_KEY not in error


def test_openalgo_has_no_default_address(fetch, monkeypatch):
    monkeypatch.delenv("OPENALGO_HOST")
    assert "Set OPENALGO_HOST" in fetch("--source openalgo", expect=2).err


@pytest.mark.slow
def test_yahoo_gives_its_whole_month_and_says_that_it_has_no_more(fetch, server):
    assert "no minute bars before 2024-02-15" in fetch("--source yahoo --start 2024-01-01").out
    assert_banknifty("2024-02-15", "2024-03-14")
    assert_holds("nifty_1m", "NIFTY50", "minute", "2024-02-15", "2024-03-14")
    assert_holds("nifty_daily", "NIFTY50", "daily", "2023-02-15", "2024-03-14")
    assert {"fc.yahoo.com", "query1.finance.yahoo.com"} < server.hosts  # cookie and crumb


@pytest.mark.slow
@EITHER
def test_real_bars_arrive_unchanged_and_a_run_accepts_them(fetch, server, nse_2024, source):
    def real(symbol, interval, first, last):
        if symbol == "VIX":
            return synthetic_bars(symbol, interval, first, last)
        name = "banknifty_1m" if symbol == "BANKNIFTY" else "nifty_1m"
        return files["nifty_daily" if interval == "daily" else name]

    files = {}
    Path("original").mkdir()
    for name in ("banknifty_1m", "nifty_1m", "nifty_daily"):
        bars = pd.read_csv(nse_2024 / f"{name}.csv", parse_dates=["datetime"])
        first = "2023-03-02" if name == "nifty_daily" else "2024-03-01"
        files[name] = bars[bars["datetime"].between(first, "2024-03-15")]
        files[name].to_csv(f"original/{name}.csv", index=False)
    server.market = real
    fetch(f"--source {source} --start 2024-03-01")
    assert contents("original").items() <= contents().items()
    if source == "upstox":  # the others have just given the same files
        assert main(["run", "--data-dir=market", "--out-dir=out", "--no-excel", "--no-report"]) == 0
        assert len(pd.read_parquet("out/trades.parquet")) > 0


@pytest.mark.slow
@EITHER
@pytest.mark.parametrize(("clock", "last"), [("15:59", "2024-03-14"), ("16:00", "2024-03-15")])
def test_today_is_stored_only_when_it_is_over(fetch, server, monkeypatch, source, clock, last):
    server.now = pd.Timestamp(f"2024-03-15 {clock}")
    set_clock(monkeypatch, datetime.fromisoformat(f"2024-03-15 {clock}"))
    fetch(f"--source {source} --start 2024-03-14 --end 2024-12-31")
    assert_banknifty("2024-03-14", last)
    assert_holds("nifty_daily", "NIFTY50", "daily", "2023-03-15", "2024-03-14")


@pytest.mark.slow
def test_only_sound_bars_of_the_asked_sessions_are_stored(fetch, server):
    candles = [
        ["2024-03-14T09:16:01+0530", 10, 12, 9, 11, 0],
        ["2024-03-14T09:15:00+0530", 10, 12, 9, 11, 0],
        ["2024-03-14T09:15:00+0530", 10, 12, 9, 11, 0],
        ["2024-03-14T09:17:00+0530", 10, 9, 12, 11, 0],
        ["2024-03-14T09:18:00+0530", 0, 0, 0, 0, 0],
        ["2024-03-14T09:19:00+0530", 10, 12, 9, None, 0],
        ["2024-03-14T09:20:00+0530", 10, 12, 9, 13, 0],
        ["2024-03-14T09:21:00+0530", 8, 12, 9, 11, 0],
        ["2024-03-14T15:30:00+0530", 10, 12, 9, 11, 0],
        ["2024-03-15T11:00:00+0530", 10, 12, 9, 11, 0],
    ]
    server.fail([1], (200, {"status": "success", "data": {"candles": candles}}))
    assert "impossible price: 5, the first at 2024-03-14 09:17" in fetch(KITE_DAY).out
    assert Path("market/banknifty_1m.csv").read_text().splitlines()[1:] == [
        "2024-03-14 09:15:00,10.0,12.0,9.0,11.0",
        "2024-03-14 09:16:00,10.0,12.0,9.0,11.0",
    ]


def test_yahoos_null_minutes_are_not_stored(fetch, server):
    def holed(*ask):
        bars = synthetic_bars(*ask)
        bars.iloc[5, 1:] = float("nan")
        return bars

    server.market = holed
    fetch("--source yahoo --start 2024-03-14")
    bars = pd.read_csv("market/banknifty_1m.csv")
    assert len(bars) == 374 and bars.notna().all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("upstox", TOO_MANY),
        ("upstox", (502, "<html>Bad gateway</html>")),
        ("upstox", (200, "<html>Checking your browser</html>")),
        ("upstox", upstox_data(None)),
        ("upstox", upstox_data({"candles": [["2024-03-14T09:15:00+05:30", 1, 2]]})),
        ("upstox", upstox_data({"candles": [["2024-03-14T09:15:00", 1, 2, 1, 2, 0, 0]]})),
        ("upstox", (None, None)),
        ("kite", kite_error(429, "NetworkException", "Too many requests")),
        ("kite", kite_error(503, "NetworkException", "Service unavailable")),
        ("kite", (502, "<html>\nBad gateway\n</html>")),
        ("kite", (200, {"status": "success", "data": None})),
        ("kite", (None, None)),
        ("openalgo", openalgo_error(429, "Rate limit exceeded")),
        ("openalgo", openalgo_error(500, "The broker did not answer")),
        ("openalgo", (200, "<html>A tunnel's own page</html>")),
        ("openalgo", (200, {"status": "success", "data": [{"timestamp": "soon"}]})),
        ("openalgo", (None, None)),
        ("yahoo", (429, "Too Many Requests")),
        ("yahoo", yahoo_error(500, "Internal Server Error", "Internal error")),
        ("yahoo", (200, "<html>Will be right back</html>")),
        ("yahoo", (502, "<html>Bad gateway</html>")),
        ("yahoo", (None, None)),
    ],
)
def test_a_rate_limit_or_outage_is_waited_out(server, source, reply):
    server.fail([1, 2, 3, 4], reply)  # yfinance itself tries twice
    said, day = [], date(2024, 3, 14)
    bars = SERVICES[source](said.append, load_calendar()).bars("BANKNIFTY", "minute", day, day)
    assert "Trying again in 3 s" in said[1]
    assert server.pauses[1:3] == [1, 3]
    wanted = synthetic_bars("BANKNIFTY", "minute", day, day)
    assert bars[wanted.columns].to_numpy().tolist() == wanted.to_numpy().tolist()


@EITHER
def test_a_lasting_rate_limit_exits_3_and_keeps_what_came(fetch, server, source):
    server.fail(range(2, 99), (429, "Too Many Requests"))
    assert "run the same command" in fetch(f"--source {source} {DAY}", expect=3).err
    assert server.pauses[2:] == list(WAITS)
    assert_banknifty("2024-03-14", "2024-03-14")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("upstox", upstox_data({"candles": []})),
        ("kite", (200, {"status": "success", "data": {"candles": []}})),
        ("yahoo", (200, {"chart": {"result": [{"indicators": {"quote": [{}]}}], "error": None}})),
    ],
)
def test_an_empty_reply_is_shown_and_asked_for_again_next_time(fetch, server, source, reply):
    server.fail([1], reply)
    flags = two_pages(source)
    assert re.search(r"banknifty_1m has .* Trading days with none", fetch(flags).out)
    fetch(flags)
    assert_banknifty(*TWO_PAGES[source])


@EITHER
def test_no_bars_at_all_is_an_error(fetch, source):
    done = fetch(f"--source {source} --start 2024-03-08 --end 2024-03-10", expect=2)
    assert "no BANKNIFTY bars from 2024-03-08 to 2024-03-10" in done.err
    assert not Path("market/banknifty_1m.csv").exists()


@pytest.mark.slow
def test_an_expired_token_exits_3_at_once_and_a_new_one_goes_on(fetch, server):
    server.fail([2], kite_error(403, "TokenException", "Incorrect `api_key` or `access_token`."))
    assert "set the new KITE_ACCESS_TOKEN" in fetch(KITE_DAY, expect=3).err
    fetch(KITE_DAY)
    assert [ask.symbol for ask in server.asks] == ["BANKNIFTY", *["NIFTY50"] * 3]


def test_a_plan_without_history_is_named(fetch, server):
    server.fail([1], kite_error(403, "PermissionException", "Insufficient permission."))
    assert "includes historical data" in fetch(KITE_DAY, expect=3).err


@pytest.mark.parametrize("status", [403, 500])
def test_keys_reach_no_message_or_file(fetch, server, status):
    quoted = "x" * 175 + ":".join(KEYS.values())  # where a long message is cut
    server.fail(range(2, 99), kite_error(status, "GeneralException", quoted))
    done = fetch(KITE_DAY, expect=3)
    assert "***:***" in done.err
    assert not any(key[:7] in done.out + done.err + str(contents()) for key in KEYS.values())


@pytest.mark.slow
def test_keys_may_come_from_dotenv(fetch, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)
    assert "KITE_API_KEY is not set" in fetch(KITE_DAY, expect=2).err
    Path(".env").write_text("".join(f"{name}={key}\n" for name, key in KEYS.items()))
    fetch(KITE_DAY)


def test_a_key_pasted_badly_is_named_but_not_shown(fetch, monkeypatch):
    monkeypatch.setenv("KITE_ACCESS_TOKEN", "secret\npart")
    error = fetch(KITE_DAY, expect=2).err
    assert "KITE_ACCESS_TOKEN" in error and "secret" not in error


@pytest.mark.parametrize(("source", "package"), [("kite", "kiteconnect"), ("yahoo", "yfinance")])
def test_a_missing_client_names_its_extra(fetch, monkeypatch, source, package):
    monkeypatch.setitem(sys.modules, package, None)
    assert f'pip install ".[{source}]"' in fetch(f"--source {source}", expect=2).err


@pytest.mark.slow
@EITHER
def test_a_kill_midway_costs_only_the_request_in_flight(fetch, server, source):
    flags = two_pages(source)
    fetch(flags, into="unbroken")
    unbroken, server.asks = server.asks, []
    confined = partial(confine_this_process, server.server_port)
    server.interfere = lambda ask: process.kill() if len(server.asks) == 2 else None
    process = Forked("fetch", "market", *flags.split(), before=confined)
    assert finish(process).returncode == -9
    fetch(flags)
    assert contents() == contents("unbroken")
    assert server.asks == [*unbroken[:2], *unbroken[1:]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--start 15/03/2024", "not a date such as"),
        ("--start 0001-01-01", "before 1990"),
        ("--start 2024-03-10 --end 2024-03-01", "is after --end"),
        ("--start 2024-03-15", "2024-03-14, the last finished day"),
        ("--end 2021-12-31", "--source kite"),
        ("--index NIFTYIT", "code for NIFTYIT is not known"),
        ("--contracts", "Generate Token"),
        ("--contracts --source kite", "come from Upstox"),
        ("--strikes 5", "goes with --contracts"),
        ("--stocks --index NIFTY", "only stocks"),
        ("--stocks ../TCS", "not an NSE symbol"),
        ("--stocks --source kite", "Stocks come from Yahoo"),
    ],
)
def test_bad_flags_are_refused_before_any_request(fetch, server, flags, words):
    assert words in fetch(flags, expect=2).err
    assert not server.hosts and not Path("market").exists()
