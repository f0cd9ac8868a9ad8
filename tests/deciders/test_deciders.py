import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.deciders import RuleDecider
from tests.deciders.asked import asked
from tests.support.markets import hourly_of, metrics, run, view_at, walk
from tests.support.paths import ROOT, SAMPLE


def example(first_line, page="custom"):
    """The block of a page of the docs that starts so."""
    blocks = re.findall(
        r"```\w+\n(.*?)```", (ROOT / f"docs/reference/{page}.md").read_text("utf-8"), re.DOTALL
    )
    (block,) = (block for block in blocks if block.startswith(first_line))
    return block


@pytest.mark.parametrize(
    ("rsi", "macd", "side"),
    [
        (60, 1, "long"),
        (75, 1, None),
        (45, 1, None),
        (40, -1, "short"),
        (25, -1, None),
        (None, 1, None),
    ],
)
def test_rules_follow_momentum_until_it_is_stretched(rsi, macd, side):
    bars = walk(1)
    hourly = hourly_of(bars, "end").assign(RSI=rsi, MACD_Line=macd, Signal_Line=0)
    view = view_at("2024-01-01 10:15", banknifty_1m=bars, banknifty_hourly=hourly)
    plan = RuleDecider().decide(view).plan
    assert (plan.side, plan.fault(view.last_price)) == (side, None)


@pytest.mark.slow
def test_documented_decider_trades():
    Path("breakout.py").write_text(example("# breakout.py"))
    assert run("out", "--decider", "breakout:Breakout") == 0
    assert (metrics("out")["decider"], metrics("out")["invalid_ticks"]) == ("breakout:Breakout", 0)
    assert set(pd.read_parquet("out/trades.parquet")["source"]) == {
        "custom code breakout:Breakout; synthetic data"
    }


@pytest.mark.slow
def test_documented_notebook_cell_runs():
    shutil.copytree(SAMPLE, "data")
    exec(example("import pandas").replace("2024-01-31", "2024-01-03"))
    assert metrics("result/notebook")["trades"] > 0


def test_documented_prompt_reaches_the_model():
    Path("mine").mkdir()
    Path("mine/intrahour.txt").write_text(example("Trade only", "prompts"))
    ours = [
        prompt for prompt in asked("2023-12-27", prompts="mine").prompts if "Trade only" in prompt
    ]
    assert len(ours) == 6
    assert re.search(r"^Position: (flat|long|short)", ours[0], re.MULTILINE)
    assert "$" not in ours[0]
