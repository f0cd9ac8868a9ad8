import itertools
import threading

import pytest

from app.results import load_run
from tests.support.markets import assert_same_run, copy_of_run, log, metrics, run
from tests.support.model_server import ModelServer, Raw, coin_flips, prompt_of, schema_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("workers", "end"),  # one day more than there are workers
    [(2, "2023-12-29"), pytest.param(16, "2024-01-18", marks=pytest.mark.long)],
)
def test_several_workers_give_the_results_of_one(workers, end):
    everyone = threading.Barrier(workers)

    def all_at_once(request):
        if schema_of(request) == "SummaryMorning" and end not in prompt_of(request):
            everyone.wait(60)
        return coin_flips(request)

    copy_of_run("one", "--independent-days", model=True, end=end)
    with ModelServer(all_at_once) as server:
        assert run("many", *server.flags, "--independent-days", "--workers", workers, end=end) == 0
    assert server.most_in_flight == workers
    assert len(server.requests) == len(load_run("one").calls)
    assert_same_run("one", "many")


def test_workers_carry_on_a_day_that_was_left_with_a_position():
    end = "2024-01-04"
    run("whole", "--independent-days", end=end)
    stats = log("whole", "stats_log")
    run("out", "--independent-days", end=stats.loc[stats["event"] == "levels", "timestamp"].iloc[0])
    assert metrics("out")["open_position"]
    assert run("out", "--independent-days", "--workers", 4, end=end) == 0
    assert "day_end" in set(log("out", "stats_log")["exit_reason"])
    assert_same_run("whole", "out")


def test_one_days_failure_stops_the_run_and_wastes_no_reply():
    arrivals = itertools.count(1)  # two requests at once may see one length of `server.requests`

    def fails_once(request):
        return Raw({}, 401) if next(arrivals) == 12 else coin_flips(request)

    flags = ["--independent-days", "--workers", 3]
    with ModelServer(fails_once) as server:
        assert run("out", *server.flags, *flags) == 3
        assert run("out", *server.flags, *flags) == 0
        assert len(server.requests) == len(load_run("out").calls) + 1
    assert_same_run(copy_of_run("whole", "--independent-days", model=True), "out")


def test_asking_ahead_changes_the_order_of_requests_and_nothing_else():
    with ModelServer() as plain, ModelServer(delay=0.02) as ahead:
        run("plain", *plain.flags, end="2023-12-28")
        assert run("ahead", *ahead.flags, "--ask-ahead", end="2023-12-28") == 0
    assert plain.most_in_flight == 1
    assert ahead.requests != plain.requests
    assert sorted(map(prompt_of, ahead.requests)) == sorted(map(prompt_of, plain.requests))
    assert_same_run("plain", "ahead")
