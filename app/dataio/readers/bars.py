"""Price bars: one instrument, one row for each time, and prices that make sense."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.calendars import load_calendar
from app.dataio.options import DEFAULTS, ReadOptions
from app.dataio.readers import conventions
from app.dataio.readers.conventions import MINUTE, Closes, Days, time_at, times_of, usual_step
from app.dataio.readers.headers import CLOCK, Layout
from app.dataio.readers.reading import Reading, Table
from app.dataio.readers.symbols import JUMP, keep_one_instrument
from app.dataio.readers.table import Part, Source, blank, joined, load, require_numbers, unreadable
from app.dataio.readers.times import midnight
from app.errors import InputError
from app.market import session
from app.market.bars import PRICES
from app.market.calendar import Calendar
from app.market.session import InSession
from app.wording import count

EXTRAS = {
    "RSI": ("rsi_14",),
    "MACD_Line": ("macd", "macd_12_26_9"),
    "Signal_Line": ("macd_signal", "macds_12_26_9", "macds", "signal"),
    "volume": ("vol", "shares traded", "total traded quantity", "tottrdqty", "v"),
    "adj_close": ("adjusted close",),
    "synthetic": (),
}
LAYOUT = Layout(
    names={
        "datetime": ("timestamp", "date", "trade date", "historical date", "time", "epoch", "t"),
        CLOCK: ("time",),
        "open": ("open price", "open index value", "o"),
        "high": ("high price", "high index value", "h"),
        "low": ("low price", "low index value", "l"),
        "close": ("close price", "closing price", "closing index value", "c", "price"),
        **EXTRAS,
        "symbol": ("tradingsymbol", "ticker", "index name", "instrument"),
        "expiry": ("expiry date", "expiry dt"),
    },
    optional=(CLOCK, "symbol", "expiry", *EXTRAS),
    numbers=(*PRICES, *EXTRAS),
    time="datetime",
)
SLIGHTLY = 0.02  # how far an open or close may lie outside its bar, as a share of the price
A_WEEK = np.timedelta64(7, "D")
FIRST_DERIVATIVES = np.datetime64("2000-06-12")  # no run can begin before index futures did


def read_bars(
    source: Source,
    interval: Literal["minute", "hourly", "daily"],
    options: ReadOptions = DEFAULTS,
    *,
    in_session: InSession = session.in_session,
    in_auction: InSession | None = None,
    calendar: Calendar | None = None,
    name: str = "bars",
    index: str | None = None,
) -> Table:
    """Bars in naive India time, oldest first. Minute bars are labelled by their start.

    Args:
        source: A file, a folder of files, or a DataFrame.
        interval: The length of bar that is wanted. Only daily bars are made from shorter ones.
        options: How to read what could be read two ways.
        in_session: Marks the minutes in which the market was open. Other minute bars are dropped.
        in_auction: Marks the minutes of the closing auction, whose price is kept apart.
        calendar: Gives the closes, which show how bars are labelled. By default, NSE's.
        name: What messages call a DataFrame.
        index: The index that the bars must be of. A file that names something else is refused.
    """
    reading, parts = load(source, LAYOUT, options, name=name)
    for part in parts:
        part.frame = _by_time(_skip_empty_rows(reading, part.frame))
    if interval == "daily":
        _skip_old_closes(reading, parts)
    keep_one_instrument(reading, _require_bars(reading, parts), index)
    for part in _require_bars(reading, parts):
        if interval == "daily":
            _to_daily(reading, part, in_session)
        else:
            conventions.require_interval(part, interval)
            conventions.place_in_india(reading, part, interval, in_session)
    parts = _require_bars(reading, parts)
    if interval == "minute":
        for part in parts:
            conventions.to_whole_minutes(reading, part)
        conventions.label_by_start(reading, parts, Closes.of(calendar or load_calendar()))
    frame = _by_time(joined(parts))
    auction_prices = {}
    if interval == "minute":
        outside = ~in_session(times_of(frame))
        if in_auction:
            others = frame.loc[outside]
            auction_prices = _auction_prices(others.loc[in_auction(times_of(others))])
        frame = _drop_outside_session(reading, frame, outside)
    frame = one_row_a_time(reading, _with_sound_prices(reading, frame))
    if interval == "minute":
        frame = conventions.reject_coarse_days(reading, frame)
    if frame.empty:
        raise InputError(
            f"{reading.path} has no bars left once bad ones are dropped. Export it again."
        )
    _note_prices_outside_their_bars(reading, frame)
    if interval != "daily":  # a share's daily bars jump at every split
        _refuse_jumps(reading, frame)
    return replace(
        reading.table(_with_usable_extras(reading, frame)), auction_prices=auction_prices
    )


def _require_bars(reading: Reading, parts: Sequence[Part]) -> list[Part]:
    if not (filled := [part for part in parts if len(part.frame)]):
        raise InputError(f"{reading.path} has a header but no usable bars. Export it again.")
    return filled


def _by_time(frame: pd.DataFrame) -> pd.DataFrame:
    ordered = frame["datetime"].is_monotonic_increasing
    return frame if ordered else frame.sort_values("datetime", kind="stable")


def _skip_empty_rows(reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    """Skip rows with no prices, such as the row of nulls that Yahoo writes for a holiday."""
    empty = np.all([blank(reading, frame, name) for name in PRICES], axis=0)
    return reading.skip(frame, empty, "with no prices")


def _skip_old_closes(reading: Reading, parts: Sequence[Part]) -> None:
    """Skip the close-only days with which an index's history begins. A later one is a bad row."""
    frame = _by_time(joined(parts))
    absent = [blank(reading, frame, name) | (frame[name] == 0) for name in ("open", "high", "low")]
    only_close = np.all(absent, axis=0) & (frame["close"] > 0).to_numpy()
    if only_close.all():
        return
    old = np.logical_and.accumulate(only_close) | (times_of(frame) < FIRST_DERIVATIVES)
    if len(dates := frame["datetime"][only_close & old]):
        reading.note(
            f"skipped {count(len(dates), 'old row')} with only a close, "
            f"from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"
        )
        for part in parts:
            part.frame = part.frame.drop(dates.index, errors="ignore")


def _to_daily(reading: Reading, part: Part, in_session: InSession) -> None:
    times = times_of(part.frame)
    days = Days.of(times)
    if (step := usual_step(times)) and len(np.unique(times)) >= 3 * len(days.sizes):
        conventions.place_in_india(reading, part, "hourly", in_session)
        times, length = times_of(part.frame), round(step) * MINUTE
        kept = in_session(times)
        if step > 1:  # a longer bar may begin before the open, or be labelled by its end
            kept = kept | in_session(times + length - MINUTE) | in_session(times - length)
        frame = _with_sound_prices(reading, part.frame.loc[kept])
        part.frame = _joined_into_days(one_row_a_time(reading, frame))
        reading.note(f"its {step:.0f}-minute bars were joined into daily ones", part.sheet)
        return
    conventions.to_dates(reading, part)
    gaps = np.diff(days.dates).astype(int)
    if len(gaps) >= 5 and gaps.min() >= 4:
        raise InputError(
            f"{part.sheet.name} has a bar every {np.median(gaps):.0f} days, not daily bars. "
            "Export it again at the daily interval."
        )


def _joined_into_days(frame: pd.DataFrame) -> pd.DataFrame:
    """Join bars into days. Indicators are left out, as an hourly RSI is not a daily one."""
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "row": "first"}
    rules |= {
        name: rule for name, rule in (("volume", "sum"), ("synthetic", "max")) if name in frame
    }
    dated = frame.assign(datetime=midnight(times_of(frame)), row=frame.index)
    return dated.groupby("datetime").agg(rules).reset_index().set_index("row")


def _auction_prices(bars: pd.DataFrame) -> dict[date, float]:
    """Give each day's last price, if it shows the auction. Until then the index stands still."""
    closes = bars["close"].groupby(bars["datetime"].dt.date)
    still, last = closes.first(), closes.last()
    shown = last[(last != still) & ((last / still - 1).abs() < JUMP)]
    return dict(zip(shown.index, shown, strict=True))


def _drop_outside_session(
    reading: Reading, frame: pd.DataFrame, outside: NDArray[np.bool_]
) -> pd.DataFrame:
    if outside.all():
        raise InputError(f"{reading.path} has no bars inside the session. Check its --timezone.")
    if outside.any():
        dates = np.unique(times_of(frame)[outside].astype("datetime64[D]"))
        when = ", ".join(map(str, dates)) if len(dates) <= 3 else count(len(dates), "day")
        reading.note(f"dropped {count(outside.sum(), 'bar')} outside the session, on {when}")
    return frame.loc[~outside] if outside.any() else frame


def _with_sound_prices(reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    def prices(row: int) -> str:
        return ", ".join(f"{name} {frame[name].loc[row]:.10g}" for name in PRICES)

    for name in PRICES:
        frame = require_numbers(reading, frame, name)
    zero = np.any([frame[name].to_numpy() <= 0 for name in PRICES], axis=0)
    frame = reading.reject(frame, zero, lambda row: f"a price is not positive ({prices(row)})")
    frame = reading.reject(
        frame, frame["high"] < frame["low"], lambda row: f"high is below low ({prices(row)})"
    )
    far = _outside(frame, SLIGHTLY)
    return reading.reject(
        frame, far, lambda row: f"open or close is far outside the bar's range ({prices(row)})"
    )


def _outside(frame: pd.DataFrame, margin: float) -> NDArray[np.bool_]:
    """Mark the bars that open or close outside their range, by more than a share of the price."""
    open_, high, low, close = (frame[name].to_numpy() for name in PRICES)
    above = np.maximum(open_, close) > high * (1 + margin)
    below = np.minimum(open_, close) < low * (1 - margin)
    return np.asarray(above | below)


def one_row_a_time(
    reading: Reading,
    frame: pd.DataFrame,
    values: Sequence[str] = PRICES,
    difference: str = "different prices",
) -> pd.DataFrame:
    """Drop copies of a row, and reject rows that have one time but differ in `values`."""
    if (np.diff(times_of(frame)) > np.timedelta64(0)).all():  # in order, and so without copies
        return frame
    # Sorted by all columns, the copy that is kept does not depend on the order of the file.
    ordered = frame.sort_values(list(frame.columns), kind="stable")
    frame = ordered.drop_duplicates(["datetime", *values])
    if copies := len(ordered) - len(frame):
        reading.note(f"dropped {count(copies, 'duplicate row')}")

    def clash(row: int) -> str:
        moment = time_at(frame, row)
        other = next(twin for twin in frame.index[frame["datetime"] == moment] if twin != row)
        return f"{moment:%Y-%m-%d %H:%M} is also in {reading.place(other)}, with {difference}"

    cure = "Keep one row for each time, of one instrument"
    return reading.reject(frame, frame["datetime"].duplicated(keep=False), clash, cure)


def _note_prices_outside_their_bars(reading: Reading, frame: pd.DataFrame) -> None:
    if (outside := _outside(frame, 0)).any():
        reading.note(
            f"the open or close lies slightly outside the range of {count(outside.sum(), 'bar')}, "
            f"first in {reading.place(frame.index[outside][0])}; the prices were kept as they are"
        )


def _refuse_jumps(reading: Reading, frame: pd.DataFrame) -> None:
    """Refuse a step that no market makes within a week. Across a longer gap it may be real."""
    change = frame["open"].to_numpy()[1:] / frame["close"].to_numpy()[:-1] - 1
    if len(jumps := np.flatnonzero((abs(change) > JUMP) & (np.diff(times_of(frame)) <= A_WEEK))):
        raise InputError(
            f"{reading.path}: the price jumps by {change[jumps[0]]:+.0%} at "
            f"{reading.place(frame.index[jumps[0] + 1])}, which would count as profit. Keep one "
            "instrument in the file, and correct a wrong price or adjust for a split."
        )


def _with_usable_extras(reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    """Keep the optional columns that hold numbers. A fault in one gets only a note."""
    kept = []
    for name in (name for name in EXTRAS if name in frame):
        if name == "Signal_Line" and "MACD_Line" not in kept:
            continue  # with no MACD beside it, "signal" is a column of buy and sell calls
        if (bad := unreadable(reading, frame, name)).any():
            row = frame.index[bad][0]
            reading.note(
                f"{name} is not a number in {count(bad.sum(), 'row')}, and was left empty "
                f"({reading.place(row)} has {reading.written(row, name)})"
            )
        if frame[name].notna().any():
            kept.append(name)
    names = ["datetime", *PRICES, *kept]
    reading.how.append(f"columns {', '.join(names)}")
    return frame[names]
