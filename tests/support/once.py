"""Work that hundreds of tests would repeat on the same input is done once in each process."""

import contextlib
import functools
from unittest import mock

import numpy as np

from app.dataio import indicators, load_data
from tests.support.paths import SAMPLE

_samples = {}


def _load_data(data_dir, files, *arguments, **options):
    if data_dir != SAMPLE or files or options["series"] or options["calendar"]:
        return load_data(data_dir, files, *arguments, **options)
    if (key := repr((arguments, options))) not in _samples:
        _samples[key] = load_data(data_dir, files, *arguments, **options)
    return _samples[key]


def _by_closes(indicator):
    remembered = functools.cache(lambda closes: indicator(np.frombuffer(closes)))
    return lambda close: np.array(remembered(np.asarray(close, float).tobytes()))


@contextlib.contextmanager
def work_done_once():
    """The reading of the sample, and the indicators of any one series of closes."""
    with (
        mock.patch("app.run.setup.load_data", _load_data),
        mock.patch.object(indicators, "rsi", _by_closes(indicators.rsi)),
        mock.patch.object(indicators, "macd", _by_closes(indicators.macd)),
    ):
        yield
