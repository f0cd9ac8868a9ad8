"""Minute bars that grow one at a time, at a cost that does not grow with them."""

import numpy as np

from app.dataio.sources.feeds import Bar
from app.market.bars import PRICES, Bars


class GrowingBars:
    def __init__(self, bars: Bars | None = None) -> None:
        self._count = len(bars) if bars else 0
        self._times = bars.time.copy() if bars else np.empty(0, "datetime64[s]")
        self._prices = np.empty((len(PRICES), self._count))
        if bars:
            self._prices[:] = [getattr(bars, name) for name in PRICES]

    @property
    def bars(self) -> Bars:
        """Valid until the next `add`."""
        return Bars(self._times[: self._count], *self._prices[:, : self._count])

    @property
    def last(self) -> Bar | None:
        return self._bar(self._count - 1) if self._count else None

    def like(self, bar: Bar) -> Bar | None:
        """The stored bar of the same minute."""
        row = self.bars.count_before(bar.time)
        return self._bar(row) if row < self._count and self._times[row].item() == bar.time else None

    def add(self, bar: Bar) -> None:
        row, end = self.bars.count_before(bar.time), self._count
        if end == len(self._times):
            room = max(1024, end // 4)
            self._times = np.append(self._times, np.empty(room, self._times.dtype))
            self._prices = np.pad(self._prices, ((0, 0), (0, room)))
        self._times[row + 1 : end + 1] = self._times[row:end]
        self._prices[:, row + 1 : end + 1] = self._prices[:, row:end]
        self._times[row], self._prices[:, row] = bar.time, bar[1:]
        self._count += 1

    def _bar(self, row: int) -> Bar:
        return Bar(self._times[row].item(), *self._prices[:, row].tolist())
