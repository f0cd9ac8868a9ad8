"""The verdict's time and size, and how often its tests of profit are fooled.

The model is a stand-in and the market a random walk. The news and transcripts are random words,
which compress worse than prose.
"""

import contextlib
import io
import shutil
import string
import sys
import tempfile
import time
import timeit
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from backtesting import Backtest, Strategy
from playwright.sync_api import sync_playwright
from scipy import stats

from app.findings import profit
from app.market.session import Floats
from app.reporting.terminal import table_lines
from app.results import Run, load_run
from app.verdict import VerdictSettings, publish
from benchmarks.measure import at_most, banknifty, chosen_rows, fastest, made_up_market, measured
from tests.support.model_server import ModelServer
from tests.verdict import styles

YEAR, ROUNDS = 250, 3
QUICK = ("--no-excel", "--no-report")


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
        f"process, {command.seconds:.2f} s, {command.cpu_seconds:.2f} s of CPU"
    )
    print(
        f"verdict and page, CPU once loaded: {ours:.2f} s; backtesting.py's plot of the same bars: "
        f"{theirs:.2f} s; {ours / theirs:.2f}x"
    )
    print(
        f"report.html, holding {prompts:.1f} MB of prompts: {size:.1f} MB; "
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
        f"bars), CPU: {light:.2f} s"
    )


def passing(runs: Sequence[tuple[Floats, Floats]], level: float = 0.05) -> str:
    """The share of runs with `p_profit` under `level`, and the same for a t-test."""
    ours = np.mean([(profit.p_profit(*run) or 1) < level for run in runs])
    t_test = stats.ttest_1samp([pnl for pnl, _ in runs], 0, axis=1, alternative="greater")
    return f"{ours:.1%} ({np.mean(t_test.pvalue < level):.1%})"


def ever_passing(runs: Sequence[tuple[Floats, Floats]]) -> str:
    found = [styles.first_day_called_profitable(*run) is not None for run in runs]
    return f"{sum(found)} of {len(runs)}"


def calibration(
    runs: int = 4000, watched: int = 400, worlds: int = 5, world_days: int = 10 * YEAR
) -> None:
    print("Runs with no true profit that get p_profit < 0.05 (in brackets, a t-test's share).")
    print(f"Drawn daily P&L, {runs} runs of each length:")
    rows = [["", "20 days", "40 days", "60 days", "a year", "ever, in a year of daily looks"]]
    for style in styles.DRAWN:
        fixed = [passing(styles.drawn(style, runs, days)) for days in (20, 40, 60, YEAR)]
        rows.append([style, *fixed, ever_passing(styles.drawn(style, watched, YEAR))])
    print(*table_lines(rows), sep="\n")
    for stop in (1, 2, 4):
        edge = [(pnl, stop * risked) for pnl, risked in styles.drawn("normal", runs, YEAR, 0.19)]
        print(f"A true Sharpe of 3, a year, a stop {stop} daily deviations away: {passing(edge)}")

    wholes = defaultdict(list)
    for seed in range(worlds):
        world = styles.fat_tailed_world(world_days, seed)
        for style in styles.PLAYED:
            wholes[style].append(styles.played(style, world))

    def cut(style: str, days: int, even: bool = True) -> list[tuple[Floats, Floats]]:
        long_runs = [styles.breaking_even(run) if even else run for run in wholes[style]]
        parts = [part for run in long_runs for part in styles.cut(run, days)]
        return [(part.daily_pnl, part.risked) for part in parts]

    print(f"Deciders on a fat-tailed market, {worlds * (world_days // 40)} runs of 40 days each:")
    rows = [["", "40 days", "ever, in a year of daily looks"]]
    rows += [[name, passing(cut(name, 40)), ever_passing(cut(name, YEAR))] for name in wholes]
    print(*table_lines(rows), sep="\n")
    edge = cut(styles.SKILLED, YEAR, even=False)
    print(
        f"The last decider with no costs, over a year: p_profit < 0.01 for {passing(edge, 0.01)}; "
        f"daily looks find its profit in {ever_passing(edge)}"
    )


def speed() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        a_models_year(Path(scratch))
        ten_years_of_rules(Path(scratch))


ROWS = {"speed": speed, "calibration": calibration}


def main(names: Sequence[str] = ()) -> None:
    for row in chosen_rows(ROWS, names):
        row()


if __name__ == "__main__":
    main(sys.argv[1:])
