import numpy as np
import pytest

from app.errors import InputError
from tests.indicators_env.support import TERMS, in_process, pick

pytest.importorskip("gymnasium")
from gymnasium.utils.env_checker import check_env

from app.indicators_env.gym import IndicatorsGym


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("term", TERMS)
def test_check_env_passes_with_no_warning(market, term):
    check_env(IndicatorsGym(market, term), skip_render_check=True)


def test_the_wrapper_plays_the_same_episode(market):
    dates = {"start_date": "2020-01-01", "end_date": "2020-12-31"}
    expected = in_process(market, "medium", 9, lambda o: pick(o, 2, "Bearish", 0.3), **dates)
    env = IndicatorsGym(market, **dates)
    vector, info = env.reset(seed=9)
    seen, ended = [(info["observation"], None)], False
    while not ended:
        assert vector in env.observation_space
        assert vector[20] == pytest.approx([*seen[-1][0]["stocks"].values()][1]["rsi_14"] / 100)
        vector, reward, ended, _, info = env.step(np.array([2, 1, 3]))
        seen.append((info["observation"], reward))
    assert seen == expected


@pytest.mark.parametrize("action", [[3, 0, 5], [-1, 0, 5], [0, 0, 11], [0, 0, 0.5], [0, 0], 1])
def test_an_action_outside_the_space_is_refused(market, action):
    env = IndicatorsGym(market)
    env.reset(seed=0)
    with pytest.raises(InputError, match="tenths"):
        env.step(action)
