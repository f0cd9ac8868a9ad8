"""Work that hundreds of tests would repeat on the same input is done once in each process."""

import contextlib
import functools
from unittest import mock

import numpy as np

from app.dataio import indicators, load_data
from tests.support.paths import SAMPLE

_readings = {SAMPLE: {}}


def read_once(data_dir):
    """Runs then share their reading of this data directory, so no test may change it."""
    _readings.setdefault(data_dir, {})
    return data_dir


def _load_data(data_dir, files, *arguments, **options):
    if data_dir not in _readings or files or options["series"] or options["calendar"]:
        return load_data(data_dir, files, *arguments, **options)
    found, key = _readings[data_dir], repr((arguments, options))
    if key not in found:
        found[key] = load_data(data_dir, files, *arguments, **options)
    return found[key]


def _by_closes(indicator):
    remembered = functools.cache(lambda closes: indicator(np.frombuffer(closes)))
    return lambda close: np.array(remembered(np.asarray(close, float).tobytes()))


@contextlib.contextmanager
def work_done_once():
    """The reading of the sample and its like, and the indicators of each series of closes."""
    with (
        mock.patch("app.backtest.setup.load_data", _load_data),
        mock.patch.object(indicators, "rsi", _by_closes(indicators.rsi)),
        mock.patch.object(indicators, "macd", _by_closes(indicators.macd)),
    ):
        yield
