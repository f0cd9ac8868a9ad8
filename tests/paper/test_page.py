"""What a paper run hands to its report."""

from pathlib import Path

import pandas as pd
import pytest

from app.deciders import RuleDecider
from app.models import TradePlan
from tests.paper.live import DAY, at, true_bars
from tests.paper.rehearsed import DAYS, rehearse, short_days, write_market

pytestmark = pytest.mark.slow


class Trailer:
    def decide(self, view):
        return TradePlan.at_market("long", view.last_price + 900, view.last_price - 300)


TRAILER = f"--decider={__name__}:Trailer"


def test_a_live_page_is_of_the_latest_bar_and_the_rules_take_each_tick_once(
    live, published, monkeypatch
):
    asked, decide = [], RuleDecider.decide
    monkeypatch.setattr(RuleDecider, "decide", lambda *a: asked.append(a[1].time) or decide(*a))
    live.run(f"--source kite {TRAILER} --no-excel", end=f"{DAY} 09:23", results="always")
    assert asked == [at("09:15"), at("09:20")]
    run, status = next(call for call in published if call[1].as_of == at("09:22"))
    assert run.open_position.stoploss == true_bars("09:19")[-1][4] - 300
    assert run.latest == (at("09:22"), true_bars("09:21")[-1][4])
    assert run.bars["datetime"].iloc[-1] == at("09:21")
    assert published[0][1].next_tick == at("09:20")
    assert not published[0][1].ended
    assert status.ended  # no tick is left before --end


def test_a_trade_that_closes_between_ticks_is_in_the_results_which_verify(live):
    live.changes["09:17"] = {"low": 30_000.0}
    live.run(f"--source kite {TRAILER}", end=f"{DAY} 09:18", results="at the end")
    assert pd.read_parquet("live/trades.parquet")["exit_time"].tolist() == [at("09:17")]
    assert live.verifies(TRAILER)


def test_an_ended_rehearsal_stands_at_its_last_tick_and_warns_only_of_its_own_days(published):
    bars = short_days().drop(index=range(25, 50))  # the second day is missing
    market = write_market(Path("market"), bars)
    assert rehearse(market, TRAILER, f"--start={DAYS[2]} 09:30") == 0
    [(run, status)] = published
    assert status.ended
    assert status.next_tick is None
    assert status.as_of == at(f"{DAYS[2]} 09:35")
    assert run.latest is None
    assert "missing day" not in " ".join(run.info.notes)
