"""Grading a user's trades against ours: the figures, the first bar that differs, and why."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.readers import ReadOptions, read_table
from app.errors import InputError
from app.market.session import Floats
from app.pairs.pnl import PLACES, TITLES, Figures, Holdings, Positions, exposure_words
from app.pairs.prices import Prices
from app.pairs.strategy import LEGS, SIDES, PairsStrategy, trades_from, z_scores
from app.pairs.summary import indented
from app.reporting.terminal import table_lines
from app.storage import formats
from app.wording import UNDEFINED, count, number, percent

# Each is a share of the expected figure. Entries are shown, and not graded.
TOLERANCES = {
    "total_trades_per_leg": 0.05,
    "total_pnl": 0.02,
    "max_drawdown": 0.02,
    "annualized_sharpe": 0.05,
}

_BARS_AROUND = 2


@dataclass(frozen=True)
class Expected:
    figures: Figures
    tolerances: dict[str, float] = field(default_factory=TOLERANCES.copy)
    source: str = "our trades on the same bars"


def read_trades(path: Path, bars: int, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """Read the changes of position for data of `bars` bars, with notes on rows left out."""
    columns = ("bar", *LEGS)
    table = read_table(path, dict.fromkeys(columns, ()), numbers=columns, options=options)
    frame, notes = table.frame[list(columns)], list(table.notes)

    def refuse(wrong: NDArray[np.bool_], column: str, cure: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            place = f"{path}, trade {row + 1:,} of {len(frame):,}"
            raise InputError(f"{place}: {column} is {frame[column].iloc[row]:.15g}. {cure}")

    bar = frame["bar"].to_numpy(float)
    refuse((bar < 0) | (bar != np.floor(bar)), "bar", "Number the bars 0, 1, 2 and so on.")
    for leg in LEGS:
        refuse(~frame[leg].isin([-1, 0, 1]).to_numpy(), leg, "A position is -1, 0 or 1.")
    refuse(
        bar > bars,
        "bar",
        f"The data ends at bar {bars - 1}, counting from 0 only the in-session minutes that both "
        "files have. Make the trades from the same bars, or check --data-dir, --start and --end.",
    )
    refuse(np.diff(bar, prepend=-1) <= 0, "bar", "Give each bar once, in rising order.")

    trades = frame.astype(np.int64)
    changes = np.diff(trades[list(LEGS)].to_numpy(), axis=0, prepend=0).any(axis=1)
    if idle := int((~changes).sum()):
        notes.append(f"{path.name}: left out {count(idle, 'row')} with no change of position.")
    if (changes & (bar == bars)).any():
        notes.append(f"{path.name}: left out the trade at bar {bars}, which is after the last bar.")
    return trades[changes & (bar < bars)].reset_index(drop=True), notes


def read_expected(path: Path, fill: str, cost_bps: float) -> Expected:
    """Read a JSON object of figures, bare or under `ground_truth`, and any `tolerances`."""
    example = 'Write it like {"total_trades_per_leg": 1376, "total_pnl": 661.6}.'
    try:
        document = json.loads(path.read_bytes(), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. {example}") from None

    def mapping(part: Any) -> dict[str, Any]:
        if not isinstance(part, dict):
            raise InputError(f"{path} must hold names with their figures. {example}")
        return part

    version = mapping(document).get("format_version")
    if isinstance(version, float) and math.isfinite(version):
        formats.METRICS.refuse_newer(path, int(version))
    if document.get("fill", fill) != fill:
        raise InputError(f"{path} holds the figures of another fill than {fill}. Set --fill to it.")
    # A backtest's metrics.json that does not give its cost had none.
    if (stated := document.get("cost_bps", cost_bps if version is None else 0)) != cost_bps:
        raise InputError(f"{path} holds figures after a cost of {stated!r}. Set --cost-bps to it.")

    given = mapping(document.get("ground_truth", document))
    tolerances = {**TOLERANCES, **mapping(document.get("tolerances", {}))}
    # A misspelt name would go ungraded without a word. A backtest's metrics.json has many more.
    named = {*tolerances, *(given if version is None else ())}
    if unknown := sorted(named - {*TITLES, "tolerances", "fill", "cost_bps", "max_exposure_ratio"}):
        raise InputError(f"{path}: {unknown[0]!r} is not a figure. Use {', '.join(TITLES)}.")
    figures = {name: given[name] for name in TITLES if name in given}
    for name, figure in figures.items():
        if figure is not None and not _is_number(figure):
            raise InputError(f"{path}: {name} is {figure!r}, not a number. {example}")
    for name, share in tolerances.items():
        if not _is_number(share) or not 0 <= share <= 1:
            raise InputError(f"{path}: the tolerance of {name} is {share!r}. Write 2% as 0.02.")
    if not figures.keys() & tolerances.keys():
        raise InputError(f"{path} has none of {', '.join(TOLERANCES)}. {example}")
    return Expected(figures, tolerances, f"the figures in {path}")


def _is_number(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)


@dataclass(frozen=True)
class Grade:
    passed: bool
    lines: list[str]  # the evidence, which ends with the verdict


def grade(
    theirs: pd.DataFrame,
    prices: Prices,
    strategy: PairsStrategy,
    fill: str,
    cost_bps: float,
    expected: Expected | None = None,
) -> Grade:
    z = z_scores(prices.nifty, prices.banknifty, strategy)
    ours = trades_from(z, strategy)
    expected = expected or Expected(Holdings.of(ours, prices, fill).figures(cost_bps))
    figures = Holdings.of(theirs, prices, fill).figures(cost_bps)

    rows, failed = [["", "Yours", "Expected", "Off by", "Allowed", ""]], []
    for name in TITLES:
        if name not in expected.figures:
            continue
        got, wanted = figures[name], expected.figures[name]
        off, allowed = _off_by(got, wanted), expected.tolerances.get(name)
        result = "not graded"
        if allowed is not None:
            result = "pass" if round(off, 12) <= allowed else "FAIL"
        if result == "FAIL":
            failed.append(TITLES[name])
        rows.append(
            [
                TITLES[name],
                number(got, PLACES[name]),
                number(wanted, PLACES[name]),
                percent(off * 100, 2) if math.isfinite(off) else UNDEFINED,
                UNDEFINED if allowed is None else f"{allowed * 100:g}%",
                result,
            ]
        )
    if figures["exposure_breaches"]:
        failed.append("Exposure")

    difference = _first_difference(theirs, ours, z, prices, strategy)
    if not difference:
        difference = ["Your positions are ours on every bar."]
        if set(failed) - {"Exposure"}:
            difference.append(
                "So the expected figures come from other bars, other rules or another cost. "
                "To try a cost, give --cost-bps."
            )
    verdict = f"FAIL: {', '.join(failed)}." if failed else "PASS: within every tolerance."
    lines = [
        f"Graded against {expected.source}, with the {fill} fill and --cost-bps {cost_bps:g}.",
        *indented(table_lines(rows, right=(1, 2, 3, 4))),
        f"  Exposure: {exposure_words(figures)}.",
        "",
        *difference,
        "",
        verdict,
    ]
    return Grade(not failed, lines)


def _off_by(got: float | None, wanted: float | None) -> float:
    """The error as a share of `wanted`. A figure that is 0 or undefined must match exactly."""
    if got == wanted:
        return 0.0
    return abs(got / wanted - 1) if wanted and got is not None else math.inf


def _first_difference(
    theirs: pd.DataFrame, ours: pd.DataFrame, z: Floats, prices: Prices, strategy: PairsStrategy
) -> list[str]:
    their_held, our_held = (
        Holdings.of(each, prices, "signal-close").held for each in (theirs, ours)
    )
    apart = np.flatnonzero((their_held != our_held).any(axis=1))
    if not len(apart):
        return []
    first = int(apart[0])
    rows = [["Bar", "Time", "z", "Ours", "Yours", ""]]
    for bar in range(max(first - _BARS_AROUND, 0), min(first + _BARS_AROUND + 1, len(prices))):
        sides = _side(our_held[bar]), _side(their_held[bar])
        mark = "<-" if bar == first else ""
        rows.append([str(bar), prices.when(bar), _z(z[bar]), *sides, mark])
    lines = [
        f"Your positions part from ours at bar {first}, {prices.when(first)}, and differ on "
        f"{count(len(apart), 'bar')} in all.",
        *indented(table_lines(rows, right=(0, 2))),
        _our_reason(first - 1, ours, z, strategy),
    ]
    for mistake, trades in _mistakes(ours, z, strategy):
        if np.array_equal(Holdings.of(trades, prices, "signal-close").held, their_held):
            return [*lines, f"Your trades are exactly what ours would be with {mistake}."]
    return lines


def _our_reason(signal: int, ours: pd.DataFrame, z: Floats, strategy: PairsStrategy) -> str:
    """Say why the strategy did what it did on the bar after `signal`."""
    if signal < strategy.window:
        return f"No signal counts before bar {strategy.window}: the window is warming up."
    earlier = ours[ours["bar"] <= signal]
    holding = len(earlier) % 2 == 1
    if len(earlier) and not holding:
        exited = int(earlier["bar"].iloc[-1]) - 1
        if signal <= exited + strategy.cooldown:
            return (
                f"The exit signal at bar {exited} starts a cooldown, so no signal counts until "
                f"bar {exited + strategy.cooldown + 1}."
            )
    if np.isnan(z[signal]):
        return f"The window up to bar {signal} has no variance, so it gives no signal."
    rule = (
        f"an exit needs |z| < {strategy.exit_z:g}"
        if holding
        else f"z > {strategy.entry_z:g} sells the spread and z < −{strategy.entry_z:g} buys it"
    )
    return f"Our position there follows from z = {_z(z[signal])} at bar {signal}: {rule}."


def _mistakes(
    ours: pd.DataFrame, z: Floats, strategy: PairsStrategy
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The usual slips in writing this strategy, with the trades that each gives."""
    window, cooldown = strategy.window, strategy.cooldown
    # One more bar, so that a signal on the last one counts.
    all_signals = trades_from(np.append(z, np.nan), strategy)
    yield "same-bar execution", all_signals.assign(bar=all_signals["bar"] - 1)
    yield "execution one bar late, or bars counted from 1", ours.assign(bar=ours["bar"] + 1)
    yield "long and short swapped", ours.assign(**{leg: -ours[leg] for leg in LEGS})
    yield "no cooldown", trades_from(z, replace(strategy, cooldown=0))
    for bars in (max(cooldown - 1, 0), cooldown + 1):
        yield (
            f"a cooldown of {count(bars, 'bar')}",
            trades_from(z, replace(strategy, cooldown=bars)),
        )
    yield "ddof=0", trades_from(z * math.sqrt(window / (window - 1)), strategy)
    if window > 2:
        yield "a warm-up one bar short", trades_from(z, replace(strategy, window=window - 1))


def _side(held: Positions) -> str:
    nifty, banknifty = held.tolist()
    return SIDES[nifty] if nifty == -banknifty else f"NIFTY {nifty:+}, BANKNIFTY {banknifty:+}"


def _z(value: float) -> str:
    return UNDEFINED if np.isnan(value) else number(value, 4, signed=True)
