"""A cluster inside the test's own process, and the files that a sweep leaves."""

import contextlib
import json

import dask.config
import pandas as pd
from distributed import LocalCluster

MORNING = "end = '2024-01-01 11:15'"  # three ticks

# Dask's monitors would take more of the processor than the cells do.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "1h",
}


@contextlib.contextmanager
def threaded_cluster():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    plain = {"scheduler_kwargs": {"dashboard": False}, "memory_limit": 0}
    threads = {"processes": False, "threads_per_worker": 1}
    with (
        dask.config.set(QUIET),
        LocalCluster(n_workers=2, **threads, **private, **plain) as cluster,
    ):
        yield cluster


def result(path):
    return path.with_name(f"{path.stem}-result")


def table(path):
    return pd.read_parquet(result(path) / "comparison.parquet").set_index("run")


def cell(path, label):
    return result(path) / table(path).loc[label, "directory"]


def metrics_of(out_dir):
    return json.loads((out_dir / "metrics.json").read_bytes())
