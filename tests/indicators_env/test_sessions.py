import gc
import sys

import pytest

from tests.indicators_env.support import PASS

pytest.importorskip("openenv")
from app.indicators_env.sessions import Full, Sessions, UnknownSession
from app.indicators_env.wire import ResetRequest


def begin(sessions, name=None, seed=0):
    request = ResetRequest(seed=seed, term="short", session_id=name)
    return sessions.reset(request)["info"]["session_id"]


def end(sessions, name):
    while not sessions.step(name, PASS)["done"]:
        pass


def test_only_idle_sessions_expire(market):
    now = 0
    sessions = Sessions(market, 10, 60, lambda: now)
    busy, idle = begin(sessions), begin(sessions)
    now = 50
    sessions.step(busy, PASS)
    now = 100
    assert sessions.state(busy)["step_count"] == 1
    with pytest.raises(UnknownSession, match="60 idle seconds"):
        sessions.state(idle)


def test_a_full_server_drops_a_finished_session_and_never_one_in_play(market):
    sessions = Sessions(market, 2, 60)
    playing, other = begin(sessions), begin(sessions)
    with pytest.raises(Full):
        begin(sessions)
    assert begin(sessions, other) == other
    end(sessions, other)
    begin(sessions)
    assert sessions.state(playing)["step_count"] == 0
    with pytest.raises(UnknownSession):
        sessions.state(other)


@pytest.mark.slow
@pytest.mark.parametrize("episodes", [2_500, pytest.param(10_000, marks=pytest.mark.long)])
def test_memory_stays_flat_over_many_episodes(market, episodes):
    now, blocks = 0, []
    sessions = Sessions(market, 100, 200, lambda: now)
    for now in range(1, episodes + 1):
        name = begin(sessions, "regular" if now % 5 == 1 else None, seed=now)
        if now % 5:  # every fifth is abandoned
            end(sessions, name)
        if now in (1000, episodes):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 1000  # one object kept for each episode would add 1,500 or more
