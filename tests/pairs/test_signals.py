import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from app.errors import InputError
from app.pairs import generate_trades
from app.pairs.strategy import PairsStrategy, trades_from, z_scores
from tests.pairs.markets import frames, trades, walks
from tests.pairs.pseudocode import literal_trades

SEEDS = st.integers(0, 2**32)
PARAMETERS = st.just({}) | st.fixed_dictionaries(
    {
        "hedge_ratio": st.floats(0.1, 1),
        "window": st.integers(5, 80),
        "entry_z": st.floats(1, 2.5),
        "exit_z": st.floats(0.1, 1),
        "cooldown": st.integers(0, 40),
    }
)


def spiked(bars, spikes):
    """A spread that swings by 1, which is |z| near 1, but for the given bars."""
    nifty = 22_000 + np.resize([1.0, -1.0], bars)
    for bar, size in spikes.items():
        nifty[bar] = 22_000 + size
    return frames(nifty, np.full(bars, 48_000.0))


def rows(frame):
    return list(frame.itertuples(index=False, name=None))


@pytest.mark.slow
@settings(max_examples=40)
@given(SEEDS, st.integers(0, 900), st.integers(0, 3), PARAMETERS)
def test_trades_are_those_of_the_literal_pseudocode(seed, bars, holes, parameters):
    closes, random = walks(bars, seed), np.random.default_rng(seed)
    for hole in range(min(holes, bars)):
        closes[hole % 2][random.integers(bars)] = np.nan
    pair = frames(*closes)
    assert_frame_equal(generate_trades(*pair, **parameters), literal_trades(*pair, **parameters))


def test_a_long_series_matches_the_pseudocode():
    pair = frames(*walks(50_000))
    ours = generate_trades(*pair)
    assert len(ours) > 1000
    assert_frame_equal(ours, literal_trades(*pair))


@pytest.mark.slow
@settings(max_examples=30)
@given(SEEDS, st.integers(1, 699), st.sampled_from([1.01, 1e9, np.nan]), PARAMETERS)
@pytest.mark.look_ahead
def test_later_bars_never_change_earlier_trades(seed, cut, factor, parameters):
    closes = walks(700, seed)
    changed = [leg.copy() for leg in closes]
    changed[seed % 2][cut:] *= factor
    whole = generate_trades(*frames(*closes), **parameters)
    other = generate_trades(*frames(*changed), **parameters)
    shorter = generate_trades(*frames(*(leg[:cut] for leg in closes)), **parameters)
    # The position at bar `cut` is already settled by the bar before it.
    assert rows(other[other["bar"] <= cut]) == rows(whole[whole["bar"] <= cut])
    assert rows(shorter) == rows(whole[whole["bar"] < cut])


def test_high_spread_is_sold_and_low_spread_bought_on_the_next_bar():
    pair = spiked(200, {70: 5, 75: 0, 150: -5, 160: 0})
    assert_frame_equal(
        generate_trades(*pair), trades((71, -1, 1), (76, 0, 0), (151, 1, -1), (161, 0, 0))
    )


def test_warm_up_ignores_bar_59_though_its_window_is_full():
    assert rows(generate_trades(*spiked(100, {59: 5}))) == []
    assert rows(generate_trades(*spiked(100, {60: 5}))) == [(61, -1, 1)]


@pytest.mark.parametrize(("spike", "later"), [(105, []), (106, [(107, -1, 1)])])
def test_cooldown_skips_exactly_30_bars_after_the_exit_signal(spike, later):
    pair = spiked(200, {70: 5, 75: 0, spike: 5})
    assert rows(generate_trades(*pair)) == [(71, -1, 1), (76, 0, 0), *later]


def test_signal_on_the_last_bar_emits_nothing():
    assert rows(generate_trades(*spiked(71, {70: 5}))) == []
    assert rows(generate_trades(*spiked(72, {70: 5}))) == [(71, -1, 1)]
    assert rows(generate_trades(*spiked(76, {70: 5, 75: 0}))) == [(71, -1, 1)]


def test_jump_to_the_other_extreme_does_not_reverse_the_position():
    assert rows(generate_trades(*spiked(100, {70: 5, 71: -5}))) == [(71, -1, 1)]


def test_z_exactly_on_a_threshold_is_no_signal():
    z = np.array([0, 0, 2, -2, 2.1, 0.5, -0.5, 0.4, 0])
    assert rows(trades_from(z, PairsStrategy(window=2))) == [(5, -1, 1), (8, 0, 0)]


def test_flat_window_gives_no_signal_after_a_long_lively_series():
    nifty, banknifty = walks(5000)
    nifty[4000:], banknifty[4000:] = nifty[3999], banknifty[3999]
    z = z_scores(nifty, banknifty, PairsStrategy())
    assert np.isfinite(z[59:4058]).all()
    assert np.isnan(z[4058:]).all()


def test_flat_window_does_not_close_a_position():
    pair = frames(np.repeat([22_000.05, 22_010.15], [70, 200]), np.full(270, 48_000.35))
    assert rows(generate_trades(*pair, exit_z=0.1)) == [(71, -1, 1)]


def test_spread_that_is_flat_but_for_rounding_gives_no_signal():
    steps = np.random.default_rng(0).integers(-9, 10, 2000).cumsum()
    nifty, banknifty = (22_000 + 0.35 * steps).round(2), 48_000.0 + steps
    assert np.ptp(nifty - 0.35 * banknifty) > 0
    assert np.isnan(z_scores(nifty, banknifty, PairsStrategy())).all()


def test_one_paisa_in_a_flat_window_is_a_signal():
    banknifty = np.full(100, 48_000.0)
    banknifty[80] += 0.01
    assert rows(generate_trades(*frames(np.full(100, 22_000.0), banknifty)))[0] == (81, 1, -1)


@pytest.mark.parametrize("missing", [np.nan, np.inf])
@pytest.mark.parametrize("leg", [0, 1])
def test_missing_price_silences_exactly_the_windows_that_hold_it(leg, missing):
    closes = walks(300)
    closes[leg][130] = missing
    silent = np.flatnonzero(np.isnan(z_scores(*closes, PairsStrategy())))
    assert silent.tolist() == [*range(59), *range(130, 190)]


def test_missing_price_keeps_the_position_and_lets_the_cooldown_run():
    held = spiked(200, {70: 5, 72: np.nan, 80: 0, 140: 0})
    assert rows(generate_trades(*held)) == [(71, -1, 1), (141, 0, 0)]
    cooling = spiked(200, {70: 5, 75: 0, 76: np.nan, 136: 5})
    assert rows(generate_trades(*cooling))[-1] == (137, -1, 1)


@pytest.mark.parametrize("window", [2, 60, 17_000])
def test_z_does_not_drift_after_a_wild_price(window):
    nifty, banknifty = walks(40_000)
    nifty[100] = 1e12
    spread, z = nifty - 0.35 * banknifty, z_scores(nifty, banknifty, PairsStrategy(window=window))
    for bar in (17_100, 32_879, 32_880, 33_999, 34_000, 39_999):
        values = spread[bar + 1 - window : bar + 1].tolist()
        exact = (values[-1] - statistics.fmean(values)) / statistics.stdev(values)
        assert z[bar] == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    "dress",
    [
        lambda frame: frame.set_index("Date"),
        lambda frame: frame.set_axis(frame.index + 500),
        lambda frame: frame.rename(columns={"Date": "datetime", "Close": "close"}),
        lambda frame: frame.astype({"Date": str, "Close": "Float64"}),
        lambda frame: frame.assign(Date=frame["Date"].dt.strftime("%d-%m-%Y %H:%M")),
        lambda frame: frame.assign(Date=frame["Date"].dt.tz_localize("Asia/Kolkata")),
        lambda frame: frame[["Close"]],
    ],
)
def test_bars_count_rows_however_the_frames_are_labelled(dress):
    pair = frames(*walks(500))
    dressed = [dress(frame) for frame in pair]
    assert_frame_equal(generate_trades(*dressed), literal_trades(*pair))
    assert_frame_equal(dressed[0], dress(frames(*walks(500))[0]))


def test_the_same_dates_in_another_unit_are_aligned():
    nifty, banknifty = frames(*walks(500))
    finer = banknifty.astype({"Date": "datetime64[ns]"})
    assert_frame_equal(generate_trades(nifty, finer), literal_trades(nifty, banknifty))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b: (a, b[1:]), "100 rows and banknifty_df has 99"),
        (lambda a, b: (a.drop(7), b.drop(9)), "not aligned: bar 7 is .*09:23.* in nifty_df"),
        (lambda a, b: (a[1:].set_index("Date"), b[:-1].set_index("Date")), "not aligned: bar 0"),
        (
            lambda a, b: (a, b.assign(Date=b["Date"].dt.tz_localize("UTC"))),
            "not aligned: bar 0",
        ),
        (lambda a, b: (a[::-1], b[::-1]), "oldest first"),
        (lambda a, b: (a[::-1].astype(str), b[::-1].astype(str)), "oldest first"),
        (lambda a, b: (a, b.drop(columns="Close")), "banknifty_df has no Close"),
        (lambda a, b: (a.assign(Close="22,000"), b), "nifty_df: Close must hold numbers"),
        (lambda a, b: (a.assign(Close=0.0), b), "Close is 0 at bar 0"),
    ],
)
def test_unusable_frames_are_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        generate_trades(*spoil(*frames(*walks(100))))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("window", 1),
        ("window", 60.5),
        ("cooldown", -1),
        ("entry_z", np.nan),
        ("exit_z", 2.5),
        ("hedge_ratio", "a third"),
    ],
)
def test_senseless_parameters_are_refused(name, value):
    with pytest.raises(InputError, match=name.replace("_", "-")):
        generate_trades(*frames(*walks(100)), **{name: value})


def test_empty_frames_give_no_trades():
    empty = pd.DataFrame(columns=["Date", "Close"])
    assert_frame_equal(generate_trades(empty, empty), trades())
