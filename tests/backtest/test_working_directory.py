import os
from pathlib import Path

from app.models import TradePlan
from tests.support.markets import log, run


class Wanderer:
    def decide(self, view):
        Path("elsewhere").mkdir(exist_ok=True)
        os.chdir("elsewhere")
        return TradePlan.no_trade("Gone.")


def test_a_decider_that_changes_directory_does_not_move_the_results(tmp_path):
    assert run("out", "--decider", f"{__name__}:Wanderer", end="2023-12-27") == 0
    assert len(log(tmp_path / "out", "trade_log")) == 8
    assert (tmp_path / "out/metrics.json").exists()
