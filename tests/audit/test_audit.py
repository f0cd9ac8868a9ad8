import json
from bisect import bisect_right
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from app.backtest import setup
from app.cli import main
from app.dataio import candles, indicators
from app.market import View
from app.market.bars import PRICES, Bars
from app.market.clock import ticks_of
from app.market.market import Series
from app.results import load_run
from app.sample import sample_frames
from app.skill import changes
from tests.market.odd_days import bars_over, full_days
from tests.support.markets import run_unjudged, walk, write_data
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

BARS = walk(45)
DAYS = candles.days_of(Bars.of(BARS)).drop(columns="derived")
WEEK = BARS[: 5 * 375]
FIRST_DAY = ["--end", "2023-12-27"]
MIDWEEK = ["--start", "2024-01-04", "--end", "2024-01-04"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Every kind of input, with the minute bars of three days."""
    frames = dict(sample_frames())
    for name in ("banknifty_1m", "nifty_1m"):
        frames[name] = frames[name][: 3 * 375]
    return write_parquets(tmp_path_factory.mktemp("sample"), **frames)


@pytest.fixture
def audit(capsys, sample):
    def audit(*flags, data_dir=sample, samples=2):
        code = main(["audit", "--data-dir", str(data_dir), "--samples", str(samples), *flags])
        return code, "".join(capsys.readouterr())

    return audit


@pytest.fixture
def files_alone(monkeypatch):
    """For tests of the checks on files, which need none of the slow replays."""
    monkeypatch.setattr("app.audit.check_replays", lambda *_: [])


def write_parquets(folder, **frames):
    folder.mkdir(exist_ok=True)
    for name, frame in frames.items():
        frame.to_parquet(folder / f"{name}.parquet")
    return folder


def data_with(series=None, banknifty_1m=BARS, **frames):
    write_data(write_parquets(Path("data"), banknifty_1m=banknifty_1m), **frames)
    if series is not None:
        write_data(Path("data/series"), vix=series.rename(columns={"time": "time_ist"}))
    return Path("data")


def test_real_data_passes(audit, nse_2024):
    code, said = audit(data_dir=nse_2024, samples=3)
    assert code == 0
    assert "The audit passed:" in said
    assert "reach the next decision 3 times" in said


@pytest.mark.parametrize("flags", [[], ["--blind"], ["--every", "15m", "--delay", "1"]])
def test_sample_passes_with_its_indicator_columns_compared(audit, flags):
    code, said = audit(*flags)
    assert code == 0
    assert "pass   The questions of `banknifty skill` stayed the same" in said
    assert said.count("moves with the recomputed one") == 6


def next_hour(self, count):
    return self._market.hourly.latest(self.time + timedelta(hours=1), count)


def todays_daily(self, count):
    return self._market.nifty_daily.latest(self.time + timedelta(days=1), count)


def later_news(self, since=None):
    return self._market.news.between(self.since, self.time + timedelta(hours=3))


def tomorrows_transcript(self):
    texts = self._market.transcript
    return texts.items[bisect_right(texts.known_at, self.time) :][:1]


def closed_at_their_start(hourly, labelling, calendar):
    return hourly.assign(datetime=hourly["datetime"] - timedelta(hours=1))


@pytest.mark.parametrize(
    ("owner", "name", "leak"),
    [
        (View, "hourly", next_hour),
        (View, "nifty_daily", todays_daily),
        (View, "timed_news", later_news),
        (View, "transcripts", tomorrows_transcript),
        (indicators, "rsi", lambda close: 5000 * close / close.mean()),
        (candles, "relabel_by_close", closed_at_their_start),
    ],
)
def test_leak_planted_in_the_engine_is_caught(audit, monkeypatch, owner, name, leak):
    monkeypatch.setattr(owner, name, leak)
    code, said = audit(*FIRST_DAY)
    assert code == 1
    assert "changed the model requests" in said
    assert "changed the questions of `banknifty skill`" in said


def test_leak_that_only_a_probe_of_skill_has_is_caught(audit, monkeypatch):
    def about_the_last_close(market, view):
        return mirrored(
            market, SimpleNamespace(day_open=market.minutes.close[-1], nifty_daily=view.nifty_daily)
        )

    mirrored = changes.mirrored
    monkeypatch.setattr(changes, "mirrored", about_the_last_close)
    code, said = audit(*FIRST_DAY, samples=1)
    assert code == 1
    assert said.count("FAIL") == 1
    assert "changed the questions of `banknifty skill`" in said


@pytest.mark.parametrize("template", ["intrahour", "skill_forecast"])
def test_field_function_that_reaches_round_the_view_is_caught(audit, template):
    Path("mine").mkdir()
    Path("mine/fields.py").write_text("def hint(view): return view._market.minutes.close[-1]")
    Path(f"mine/{template}.txt").write_text("$hint")
    code, said = audit(*FIRST_DAY, "--prompts", "mine", samples=1)
    assert code == 1
    assert said.count("FAIL   Changing the data") == 1


def test_field_functions_that_keep_to_the_view_pass(audit):
    assert audit(*FIRST_DAY, "--prompts", str(ROOT / "examples/prompts_with_atr"))[0] == 0


def test_tick_that_depends_on_later_bars_is_caught(audit, monkeypatch):
    folder = data_with(
        banknifty_1m=bars_over(("2024-01-01 09:15", "09:40"), *full_days("2024-01-02"))
    )
    assert audit("--end", "2024-01-01", data_dir=folder)[0] == 0

    def closing_at_the_last_bar(starts, calendar, *rest):
        """Only a later day's bars can tell that the first day was over."""
        if pd.Timestamp(starts[-1]).day > 1:
            calendar = replace(calendar, listed={date(2024, 1, 1): ((555, 581),)})
        return ticks_of(starts, calendar, *rest)

    monkeypatch.setattr(setup, "ticks_of", closing_at_the_last_bar)
    code, said = audit("--end", "2024-01-01", data_dir=folder)
    assert code == 1
    assert "Removing the data after 2024-01-01 09:41 changed the times" in said


def hour_in_progress(self, count):
    """Harmless at hourly ticks, which fall on the end of an hour."""
    to_the_hour = -(self.time.minute - 15) % 60
    return self._market.hourly.latest(self.time + timedelta(minutes=to_the_hour), count)


def test_leak_that_only_finer_ticks_have_is_caught(audit, monkeypatch):
    monkeypatch.setattr(View, "hourly", hour_in_progress)
    assert audit(*MIDWEEK, data_dir=data_with(banknifty_1m=WEEK), samples=3)[0] == 0
    code, said = audit(*MIDWEEK, "--every", "15m", data_dir="data", samples=3)
    assert code == 1
    assert "changed the model requests" in said


NOISE = pd.DataFrame({"date": DAYS["datetime"], "value": np.random.default_rng(0).random(45)})


def test_series_shown_a_day_early_is_caught(audit, monkeypatch):
    code, said = audit(*MIDWEEK, data_dir=data_with(NOISE), samples=1)
    assert code == 0
    assert "The series vix does not foretell the index" in said
    latest = Series.latest
    monkeypatch.setattr(Series, "latest", lambda self, now, n: latest(self, now + timedelta(1), n))
    code, said = audit(*MIDWEEK, data_dir=data_with(NOISE), samples=1)
    assert code == 1
    assert "series vix: " in said


def test_series_whose_own_times_are_too_early_is_caught(audit, files_alone):
    fear = 15 - (DAYS["close"] / DAYS["open"] - 1).cumsum() * 100
    honest = pd.DataFrame({"time": DAYS["datetime"] + pd.Timedelta("15:30:00"), "value": fear})
    assert audit(data_dir=data_with(honest), samples=1)[0] == 0
    early = honest.assign(time=DAYS["datetime"] + pd.Timedelta("08:40:00"))
    code, said = audit(data_dir=data_with(early), samples=1)
    assert code == 1
    assert "FAIL   The series vix foretells the index's next move" in said


def decider(name, body):
    Path(f"{name}.py").write_text(
        "from pydantic import BaseModel\n"
        "from app.models import TradePlan\n"
        "class Opinion(BaseModel):\n"
        "    text: str\n"
        "class Decider:\n"
        "    def decide(self, view):\n"
        "        bars = view._market.minutes\n"
        f"        return TradePlan.no_trade(str({body}))\n"
    )
    return "--decider", f"{name}:Decider"


@pytest.mark.parametrize(
    ("name", "body", "edit"),
    [
        ("peeker", "bars.close[-1]", "Changing"),
        ("counter", "len(bars)", "Removing"),
        ("crasher", "bars.time[bars.count_before(view.time) + 5]", "Removing"),
        ("telltale", "view.ask(f'It ends at {bars.close[-1]}', Opinion) and 1", "Changing"),
    ],
)
def test_decider_or_agent_that_reaches_round_the_view_is_caught(audit, name, body, edit):
    code, said = audit(*FIRST_DAY, *decider(name, body), samples=1)
    assert code == 1
    assert f"FAIL   {edit} the data" in said
    assert f"changed the decisions of {name}:Decider" in said


def test_one_minute_ticks_get_a_limited_number_of_samples(sample, files_alone, capsys):
    assert main(["audit", "--data-dir", str(sample), "--every", "1m", *FIRST_DAY]) == 0
    assert "80 of the 376 times of day" in capsys.readouterr().out


def test_code_that_peeks_at_one_minute_of_the_day_is_tested_at_that_minute(audit):
    Path("once.py").write_text(
        "from app.models import TradePlan\n"
        "class Decider:\n"
        "    def decide(self, view):\n"
        "        if f'{view.time:%H:%M}' != '09:37':\n"
        "            return TradePlan.no_trade('')\n"
        "        bars = view._market.minutes\n"
        "        close = bars.close[: bars.count_before(view.time) + 1][-1]\n"
        "        return TradePlan.at_market('long', close + 500, close - 500)\n"
    )
    code, said = audit(*FIRST_DAY, "--every", "1m", "--decider", "once:Decider", samples=4)
    assert code == 1
    assert "after 2023-12-27 09:37 changed the decisions" in said


def test_agent_that_keeps_to_the_view_passes(audit):
    flags = decider("agent", "view.ask(f'It is at {view.last_price}', Opinion)")
    assert audit(*FIRST_DAY, *flags)[0] == 0


@pytest.mark.parametrize(
    ("name", "column", "rows", "finding"),
    [
        ("banknifty_hourly", "RSI", -1, "each row holds the value of 1 row later"),
        ("nifty_daily", "Signal_Line", 2, "each row holds the value of 2 rows earlier"),
    ],
)
def test_shifted_indicator_is_caught(audit, files_alone, name, column, rows, finding):
    frame = sample_frames()[name]
    frames = {name: frame.assign(**{column: frame[column].shift(rows)})}
    minutes = sample_frames()["banknifty_1m"][:750]
    code, said = audit(data_dir=data_with(banknifty_1m=minutes, **frames), samples=1)
    assert code == 1
    assert f"FAIL   {name}.csv: {column} is shifted: {finding}" in said


def days_shifted(rows, since=0):
    """The dates are right by the calendar, and the prices are another day's."""
    days, prices = DAYS.copy(), list(PRICES)
    days.loc[since:, prices] = DAYS[prices].shift(rows)[since:]
    return days.dropna()


@pytest.mark.parametrize(
    ("frames", "finding"),
    [
        ({"nifty_daily": days_shifted(-1), "nifty_1m": BARS[: 3 * 375]}, "the next trading day"),
        ({"nifty_daily": days_shifted(-1, 35), "nifty_1m": BARS}, "the next trading day"),
        ({"nifty_daily": days_shifted(1), "nifty_1m": BARS}, "the previous trading day"),
        ({"nifty_daily": days_shifted(-1)}, "1 row later"),
        ({"nifty_daily": DAYS.assign(datetime=DAYS["datetime"] - timedelta(1))}, "a day early"),
    ],
    ids=["three days", "the last days", "stale", "no NIFTY bars", "Sunday to Thursday"],
)
def test_daily_rows_of_another_day_are_caught(audit, files_alone, frames, finding):
    code, said = audit(data_dir=data_with(**frames), samples=1)
    assert code == 1
    assert finding in said


def test_daily_rows_on_closed_days_are_named(audit, files_alone):
    code, said = audit(data_dir=data_with(nifty_daily=DAYS), samples=1)
    assert code == 0
    assert "unsure nifty_daily.csv has 2 rows on days when NSE was closed: 2024-01-22" in said
    assert "pass   nifty_daily.csv moves with BANKNIFTY" in said


def test_result_is_stored_with_the_run_of_the_same_inputs_only(audit, sample):
    assert run_unjudged("out", "--decider", "rules", data_dir=sample) == 0
    code, said = audit("--out-dir", "out", "--end", "2023-12-28")
    assert code == 2
    assert "holds a run of other inputs" in said
    assert audit("--out-dir", "out", "--end", "2023-12-29", samples=1)[0] == 0
    stored = json.loads(Path("out/record/audit.json").read_text())
    assert stored["inputs_digest"] == load_run("out").inputs_digest
    assert {finding["outcome"] for finding in stored["findings"]} == {"pass"}
