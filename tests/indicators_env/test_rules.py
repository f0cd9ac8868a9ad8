import copy
import json
import pickle
import re

import numpy as np
import pytest

from app.errors import InputError
from app.indicators_env import IndicatorsEnv
from tests.indicators_env.support import (
    DAYS,
    PASS,
    TERMS,
    dates_of,
    in_process,
    leaves,
    market_of,
    pick,
    scaled,
    walk,
)

GROUPS = (
    "moving_averages macd bollinger_bands adx stochastic volatility enhanced_volume pivot_points"
)


@pytest.mark.parametrize("term", TERMS)
def test_observations_have_every_field_and_no_date(market, term):
    steps, _ = TERMS[term]
    seen = in_process(market, term, 3, lambda o: pick(o, conviction=0.1))
    assert [o["step"] for o, _ in seen] == [*range(1, steps + 1), steps]
    for played, (observation, _) in enumerate(seen):
        assert (observation["max_steps"], observation["term"]) == (steps, term.upper())
        assert list(observation["stocks"]) == observation["available_stocks"]
        assert len(observation["stocks"]) == 3
        for symbol, stock in observation["stocks"].items():
            assert observation["sector"].upper() in symbol
            assert list(stock["indicators"]) == GROUPS.split()
            assert None not in leaves(stock).values()
        assert len(observation["signal_history"]) == played
        assert (observation["macro"] is not None) == (term == "long")
        assert not re.search(r"\d{4}-\d\d-\d\d", json.dumps(observation, allow_nan=False))


def test_history_holds_the_outcome_and_the_rsi_that_was_seen_at_the_pick(market):
    env = IndicatorsEnv(market)
    before, _ = env.reset(1)
    after, reward, _, info = env.step(pick(before, 1, "Bearish"))
    assert after["signal_history"] == [
        {
            "step": 1,
            "picked_stock": before["available_stocks"][1],
            "direction": "Bearish",
            "ground_truth": info["ground_truth"],
            "correct": info["ground_truth"] == "Bearish",
            "alpha_pct": info["alpha_pct"],
            "reward": reward,
            "rsi_snapshot": {symbol: s["rsi_14"] for symbol, s in before["stocks"].items()},
        }
    ]


@pytest.mark.parametrize("change", [{"stock": "NONE"}, {"direction": "NONE"}, PASS])
def test_none_as_stock_or_direction_is_a_pass(market, change):
    env = IndicatorsEnv(market)
    _, reward, _, info = env.step({**pick(env.reset(1)[0]), **change})
    assert (reward, info["capital"], info["predicted"], info["correct"]) == (0, 1, "NONE", None)


@pytest.mark.parametrize(
    ("field", "value"),
    [("stock", "TCS"), ("stock", None), ("stock", []), ("direction", "Neutral"), ("direction", [])]
    + [("conviction", bad) for bad in (1.01, -0.01, float("nan"), "0.5", True, None, 10**400)],
)
def test_bad_action_is_refused_and_changes_nothing(market, field, value):
    env = IndicatorsEnv(market)
    observation, _ = env.reset(1)
    before = env.state()
    with pytest.raises(InputError, match=field):
        env.step({**pick(observation), field: value})
    assert env.state() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "whole number"),
        ({"seed": 1.5}, "whole number"),
        ({"task": "weekly"}, "no task 'weekly'"),
        ({"task": "long", "start_date": "2023-06-01"}, "No long episode fits"),
        ({"start_date": "2021-01-01", "end_date": "2020-01-01"}, "data runs from 2018-01-01"),
        ({"end_date": "1/2/2020"}, "like 2019-12-31"),
    ],
)
def test_bad_reset_leaves_the_episode_as_it_was(market, options, message):
    env = IndicatorsEnv(market)
    env.reset(np.int64(1))
    before = env.state()
    with pytest.raises(InputError, match=message):
        env.reset(**options)
    assert env.state() == before


def test_calls_out_of_turn_are_refused(market):
    env = IndicatorsEnv(market, "short")
    with pytest.raises(InputError, match="Reset first"):
        env.step(PASS)
    env.reset(0)
    assert env.state()["dates"] is None
    with pytest.raises(InputError, match="not over"):
        env.grade()
    assert [env.step(PASS).done for _ in range(5)] == [False] * 4 + [True]
    with pytest.raises(InputError, match="is over"):
        env.step(PASS)


def test_an_unseeded_episode_tells_the_seed_that_repeats_it(market):
    observation, info = IndicatorsEnv(market).reset()
    assert IndicatorsEnv(market).reset(info["seed"])[0] == observation


def test_a_seed_means_the_same_episode_in_every_release(market):
    assert dates_of(market, "short", 7) == (
        ["SYNTHETIC-AUTO-A", "SYNTHETIC-AUTO-B", "SYNTHETIC-AUTO-D"],
        ["2022-04-12", "2022-04-13", "2022-04-14", "2022-04-15", "2022-04-18", "2022-04-19"],
    )


@pytest.mark.slow
def test_seeds_spread_over_sectors_stocks_and_years(market):
    episodes = [dates_of(market, "short", seed) for seed in range(2000)]
    _, by_stock = np.unique([stocks for stocks, _ in episodes], return_counts=True)
    _, by_year = np.unique([dates[0][:4] for _, dates in episodes], return_counts=True)
    assert by_stock == pytest.approx([300] * 20, rel=0.25)
    assert by_year[1:] == pytest.approx([by_year[1:].mean()] * 5, rel=0.2)  # 2018 is warm-up


@pytest.mark.parametrize("term", TERMS)
def test_dates_confine_the_last_payout_too(market, term):
    for seed in range(50):
        _, dates = dates_of(market, term, seed, start_date="2020-03-02", end_date="2021-05-14")
        assert dates[0] >= "2020-03-02" and dates[-1] <= "2021-05-14"


def test_dates_are_inclusive(market):
    _, dates = dates_of(market, "short", 0, start_date="2020-03-02", end_date="2020-03-09")
    assert (dates[0], dates[-1]) == ("2020-03-02", "2020-03-09")


def test_an_agent_that_edits_its_observation_harms_no_other_episode(market):
    before = copy.deepcopy(in_process(market, "short", 0))
    for observation, _ in in_process(market, "short", 0):
        for stock in observation["stocks"].values():
            stock["indicators"]["macd"].clear()
    assert in_process(market, "short", 0) == before


def test_a_market_can_be_sent_to_a_worker_process(market):
    assert in_process(pickle.loads(pickle.dumps(market)), "long", 4) == in_process(
        market, "long", 4
    )


@pytest.fixture
def rising_infy(tmp_path):
    """INFY gains 9% in each 20 days and the others stand still, so its alpha is 6%."""
    still = walk(0, noise=1e-7)
    rising = still.mul(1.09 ** (np.arange(len(DAYS)) / 20), axis=0)
    return market_of(tmp_path, INFY=rising, TCS=still, WIPRO=still)


def play(market, term, directions):
    env = IndicatorsEnv(market, term)
    observation, _ = env.reset(0)
    return [env.step(pick(observation, 0, direction, 1)) for direction in directions]


def test_long_task_ends_when_capital_is_over_a_tenth_below_its_peak(rising_infy):
    steps = play(rising_infy, "long", ["Bullish"] * 3 + ["Bearish"] * 2)
    assert [step.done for step in steps] == [False] * 4 + [True]
    assert [step.reward for step in steps] == [1.5] * 3 + [-1.5] * 2  # clipped from 3
    last = steps[-1].info
    assert last["drawdown_stop"]
    assert last["capital"] == pytest.approx(1.06**3 * 0.94**2, rel=1e-4)  # still above 1
    assert last["drawdown"] == pytest.approx(1 - 0.94**2, rel=1e-4)


def test_other_tasks_have_no_drawdown_stop(rising_infy):
    steps = play(rising_infy, "medium", ["Bearish"] * 10)
    assert steps[-2].info["drawdown"] > 0.1
    assert [step.done for step in steps] == [False] * 9 + [True]


@pytest.mark.slow
@pytest.mark.look_ahead
def test_changing_later_rows_changes_no_observation(tmp_path):
    market = market_of(tmp_path / "before")
    for term in TERMS:
        _, dates = dates_of(market, term, 5)
        cut = DAYS.get_loc(dates[2]) + 1
        changed = {}
        for seed, symbol in enumerate(("INFY", "TCS", "WIPRO", "NIFTY50"), 1):
            bars, other = walk(seed), walk(seed + 10)
            joined = bars["close"].iloc[cut - 1] / other["close"].iloc[cut - 1]
            bars.iloc[cut:] = scaled(other, slice(None), joined).iloc[cut:]
            changed[symbol] = bars
        before, after = (
            in_process(m, term, 5, lambda o: pick(o, conviction=0.1))
            for m in (market, market_of(tmp_path / term, **changed))
        )
        assert after[:3] == before[:3]
        assert after[3] != before[3]


@pytest.mark.slow
@pytest.mark.look_ahead
def test_removing_later_rows_changes_no_episode_that_ended_before_them(tmp_path):
    whole = market_of(tmp_path / "whole", TECHM=walk(5))
    symbols = ("INFY", "TCS", "WIPRO", "NIFTY50", "TECHM")
    cut = market_of(tmp_path / "cut", **{s: walk(n)[:450] for n, s in enumerate(symbols, 1)})
    early = [s for s in range(60) if dates_of(whole, "medium", s)[1][-1] < str(DAYS[450].date())]
    assert len(early) > 15
    for seed in early:
        assert in_process(cut, "medium", seed) == in_process(whole, "medium", seed)
