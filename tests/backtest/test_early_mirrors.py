from pathlib import Path

import pandas as pd
import pytest

from app.backtest import Watcher, run_backtest
from app.config import AppConfig, Paths
from tests.support.paths import SAMPLE


@pytest.mark.slow
def test_the_mirrors_exist_from_the_first_finished_day():
    rows = {}

    class Looks(Watcher):
        def progress(self, done, total, at):
            if (mirror := Path("out/trade_log.xlsx")).exists():
                rows[done] = len(pd.read_excel(mirror, engine="openpyxl"))

    config = AppConfig(Paths(SAMPLE, Path("out")), decider="rules", end="2023-12-28", report=False)
    run_backtest(config, Looks())
    assert rows == dict.fromkeys(range(9, 17), 8)
