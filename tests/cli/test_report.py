"""`run`, `report` and `compare` as a user types them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from app.verdict import VerdictSettings, earlier_settings, publish
from tests.support.markets import copy_of_run, files_in
from tests.support.model_server import ModelServer
from tests.support.paths import SAMPLE

pytestmark = pytest.mark.slow

DAYS = ["--data-dir", SAMPLE, "--start", "2024-01-01", "--end", "2024-01-03"]


def command(*words):
    return main([str(word) for word in words])


def metrics(out="out"):
    return json.loads(Path(out, "metrics.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A model's run, whose server is gone by the time a test sees it."""
    out = tmp_path_factory.mktemp("finished")
    with ModelServer() as server:
        assert command("run", *DAYS, "--out-dir", out, "--lots", 2, *server.flags) == 0
    return out


@pytest.fixture
def out(finished):
    return Path(shutil.copytree(finished, "out"))


def test_report_prices_the_same_trades_anew_with_no_model(out, capsys):
    before, page = pd.read_parquet(out / "trades.parquet"), (out / "report.html").read_bytes()
    assert command("report", out, "--slippage", 12, "--price-in", 2, "--price-out", 10) == 0
    after = pd.read_parquet(out / "trades.parquet")
    slipped = 2 * 30 * (12 - 2)  # two orders of two lots
    assert len(after) > 0
    assert after["net_inr"].tolist() == pytest.approx((before["net_inr"] - slipped).tolist())
    assert after["pnl_pct"].equals(before["pnl_pct"])
    assert (
        pd.read_excel(out / "trades.xlsx", engine="openpyxl")["net_inr"].tolist()
        == after["net_inr"].tolist()
    )
    assert metrics()["model_bill"]["cost"] == pytest.approx(
        len(load_run(out).calls) * (0.002 + 0.001)
    )
    assert capsys.readouterr().out.splitlines()[-2] == metrics()["sentence"]
    assert (out / "report.html").read_bytes() != page


def test_report_with_no_flags_writes_the_same_bytes(out, finished):
    assert command("report", out) == 0
    for name in ("metrics.json", "report.html"):
        assert (out / name).read_bytes() == (finished / name).read_bytes()


def test_report_keeps_earlier_settings_until_told_to_forget(out):
    Path("free.toml").write_text("format_version = 1\nbrokerage_inr = 0")
    command("report", out, "--model-cutoff", "2024-01-02", "--rates", "free.toml")
    command("report", out, "--slippage", 0)
    kept = metrics()
    assert (kept["settings"]["lots"], kept["cutoff"]["date"]) == (2, "2024-01-02")
    assert kept["cost_items_inr"]["brokerage"] == kept["cost_items_inr"]["slippage"] == 0
    command("report", out, "--defaults")
    assert (metrics()["settings"]["lots"], metrics()["cutoff"]) == (1, None)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["report", "nowhere"], "holds no run"),
        (["report", "out", "--lots", "0"], "--lots should be"),
        (["report", "out", "--model-cutoff", "01/02/2024"], "not a date such as"),
        (["report", "out", "--rates", "lost.toml"], "lost.toml"),
        (["run", *DAYS, "--out-dir", "new", "--rates", "lost.toml"], "lost.toml"),
        (["compare", "out", "./out/"], "two different runs"),
        (["compare", "out", "nowhere"], "holds no run"),
    ],
)
def test_a_bad_command_is_refused_and_changes_nothing(out, capsys, words, complaint):
    files = {path: path.read_bytes() for path in out.iterdir() if path.is_file()}
    assert command(*words) == 2
    assert complaint in capsys.readouterr().err
    assert files == {path: path.read_bytes() for path in files}
    assert list(Path().iterdir()) == [out]


def test_compare_prices_every_run_alike(out, capsys):
    command("run", *DAYS, "--out-dir", "rules", "--no-report", "--no-excel", "--slippage", 9)
    command("report", out, "--defaults")
    capsys.readouterr()
    assert command("compare", out, "rules") == 0
    text = capsys.readouterr().out
    assert f"₹{abs(metrics()['net_inr']):,.0f}" in text
    assert "Synthetic data: not a real market. (every run)" in text
    assert "no model decided. (rules)" in text


def test_report_judges_a_part_only_when_it_is_asked_to(out):
    whole = metrics()
    assert command("report", out, "--start", "2024-01-02") == 0
    assert metrics()["first_day"] == "2024-01-02"
    assert publish(load_run(out), earlier_settings(out), None, excel=False).metrics == whole


def test_without_the_report_no_stale_page_stays(out):
    publish(load_run(out), VerdictSettings(), excel=False, report=False)
    assert not (out / "report.html").exists()
    assert 0 < metrics()["p_value"] <= 1
    assert metrics()["sharpe_interval"] is None


def test_extending_a_run_keeps_its_verdict_settings():
    quick = ["--data-dir", SAMPLE, "--out-dir", "out", "--no-excel", "--no-report"]
    command("run", *quick, "--end", "2023-12-28", "--lots", 3, "--tried", 4)
    days = metrics()["days"]
    command("run", *quick, "--end", "2024-01-02", "--slippage", 1)
    assert metrics()["days"] > days
    assert earlier_settings(Path("out")) == VerdictSettings(lots=3, tried=4, slippage=1)


def test_a_loaded_runs_trades_have_the_money_columns(out):
    pd.testing.assert_frame_equal(load_run(out).trades, pd.read_parquet(out / "trades.parquet"))


def test_start_and_end_choose_the_trades_that_are_judged():
    copy_of_run("out")
    days = pd.read_parquet("out/trades.parquet")["entry_time"].dt.strftime("%F")
    chosen = (days == "2023-12-28").sum()
    assert 0 < chosen < len(days)
    assert main(["report", "out", "--start", "2023-12-28", "--end", "2023-12-28"]) == 0
    assert metrics("out")["trades"] == chosen


@pytest.mark.parametrize(
    "flag", ["--price-in", "--price-out", "--price-cached", "--rupees-per-unit"]
)
def test_a_models_prices_are_refused_for_a_run_that_asked_none(capsys, flag):
    before = files_in(copy_of_run("out"))
    assert command("report", "out", flag, 2) == 2
    assert flag in capsys.readouterr().err
    assert files_in("out") == before
