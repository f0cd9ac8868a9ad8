"""`fetch --contracts`: the real upstox_client, against the stand-in."""

from datetime import date, datetime
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.dataio import load_calendar
from app.dataio.contracts.source import ContractSource
from app.dataio.options import ReadOptions
from app.fetch.upstox import Upstox
from app.paper.feed.bars import ServiceFeed
from app.results import load_run
from tests.conftest import real
from tests.fetch.confine import NOW, confine_this_process, set_clock
from tests.fetch.files import contents
from tests.fetch.stand_in import (
    BAD_TOKEN,
    PRICES,
    TOO_MANY,
    UPSTOX_TOKEN,
    synthetic_bars,
    upstox_data,
)
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT
from tests.support.process import Forked, finish

FLAGS = "--contracts --strikes 1 --start 2024-03-12 --end 2024-03-13"
EXPIRY = date(2024, 3, 13)
JUMP = pd.Timestamp("2024-03-13 11:07")
OPTIONS = Path("market/options_1m/upstox")
_UNBROKEN = {}


@pytest.fixture(autouse=True)
def chain(server, monkeypatch):
    """An index that stands at 47,000 until it jumps to 47,200, and one expiry's contracts."""

    def market(symbol, *span):
        bars = synthetic_bars(symbol, *span)
        if symbol == "BANKNIFTY":
            level = 47_000 + 200 * (bars["datetime"] >= JUMP)
            bars = bars.assign(open=level, high=level + 1, low=level - 1, close=level)
        return bars

    monkeypatch.setenv("UPSTOX_ACCESS_TOKEN", UPSTOX_TOKEN)
    server.market = market
    server.contracts = {
        str(strike): (EXPIRY, "CE", strike) for strike in range(46_500, 47_600, 100)
    }
    server.contracts["1"] = (EXPIRY, "FUT", 0)


@pytest.fixture
def unbroken(fetch):
    """The files of a fetch that nothing disturbs, which is made only once."""
    if not _UNBROKEN:
        fetch(FLAGS, into="unbroken")
        _UNBROKEN.update(contents("unbroken"))
    return _UNBROKEN


def stored_options():
    return pd.concat(map(pd.read_parquet, OPTIONS.iterdir()))


def contract_asks(server):
    return [ask for ask in server.asks if ask.symbol in server.contracts]


@pytest.mark.slow
def test_a_strike_has_no_bars_until_the_index_has_come_near_it(fetch, server):
    out = fetch(FLAGS).out
    opening = pd.Timestamp("2024-03-12 09:15")
    assert stored_options().groupby("strike")["datetime"].min().to_dict() == {
        **dict.fromkeys([46_900, 47_000, 47_100], opening),
        **dict.fromkeys([47_200, 47_300], JUMP),
    }
    future = pd.read_parquet("market/futures_1m/upstox/BANKNIFTY_2024-03-13_FUT.parquet")
    assert len(future) == 750
    assert future[["expiry", "lot_size"]].drop_duplicates().values.tolist() == [["2024-03-13", 15]]
    assert len(contract_asks(server)) == 6 and "6 contracts takes about 6 requests" in out
    assert out.endswith("--trade option --start 2024-03-12 --end 2024-03-13\n")


@pytest.mark.parametrize("labels", [None, "end"])
def test_the_labels_of_fetched_contracts_are_never_guessed(fetch, server, labels):
    server.contracts = {"1": (EXPIRY, "CE", 47_000)}
    server.market = cut(server.market, "1", slice(1, 9))
    fetch("--contracts --start 2024-03-13 --end 2024-03-13")
    files = ContractSource(Path("market"), options=ReadOptions(minute_labels=labels))
    assert files.expiries("BANKNIFTY") == {EXPIRY: datetime(2024, 3, 13, 9, 16)}


@pytest.mark.slow
def test_a_rerun_asks_for_no_bars_and_a_wider_one_equals_a_single_fetch(fetch, server):
    fetch("--contracts --strikes 1 --start 2024-03-13 --end 2024-03-13")
    wider = FLAGS.replace("--strikes 1", "--strikes 2")
    fetch(wider)
    fetch(wider, into="at-once")
    assert contents(OPTIONS) == contents("at-once/options_1m/upstox")
    server.asks = []
    fetch(FLAGS)
    assert contract_asks(server) == []


@pytest.mark.slow
@pytest.mark.parametrize("days", [("13", "14"), ("14", "13")])
def test_two_periods_give_the_same_bars_as_a_single_fetch(fetch, server, days):
    server.contracts = {str(n): (date(2024, 3, 14), "CE", n) for n in range(46_800, 47_400, 100)}
    for day in days:
        fetch(f"--contracts --strikes 1 --start 2024-03-{day} --end 2024-03-{day}")
    fetch("--contracts --strikes 1 --start 2024-03-13 --end 2024-03-14", into="at-once")
    assert contents(OPTIONS) == contents("at-once/options_1m/upstox")
    assert stored_options().groupby("strike").size()[46_900] == 750


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "code", "cure"),
    [
        (TOO_MANY, 3, "run the same command"),
        (BAD_TOKEN, 3, "Generate Token"),
        ((200, '{"status": "success", "data": {"cand'), 3, "run the same command"),
        (upstox_data({"candles": []}), 0, "asked for next time"),
    ],
)
def test_a_failure_midway_loses_nothing_and_gives_the_cure(
    fetch, server, unbroken, reply, code, cure
):
    server.interfere = lambda ask: reply if ask.symbol == "47100" else None
    done = fetch(FLAGS, expect=code)
    assert cure in done.out + done.err
    server.asks, server.interfere = [], lambda ask: None
    fetch(FLAGS)
    assert contents() == unbroken
    assert contract_asks(server)[0].symbol == "47100"
    assert UPSTOX_TOKEN not in str(contents())


@pytest.mark.slow
def test_a_kill_costs_only_the_contract_in_flight(fetch, server, unbroken):
    server.interfere = lambda ask: process.kill() if ask.symbol == "47100" else None
    confined = partial(confine_this_process, server.server_port)
    process = Forked("fetch", "market", *FLAGS.split(), before=confined)
    assert finish(process).returncode == -9
    server.asks, server.interfere = [], lambda ask: None
    fetch(FLAGS)
    assert contents() == unbroken
    assert [ask.symbol for ask in contract_asks(server)] == ["47100", "47200", "47300"]


@pytest.mark.slow
def test_an_empty_month_of_a_contract_is_asked_for_again(fetch, server):
    server.contracts = {"1": (date(2024, 1, 3), "FUT", 0), "2": (date(2023, 11, 1), "FUT", 0)}
    flags = "--contracts --start 2023-11-01 --end 2024-01-03"
    empty = upstox_data({"candles": []})
    server.interfere = lambda ask: empty if ask.symbol == "1" and ask.last.year == 2024 else None
    fetch(flags)
    path = "market/futures_1m/upstox/BANKNIFTY_2024-01-03_FUT.parquet"
    assert len(pd.read_parquet(path)) == 2 * 375
    server.interfere = lambda ask: None
    fetch(flags)
    assert len(pd.read_parquet(path)) == 7 * 375


def cut(market, code, kept):
    def bars(symbol, *span):
        return market(symbol, *span)[kept if symbol == code else slice(None)]

    return bars


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "kept"), [("1", slice(375)), ("47000", slice(700)), ("47000", slice(50, None))]
)
def test_a_reply_that_was_cut_short_is_mended_by_the_same_command(
    fetch, server, unbroken, code, kept
):
    market, server.market = server.market, cut(server.market, code, kept)
    assert "stop early for 1 contract" in fetch(FLAGS).out
    server.market = market
    fetch(FLAGS)
    assert contents() == unbroken


@pytest.mark.slow
def test_an_option_that_stopped_trading_is_asked_for_only_once_more(fetch, server):
    server.market = cut(server.market, "47000", slice(100))
    fetch(FLAGS)
    server.asks = []
    fetch(FLAGS)
    fetch(FLAGS)
    assert [ask.symbol for ask in contract_asks(server)] == ["47000"]


@pytest.mark.slow
def test_a_run_is_priced_in_the_fetched_future_with_its_own_lot(fetch, server):
    server.market = lambda symbol, *span: synthetic_bars("BANKNIFTY", *span)
    server.contracts, server.lot = {"1": (EXPIRY, "FUT", 0)}, 17
    fetch(FLAGS)
    with ModelServer() as coin:
        run = "run --data-dir market --out-dir out --trade future --no-excel"
        assert main([*run.split(), *coin.flags]) == 0
    assert set(pd.read_parquet("out/fills.parquet")["units"].abs()) == {17}


def test_a_plan_without_expired_contracts_is_named_before_any_download(fetch, server):
    server.has_plus = False
    assert "Upstox Plus" in fetch(FLAGS, expect=3).err
    assert not server.asks


def test_days_that_upstox_has_no_contracts_for_are_refused(fetch):
    error = fetch("--contracts --start 2024-01-01 --end 2024-01-02", expect=2).err
    assert "2024-03-13" in error and "--start" in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("following", "first"), [(date(2024, 2, 28), "2023-12-28"), (date(2024, 2, 7), "2024-01-25")]
)
def test_the_oldest_expiry_is_fetched_for_its_whole_month_or_week(fetch, server, following, first):
    server.contracts = {"1": (date(2024, 1, 31), "CE", 47_000), "2": (following, "CE", 47_000)}
    out = fetch("--contracts --start 2023-12-26 --end 2024-01-25").out
    assert stored_options()["datetime"].min() == pd.Timestamp(f"{first} 09:15")
    assert f"--start {first}" in out


@pytest.mark.parametrize("name", ["options_1m.csv", "futures_1m/mine.csv"])
def test_the_users_own_contracts_are_not_mixed_with_upstoxs(fetch, server, name):
    (path := Path("market", name)).parent.mkdir(parents=True)
    path.write_text("ticker,datetime,open,high,low,close\n")
    assert "another directory" in fetch(FLAGS, expect=2).err
    assert not server.hosts


@pytest.mark.slow
def test_a_damaged_file_is_named_and_left_as_it_is(fetch):
    fetch(FLAGS)
    (path := min(OPTIONS.iterdir())).write_bytes(b"PAR1")
    assert path.name in fetch(FLAGS, expect=2).err
    assert path.read_bytes() == b"PAR1"


def test_no_stream_of_requests_passes_any_of_upstoxs_rate_limits(server):
    source = Upstox(print, load_calendar())

    def request():
        return server.upstox("v2/expired-instruments/expiries", {}, f"Bearer {UPSTOX_TOKEN}")[0]

    assert {source.patiently(request) for _ in range(2100)} == {200}
    assert 429 in {request() for _ in range(60)}


def test_a_live_feed_lists_todays_contracts_and_reads_their_whole_bars(server, monkeypatch):
    monkeypatch.delenv("UPSTOX_ACCESS_TOKEN")
    server.contracts |= {"2": (date(2024, 3, 20), "PE", 47_000), "3": (date(2024, 3, 27), "FUT", 0)}
    feed = ServiceFeed(Upstox(print, load_calendar()))
    put, future = feed.source.listings("BANKNIFTY")
    assert put[1:] == (date(2024, 3, 20), "PE", 47_000, 15, "NSE", "BANKNIFTY 47000 PE 20 MAR 24")
    assert (future.expiry, future.kind, future.strike) == (date(2024, 3, 27), "FUT", 0)

    def last_whole_bar():
        return feed.contract_bars(put, NOW.date(), NOW)["datetime"].max()

    assert last_whole_bar() == datetime(2024, 3, 15, 10, 59)
    server.now -= pd.Timedelta(seconds=40)  # a cached reply, made before that minute was over
    assert last_whole_bar() == datetime(2024, 3, 15, 10, 58)
    bars = feed.read("BANKNIFTY", datetime(2024, 3, 14, 15, 29), NOW).finished
    assert (bars[0].time, len(bars)) == (datetime(2024, 3, 14, 9, 15), 375 + 104)


@pytest.mark.long
@pytest.mark.parametrize("last", ["2025-11-27", "2025-12-26"])
def test_real_bars_and_a_straddles_fills_equal_those_of_the_files(fetch, server, monkeypatch, last):
    folder, read = real("data/nifty-2025-12"), partial(pd.read_csv, parse_dates=["datetime"])
    files = {"NIFTY50": folder / "nifty_1m.csv"}
    server.contracts, server.underlying, server.lot = {}, "NIFTY", 75
    Path("files/options_1m").mkdir(parents=True)
    Path("files/nifty_1m.csv").symlink_to(files["NIFTY50"])
    for code, path in enumerate(sorted(folder.glob("options_1m/*"))):
        _, strike, kind, expiry = path.name.partition(".")[0].split("_")
        if last > "2025-12" or expiry == "20251202":
            server.contracts[str(code)] = (pd.Timestamp(expiry).date(), kind, int(strike))
            files[str(code)] = path
            Path("files/options_1m", path.name).symlink_to(path)
    nothing = synthetic_bars("", "daily", last, last)[:0]
    server.market = lambda symbol, interval, *_: (
        read(files[symbol]) if interval == "minute" else nothing
    )
    server.now = pd.Timestamp("2026-01-05 11:00")
    set_clock(monkeypatch, server.now.to_pydatetime())
    days = f"--index NIFTY --start 2025-11-26 --end {last}"
    fetch(f"{days} --contracts --strikes {10 if last > '2025-12' else 1}")

    columns = ["datetime", *PRICES, "volume"]
    for code, (expiry, kind, strike) in server.contracts.items():
        if (path := OPTIONS / f"NIFTY_{expiry}_{strike}_{kind}.parquet").exists():
            got, own = pd.read_parquet(path)[columns], read(files[code])[columns]
            in_session = own["datetime"].dt.strftime("%H:%M").between("09:15", "15:29")
            own = own[in_session & own["datetime"].between(got["datetime"].min(), f"{last} 23:59")]
            pd.testing.assert_frame_equal(
                got, own.reset_index(drop=True), check_dtype=False, check_exact=True
            )
    monkeypatch.syspath_prepend(ROOT)
    straddle = f"{days} --decider examples.straddle:Straddle --every 5m --trade basket --no-excel"
    fills = []
    for data in ("market", "files"):
        assert (
            main(f"run {straddle} --data-dir {data} --out-dir {data}-out --no-report".split()) == 0
        )
        log = load_run(f"{data}-out").basket_log
        fills.append(log[log["event"] == "fill"])
    assert len(fills[0]) >= 8
    pd.testing.assert_frame_equal(*fills)
