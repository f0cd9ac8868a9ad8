"""Against arithmetic done here from the raw files, with none of the product's readers."""

import functools
import statistics

import numpy as np
import pandas as pd
import pytest

from app.indicators_env import IndicatorsEnv, load_market
from app.indicators_env.scoring import random_agent
from tests.indicators_env.support import TERMS, dates_of, in_process, pick, vary

pytestmark = pytest.mark.slow

SPLITS = [
    line.split(",")
    for line in """
    ICICIBANK,2014-12-04,1/5 AXISBANK,2014-07-28,1/5 KOTAKBANK,2015-07-08,1/2 SBIN,2014-11-20,1/10
    TCS,2018-05-31,1/2 INFY,2014-12-02,1/2 INFY,2015-06-15,1/2 INFY,2018-09-04,1/2
    WIPRO,2017-06-13,1/2 WIPRO,2019-03-06,3/4 TECHM,2015-03-19,1/4 HCLTECH,2015-03-19,1/2
    HCLTECH,2019-12-05,1/2 SUNPHARMA,2013-07-29,1/2 ITC,2016-07-01,2/3 BRITANNIA,2018-11-29,1/2
    EICHERMOT,2020-08-24,1/10
    """.split()  # noqa: SIM905
]
few_or_many = pytest.mark.parametrize("share", [0.1, pytest.param(1, marks=pytest.mark.long)])
THRESHOLDS = {"short": 0.003, "medium": 0.015, "long": 0.025}


@pytest.fixture(scope="module")
def raw(stocks):
    return functools.cache(
        lambda symbol: pd.read_csv(stocks / f"{symbol}.csv", index_col=0).rename(columns=str.lower)
    )


@pytest.mark.parametrize("term", TERMS)
@few_or_many
def test_rewards_truths_prices_and_macro_match_the_raw_files(real_market, raw, term, share):
    nifty = raw("NIFTY50")["close"]
    for seed in range(int(50 * share)):
        symbols, dates = dates_of(real_market, term, seed)
        closes = pd.DataFrame(
            {s: raw(s).get("adj close", raw(s)["close"]) for s in symbols}
        ).dropna()
        assert set(np.diff(closes.sort_index().index.get_indexer(dates))) == {TERMS[term][1]}
        env = IndicatorsEnv(real_market, term)
        observation, capital = env.reset(seed)[0], 1.0
        while not env.done:
            action, (now, then) = vary(observation), dates[observation["step"] - 1 :][:2]
            seen, symbol = observation["stocks"][action["stock"]], action["stock"]
            assert seen["current_price"] == pytest.approx(raw(symbol)["close"][now], abs=0.006)
            since_start = 100 * (closes[symbol][now] / closes[symbol][dates[0]] - 1)
            assert seen["price_momentum_pct"] == pytest.approx(since_start, abs=0.006)
            if term == "long":
                change = 100 * (nifty[now] / nifty[:now].iloc[-21] - 1)
                assert observation["macro"] == {
                    "nifty_return_20d": pytest.approx(change, abs=0.006),
                    "nifty_trend": label(change, 2),
                    "market_regime": "trending" if abs(change) > 3 else "ranging",
                }
            returns = closes.loc[then] / closes.loc[now] - 1
            alpha = returns[symbol] - returns.mean()
            gain = alpha * action["conviction"] * (1 if action["direction"] == "Bullish" else -1)
            capital *= 1 + gain
            observation, reward, _, info = env.step(action)
            assert reward == pytest.approx(np.clip(50 * gain, -1.5, 1.5))
            assert (info["alpha_pct"], info["capital"]) == pytest.approx((100 * alpha, capital))
            assert info["ground_truth"] == label(returns[symbol], THRESHOLDS[term])


def label(change, threshold):
    return "Neutral" if abs(change) <= threshold else "Bullish" if change > 0 else "Bearish"


def test_indicators_match_their_textbook_formulas(real_market, raw):
    day = "2016-06-01"
    observations = (
        IndicatorsEnv(real_market, "short").reset(seed, start_date=day, end_date="2016-06-08")[0]
        for seed in range(100)
    )
    seen = next(o["stocks"]["CIPLA"] for o in observations if "CIPLA" in o["stocks"])
    high, low, close, volume = (raw("CIPLA")[c][:day] for c in ("high", "low", "close", "volume"))

    def wilder(series):
        return series.ewm(alpha=1 / 14, adjust=False).mean()

    change, typical = close.diff(), (high + low + close) / 3
    line = close.ewm(span=12, adjust=False).mean() - close.ewm(span=26, adjust=False).mean()
    atr = wilder(np.maximum(high, close.shift()) - np.minimum(low, close.shift()))
    up, down = high.diff(), -low.diff()
    plus, minus = (
        100 * wilder(a.where((a > b) & (a > 0), 0)) / atr for a, b in ((up, down), (down, up))
    )
    lowest, flow = low.rolling(14).min(), typical * volume
    k = 100 * (close - lowest) / (high.rolling(14).max() - lowest)
    expected = {
        "rsi_14": 100 * wilder(change.clip(lower=0)) / wilder(change.abs()),
        "sma_200": close.rolling(200).mean(),
        "ema_50": close.ewm(span=50, adjust=False).mean(),
        "macd_line": line,
        "signal_line": line.ewm(span=9, adjust=False).mean(),
        "upper": close.rolling(20).mean() + 2 * close.rolling(20).std(ddof=0),
        "lower": close.rolling(20).mean() - 2 * close.rolling(20).std(ddof=0),
        "plus_di": plus,
        "minus_di": minus,
        "adx": wilder(100 * (plus - minus).abs() / (plus + minus)),
        "k": k,
        "d": k.rolling(3).mean(),
        "atr_14": atr,
        "vwap": flow.rolling(20).sum() / volume.rolling(20).sum(),
        "volume_ratio": volume / volume.rolling(20).mean(),
        "mfi": 100 * flow.where(typical.diff() > 0, 0).rolling(14).sum() / flow.rolling(14).sum(),
        "cmf": ((2 * close - high - low) / (high - low) * volume).rolling(20).sum()
        / volume.rolling(20).sum(),
        "r1": 2 * typical - low,
        "s2": typical - (high - low),
    }
    for group in seen["indicators"].values():
        seen = {**seen, **group}
    assert {name: seen[name] for name in expected} == pytest.approx(
        {name: series.iloc[-1] for name, series in expected.items()}, abs=0.006
    )


def test_every_split_is_found_and_no_real_crash_is_taken_for_one(real_market):
    found = [note.split(":")[0] for note in real_market.notes if "a jump of" in note]
    assert sorted(found) == sorted(f"{symbol} {day}" for symbol, day, _ in SPLITS)


@pytest.mark.parametrize("term", TERMS)
@few_or_many
def test_no_episode_or_its_warm_up_touches_a_split(real_market, raw, term, share):
    for seed in range(int(1500 * share)):
        symbols, dates = dates_of(real_market, term, seed)
        for symbol, day, _ in SPLITS:
            if symbol in symbols:
                first, split, last = map(raw(symbol).index.get_loc, (dates[0], day, dates[-1]))
                assert split > last or split <= first - 199


def test_listed_splits_are_played_across_and_pay_nothing(stocks, raw, tmp_path):
    for path in stocks.iterdir():
        (tmp_path / path.name).symlink_to(path)
    lines = ["symbol,date,factor", *map(",".join, SPLITS)]
    (tmp_path / "corporate_actions.csv").write_text("\n".join(lines))
    market = load_market(tmp_path)
    assert not [note for note in market.notes if "jump" in note]
    for symbol, day, _ in SPLITS:
        days = raw(symbol).index
        row = days.get_loc(day)
        around = {"start_date": days[row - 1], "end_date": days[row + 4]}
        env = IndicatorsEnv(market, "short")
        next(s for s in range(500) if symbol in env.reset(s, **around)[0]["stocks"])
        after, _, _, info = env.step({"stock": symbol, "direction": "Bearish", "conviction": 1})
        assert abs(info["alpha_pct"]) < 5
        averages = after["stocks"][symbol]["indicators"]["moving_averages"]
        assert after["stocks"][symbol]["current_price"] == pytest.approx(
            averages["sma_20"], rel=0.1
        )


@pytest.mark.parametrize("term", TERMS)
@few_or_many
def test_chance_earns_nothing_and_knowing_the_future_earns_far_more(real_market, term, share):
    def earned(seed, agent):
        return sum(reward for _, reward in in_process(real_market, term, seed, agent)[1:])

    def all_knowing(seed):
        alphas = [
            [entry["alpha_pct"] for entry in peek[-1][0]["signal_history"]]
            for peek in (
                in_process(real_market, term, seed, functools.partial(pick, which=n, conviction=0))
                for n in range(3)
            )
        ]

        def act(observation):
            coming = [alpha[observation["step"] - 1] for alpha in alphas]
            best = int(np.argmax(np.abs(coming)))
            return pick(observation, best, "Bullish" if coming[best] > 0 else "Bearish", 1)

        return act

    seeds = range(int(3334 * share))  # at most 10,000 over the three tasks
    chance = [earned(seed, functools.partial(random_agent, seed=seed)) for seed in seeds]
    spread = statistics.stdev(chance)
    assert abs(statistics.fmean(chance)) < 3 * spread / len(seeds) ** 0.5
    knowing = [earned(seed, all_knowing(seed)) for seed in range(int(200 * share))]
    assert statistics.fmean(knowing) > 3 * spread
