"""The verdict's time and size for a model's year, and its light form for ten years of rules.

The model is a stand-in and the market a random walk. The news and transcripts are random words,
which compress worse than prose.
"""

import contextlib
import io
import shutil
import string
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from backtesting import Backtest, Strategy
from playwright.sync_api import sync_playwright

from app.results import Run, load_run
from app.verdict import VerdictSettings, publish
from benchmarks.measure import at_most, banknifty, fastest, made_up_market, measured
from tests.support.model_server import ModelServer

YEAR, ROUNDS = 250, 3
QUICK = ("--no-excel", "--no-report", "--checkpoint-interval", 60)


def write_texts(directory: Path, days: pd.DatetimeIndex) -> None:
    dice = np.random.default_rng(0)
    letters = list(string.ascii_lowercase)
    words = np.array(["".join(dice.choice(letters, size)) for size in dice.integers(2, 10, 3000)])

    def texts(count: int, length: int) -> list[str]:
        return [" ".join(text) for text in dice.choice(words, (count, length))]

    minutes = np.linspace(7 * 60, 20 * 60, 30).astype("timedelta64[m]")
    times = (days.to_numpy()[:, None] + minutes).ravel()
    news = pd.DataFrame({"datetime_ist": times, "Article_summary": texts(len(times), 50)})
    news.to_parquet(directory / "news.parquet")
    transcripts = pd.DataFrame({"prediction_for": days, "Transcript": texts(len(days), 900)})
    transcripts.to_parquet(directory / "transcript.parquet")


def peer_plot(run: Run, path: Path) -> float:
    """CPU seconds for backtesting.py to draw the same bars, with trades at the same times."""
    entries = dict(zip(run.trades["entry_time"], run.trades["side"], strict=True))

    class Entries(Strategy):
        def init(self) -> None:
            pass

        def next(self) -> None:
            if side := entries.get(self.data.index[-1]):
                (self.buy if side == "long" else self.sell)(size=1)

    bars = run.bars.set_index("datetime").rename(columns=str.title)
    backtest = Backtest(bars, Entries, cash=1e6, exclusive_orders=True, finalize_trades=True)
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        warnings.simplefilter("ignore")
        backtest.run()
        return cpu_seconds(
            lambda: backtest.plot(filename=str(path), open_browser=False, resample=False)
        )


def cpu_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=ROUNDS))


def seconds_to_open(page_path: Path, chromium: str) -> tuple[float, float]:
    """Until the first trade's reasons are on the page: by the clock, and in the tab's CPU time."""
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=chromium), []
        for _ in range(ROUNDS):
            page = browser.new_page(offline=True)
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            began = time.perf_counter()
            page.goto(page_path.as_uri())
            page.wait_for_selector("#decisions blockquote")
            seconds = time.perf_counter() - began
            used = tools.send("Performance.getMetrics")["metrics"]
            times.append((seconds, next(m["value"] for m in used if m["name"] == "ProcessTime")))
            page.close()
    return min(times)


def a_models_year(folder: Path) -> None:
    write_texts(folder / "year", made_up_market(folder / "year", YEAR))
    with ModelServer() as server:
        flags = "--data-dir", "year", "--out-dir", "model", *QUICK, *server.flags
        measured(banknifty("run", *flags), folder)
    command = fastest(measured(banknifty("report", "model"), folder) for _ in range(ROUNDS))
    run, page, peer_page = (
        load_run(folder / "model"),
        folder / "model/report.html",
        folder / "p.html",
    )
    ours = cpu_seconds(lambda: publish(run, VerdictSettings(), excel=False))
    theirs = peer_plot(run, peer_page)
    size, peer_size = (path.stat().st_size / 1e6 for path in (page, peer_page))
    prompts = sum(len(message["content"]) for call in run.calls for message in call.messages) / 1e6

    print(
        f"banknifty report on a year ({len(run.trades):,} trades, {len(run.calls):,} calls), whole "
        f"process, {command.cpu_seconds:.2f} s of CPU: {at_most(command.seconds, 5, ' s')}"
    )
    print(
        f"verdict and page, CPU once loaded: {ours:.2f} s; backtesting.py's plot of the same bars: "
        f"{theirs:.2f} s; {ours / theirs:.2f}x"
    )
    print(
        f"report.html, holding {prompts:.1f} MB of prompts: {at_most(size, 15, ' MB')}; "
        f"backtesting.py's plot: {peer_size:.1f} MB; {size / peer_size:.2f}x"
    )
    if chromium := shutil.which("chromium"):
        seconds, cpu = seconds_to_open(page, chromium)
        print(f"opening it in Chromium, {cpu:.2f} s of CPU: {at_most(seconds, 2, ' s')}")
    else:
        print("opening it: not measured, as chromium is not on PATH")


def ten_years_of_rules(folder: Path) -> None:
    made_up_market(folder / "decade", 10 * YEAR)
    measured(banknifty("run", "--data-dir", "decade", "--out-dir", "rules", *QUICK), folder)
    run = load_run(folder / "rules")
    light = cpu_seconds(lambda: publish(run, VerdictSettings(), excel=False, report=False))
    print(
        f"verdict without a report on ten years ({len(run.trades):,} trades, {len(run.bars):,} "
        f"bars), CPU: {at_most(light, 0.3, ' s')}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        a_models_year(Path(scratch))
        ten_years_of_rules(Path(scratch))


if __name__ == "__main__":
    main()
