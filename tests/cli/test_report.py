import pandas as pd
import pytest

from app.cli import main
from tests.support.markets import copy_of_run, metrics


@pytest.mark.slow
def test_start_and_end_choose_the_trades_that_are_judged():
    copy_of_run("out")
    days = pd.read_parquet("out/trades.parquet")["entry_time"].dt.strftime("%F")
    chosen = (days == "2023-12-28").sum()
    assert 0 < chosen < len(days)
    assert main(["report", "out", "--start", "2023-12-28", "--end", "2023-12-28"]) == 0
    assert metrics("out")["trades"] == chosen
