"""A verdict on a part of a run, and on a run that is one of many."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.errors import InputError
from app.findings.metrics import among
from app.findings.standing import Standing
from app.verdict import VerdictSettings, publish
from tests.verdict.runs import billed, coin_run, figures_of, oracle_run

QUICK = {"excel": False, "report": False}


def test_the_parts_of_a_run_add_up_to_it():
    run = billed(coin_run(), 1000)
    whole = figures_of(run)
    early = publish(run, VerdictSettings(), end=date(2024, 1, 10), **QUICK).figures
    late = publish(run, VerdictSettings(), start=date(2024, 1, 11), **QUICK).figures
    for name in ("trades", "ticks", "net_inr"):
        assert getattr(early, name) + getattr(late, name) == pytest.approx(getattr(whole, name))
    assert early.direction.forecasts + late.direction.forecasts == whole.direction.forecasts
    assert late.model_bill.calls == late.ticks
    assert len(pd.read_parquet("out/trades.parquet")) == whole.trades


@pytest.mark.slow
def test_a_part_says_that_it_is_one_and_is_never_green():
    verdict = publish(
        oracle_run(blind=True), VerdictSettings(), start=date(2024, 1, 3), excel=False
    )
    assert verdict.sentence.startswith("From 2024-01-03 to the end, which is only a part of the")
    assert verdict.metrics["headline"]["answer"] == "Only in this part"
    assert verdict.metrics["headline"]["tone"] == "doubt"
    assert "Only a part of the run" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "days", [{"start": date(2025, 1, 1)}, {"start": date(2024, 1, 9), "end": date(2024, 1, 3)}]
)
def test_a_part_with_no_days_is_refused(days):
    with pytest.raises(InputError, match="Its days are 2024-01-01 to 2024-01-26"):
        publish(coin_run(), VerdictSettings(), **days)
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_sweeps_cell_claims_no_more_than_its_sweep_and_links_back():
    run = replace(oracle_run(), out_dir=Path("cell"))
    alone = figures_of(run)
    tests = {"p_profit": (alone.p_profit, 0.3)}
    Standing("fast=5", 50, "../index.html", "None is established.", tests).save(run.out_dir)
    verdict = publish(run, VerdictSettings(), excel=False)
    page = Path("cell/report.html").read_text(encoding="utf-8")
    assert verdict.metrics["headline"]["finding"] == "not_established"
    assert "30 times in 100" in verdict.sentence
    assert "allowing for 50 variants tried" in verdict.sentence
    assert verdict.figures.direction.p_value == pytest.approx(50 * alone.direction.p_value)
    again = among(verdict.figures, verdict.track_record, verdict.figures.standing)
    assert again == verdict.figures
    assert verdict.metrics["settings"]["tried"] == 1
    assert "<title>fast=5 · " in page
    assert '<a href="../index.html">← Back to the comparison</a> None is established.' in page
