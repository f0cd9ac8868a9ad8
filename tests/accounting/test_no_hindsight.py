"""No fill, size or refusal depends on a later bar."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from tests.accounting.books import DAYS, NEXT_WED, PRICES, WED, priced, signal, ticks_of

MINUTES = pd.DatetimeIndex(
    np.concatenate([pd.date_range(f"{day} 09:15", periods=375, freq="min") for day in DAYS[1:4]])
)
LIMITS = {"risk": 9000, "daily_loss": 1500, "margin": 0.01, "capital": 30_000}
MINUTE = pd.Timedelta(minutes=1)


def thin_chain(dice, kinds):
    """Contracts that begin at any time, trade now and then, and repeat stale prices."""
    frames = []
    for expiry in (WED, NEXT_WED):
        for kind, strike in kinds:
            listed = MINUTES[dice.integers(200) :]
            times = listed[(dice.random(len(listed)) < 0.4) & (listed < f"{expiry} 15:30")]
            open_, close = dice.integers(60, 140, (2, len(times))) + 48_000 * (kind == "FUT")
            prices = open_, np.maximum(open_, close), np.minimum(open_, close), close
            columns = {"datetime": times, **dict(zip(PRICES, prices, strict=True))}
            volume, lot = 600 * dice.integers(0, 4, len(times)), dice.choice([15, 30])
            names = {"expiry": expiry, "strike": strike, "type": kind}
            frames.append(pd.DataFrame({**columns, "volume": volume, "lot": lot, **names}))
    return pd.concat(frames)


def random_signals(dice):
    """Each exit is at the next entry, or at a day's close, as often as not."""
    times = np.sort(dice.choice(MINUTES.append(MINUTES[374::375] + MINUTE), 40, replace=False))
    return [
        signal(times[n], times[n + dice.integers(1, 3)], dice.choice(["long", "short"]), stop=150)
        for n in range(0, len(times) - 2, 2)
    ]


def known_by(statement, cut: datetime):
    fills = statement.fills[statement.fills["time"] < cut]
    declined = statement.declined[statement.declined["entry_time"] + 6 * MINUTE < cut]
    return fills.to_csv(index=False), declined["reason"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 10))]
)
@pytest.mark.look_ahead
def test_changing_or_removing_later_bars_changes_nothing_before_them(seed):
    dice = np.random.default_rng(seed)
    trade = ("option", "future")[seed % 2]
    kinds = [("FUT", 0)] if trade == "future" else [("CE", 48_000), ("PE", 48_000)]
    chain, signals = thin_chain(dice, kinds), random_signals(dice)
    settings = {"trade": trade, "ticks": ticks_of(days=DAYS[1:4]), **LIMITS}
    whole = priced(signals, chain, **settings)
    assert len(whole.fills) > 6

    moments = [*whole.fills["time"], *(one["entry_time"] for one in signals)]
    for moment in dice.choice([time for time in moments if time > MINUTES[210]], 4):
        cut = moment + dice.integers(1, 3) * MINUTE
        past, other = chain[chain["datetime"] < cut], thin_chain(dice, kinds)
        for future in (other[other["datetime"] >= cut], other[:0]):
            changed = priced(signals, past, future, **settings)
            assert known_by(changed, cut) == known_by(whole, cut)
