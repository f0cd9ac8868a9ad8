import pandas as pd
import pytest

from app.cli import main
from tests.support.model_server import ModelServer
from tests.support.once import read_once
from tests.support.paths import SAMPLE
from tests.sweep.sweeps import MORNING, threaded_cluster


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """A data directory of five synthetic days, from Monday 2024-01-01."""
    directory = tmp_path_factory.mktemp("week")
    frames = {
        "banknifty_1m": pd.read_parquet(SAMPLE / "banknifty_1m.parquet"),
        "banknifty_hourly": pd.read_csv(SAMPLE / "banknifty_hourly.csv", parse_dates=["datetime"]),
    }
    for name, first in (("banknifty_1m", "2024-01-01"), ("banknifty_hourly", "2023-12-01")):
        rows = frames[name][frames[name]["datetime"].between(first, "2024-01-06")]
        rows.to_parquet(directory / f"{name}.parquet", index=False)
    return read_once(directory)


@pytest.fixture(scope="module")
def cluster():
    with threaded_cluster() as cluster:
        yield cluster


@pytest.fixture
def sweep(cluster, capsys):
    """Runs a sweep on the module's cluster, and gives what it printed."""

    def run(path, *flags, expect=0):
        code = main(["sweep", str(path), *flags, "--scheduler", cluster.scheduler_address])
        said = "".join(capsys.readouterr())
        assert code == expect, said
        return said

    return run


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def sweep_file(tmp_path, week, server):
    """Writes a sweep of the stand-in model. It lies outside the working directory."""

    def write(grid="seed = [1, 2]", run=MORNING, servers="", name="sweep"):
        path = tmp_path / "study" / f"{name}.toml"
        path.parent.mkdir(exist_ok=True)
        model = "" if "model =" in grid + run else 'model = "stand-in"'
        light = "" if "report =" in run else "excel = false\nreport = false"
        path.write_text(
            f"[run]\ndata_dir = '{week}'\n{model}\n{light}\n{run}\n[grid]\n{grid}\n"
            f"[servers.ours]\nbase_url = '{server.url}'\n{servers}\n"
        )
        return path

    return write
