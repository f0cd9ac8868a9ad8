"""Each key of the first release's metrics.json keeps its meaning."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from app.accounting import signals_of
from app.findings.priced_run import signals as priced_signals
from app.results import load_run
from app.verdict import VerdictSettings, earlier_settings, publish
from tests.support.paths import ROOT

STORED = ROOT / "tests/stored/1"


@pytest.fixture(autouse=True)
def released_slippage(monkeypatch):
    """The first release charged none for a stop entry or a moved target. That was corrected."""

    def signals(*logs, **options):
        return signals_of(*logs, **options).assign(stop_entry=False, moved_target=False)

    monkeypatch.setattr(priced_signals, "signals_of", signals)


def leaves(figures, path=()):
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def assert_same_figures(out_dir):
    released = json.loads((out_dir / "metrics.json").read_bytes())
    del released["format_version"], released["sentence"]
    settings = earlier_settings(out_dir)
    report = released["sharpe_interval"] is not None
    now = dict(leaves(publish(load_run(out_dir), settings, excel=False, report=report).metrics))
    for path, value in leaves(released):
        assert now[path] == pytest.approx(value), path


def test_one_day_of_a_model(tmp_path):
    assert_same_figures(Path(shutil.copytree(STORED / "run", tmp_path / "run")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "model",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("blind", "rules", "custom")),
    ],
)
def test_weeks_of_each_decider(name):
    subprocess.run(["tar", "-xf", STORED / "long_runs.tar.xz", name], check=True)
    assert_same_figures(Path(name))


def test_a_released_file_still_gives_its_settings(tmp_path):
    released = json.loads((STORED / "run/metrics.json").read_bytes())
    released["settings"].update(lots=3, slippage=5.0, model_cutoff="2023-12-31")
    (tmp_path / "metrics.json").write_text(json.dumps(released))
    assert earlier_settings(tmp_path) == VerdictSettings(3, slippage=5, model_cutoff="2023-12-31")
