"""`run_paper`, with what only a Python caller can give it."""

from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.config import AppConfig, Paths
from app.dataio import load_data
from app.paper.session import run_paper
from app.paper.settings import PaperSettings
from tests.paper.live import DAY, entries
from tests.paper.rehearsed import orders, short_days, write_market
from tests.support.markets import QUICK
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow


def test_a_decider_that_states_its_own_settings_needs_no_flags(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    market, decider = (
        write_market(Path("market"), short_days(1)[:12], contracts=True),
        "reentry:Reentry",
    )
    assert main(["paper", "--rehearse", "--data-dir=market", "--decider", decider, *QUICK]) == 0
    config = AppConfig(Paths(market, Path("python")), decider=decider, excel=False, report=False)
    assert run_paper(config, PaperSettings(rehearse=True), print)
    assert orders("python") == orders("live")
    assert [(one["side"], one["type"], one["due"][11:]) for one in orders()[:2]] == [
        ("sell", "CE", "09:21:00"),
        ("sell", "PE", "09:21:00"),
    ]
    assert len(entries("answer")) >= 12
    assert main(["paper", "verify", "python", "--decider", decider]) == 0


def test_a_live_run_takes_series_and_news_from_outside_the_data_directory(live):
    (vix := Path("vix.csv")).write_text("datetime_ist,value\n2024-03-06 09:30,14\n")
    live.on("09:15", lambda: vix.write_text(f"{vix.read_text()}{DAY} 09:15,15\n"))
    earlier = pd.to_datetime(["2024-03-06 09:30"])
    paths = Paths(
        Path("market"),
        Path("live"),
        files={"news": pd.DataFrame({"datetime_ist": earlier, "Article_summary": "Banks rise"})},
        series={"VIX": vix, "flows": pd.DataFrame({"datetime_ist": earlier, "value": 3})},
    )
    config = AppConfig(paths, decider="rules", end=f"{DAY} 09:15", excel=False, report=False)
    run_paper(config, PaperSettings(source="kite"), print)
    data = load_data("live/journal")
    values = {name: table.frame["value"].tolist() for name, table in data.series.items()}
    assert values == {"vix": [14, 15], "flows": [3]}
    assert data.df_news["Article_summary"].tolist() == ["Banks rise"]
