"""Tests of the user's files for values that sit too early.

No replay shows these, as the row itself is early: a shifted indicator, a daily row under the wrong
date, or a series that is stamped before it was known.
"""

from datetime import timedelta

import numpy as np
import pandas as pd

from app.audit.replay import Finding
from app.dataio import Data, candles, indicators
from app.dataio.gaps import listed
from app.dataio.readers import Table
from app.market import Market
from app.market.bars import PRICES, Bars
from app.market.market import Series
from app.wording import count

_SHIFTS = sorted(range(-10, 11), key=abs)
_WARM_UP = 40  # rows in which ways of starting an average still differ
_FEWEST_ROWS = 20
_MATCHING = 0.98  # two columns agree if their changes correlate this well

# As a share of the price. An official close is an average, so it is only near the last bar's.
_PRICE_TOLERANCE = 0.002
_LEAST_CORRELATION = 0.4  # of two Indian indices' daily moves

_FEWEST_VALUES = 30
_MOST_CORRELATION = 0.25  # that an honest series has with the index's next move, by rank
_BEYOND_CHANCE = 4  # standard errors


def check_columns(data: Data) -> list[Finding]:
    findings = []
    for name in (data.hourly_name, "nifty_daily"):
        if table := data.tables.get(name):
            ours = pd.DataFrame(indicators.computed(table.frame["close"].to_numpy()))
            findings += [
                _compare_column(
                    f"{table.source.name}: {column}", table.frame[column], mine[_WARM_UP:]
                )
                for column, mine in ours.items()
                if column in table.frame
            ]
    return findings or [Finding("pass", "No indicator column is supplied, so none can be shifted.")]


def _best_shift(supplied: "pd.Series[float]", ours: "pd.Series[float]") -> tuple[int, float] | None:
    """Find how many rows ahead of ours the supplied values are, and their unshifted fit.

    Changes are compared, not levels: a smooth series looks much like itself a row later.
    None where there are too few rows to tell.
    """
    theirs, mine = supplied.diff(), ours.reindex(supplied.index).diff()
    if (theirs.notna() & mine.notna()).sum() < _FEWEST_ROWS:
        return None
    with np.errstate(all="ignore"):  # a constant column has no correlation
        fit = pd.Series({rows: theirs.corr(mine.shift(-rows)) for rows in _SHIFTS}).fillna(0)
    ahead = _SHIFTS[int(fit.argmax())]
    clear = fit[ahead] >= _MATCHING or fit[ahead] - fit[0] > 0.5
    return ahead if clear else 0, float(fit[0])


def _shifted(what: str, ahead: int) -> Finding:
    harm = "later, which shows the future" if ahead > 0 else "earlier, which is stale"
    return Finding(
        "FAIL",
        f"{what} is shifted: each row holds the value of {count(abs(ahead), 'row')} {harm}. "
        "Move it back, or remove it.",
    )


def _compare_column(what: str, supplied: "pd.Series[float]", ours: "pd.Series[float]") -> Finding:
    match _best_shift(supplied, ours):
        case (0, fit) if fit >= _MATCHING:
            return Finding("pass", f"{what} moves with the recomputed one (r = {fit:.3f}).")
        case (0, fit):
            return Finding(
                "unsure",
                f"{what} differs from the recomputed one (r = {fit:.2f}), though no shift "
                "explains it. It may use other settings; remove it to have it computed.",
            )
        case (ahead, _):
            return _shifted(what, ahead)
    return Finding("unsure", f"{what} has too few rows to compare with a recomputed one.")


def check_daily_rows(data: Data) -> list[Finding]:
    daily = data.tables.get("nifty_daily")
    if daily is None:
        return []
    return [_against_the_calendar(daily, data), _against_minute_bars(daily, data)]


def _against_the_calendar(daily: Table, data: Data) -> Finding:
    # Older rows no longer bear on any indicator.
    since = data.df_bn_1m["datetime"].iloc[0].date() - timedelta(days=365)
    dates = [day for day in daily.frame["datetime"].dt.date if day >= since]
    closed = [day for day in dates if not data.calendar.is_open(day)]
    if daily.synthetic:  # it knows no holidays
        closed = [day for day in closed if day.weekday() >= 5]
    if closed:
        return Finding(
            "unsure",
            f"{daily.source.name} has {count(len(closed), 'row')} on days when NSE was closed: "
            f"{listed(closed)}. Check their dates.",
        )
    return Finding("pass", f"{daily.source.name}: the dates agree with the calendar.")


def _against_minute_bars(daily: Table, data: Data) -> Finding:
    name, rows = daily.source.name, daily.frame.set_index("datetime")
    if minutes := data.tables.get("nifty_1m"):
        days = _days(minutes.frame)
        if len(shared := rows.index.intersection(days.index)):
            return _price_by_price(name, rows.loc[shared], days)
    # With no minute bars of NIFTY itself, the traded index's will do: the two move together.
    match _best_shift(rows["close"], _days(data.df_bn_1m)["close"]):
        case (0, fit) if fit >= _LEAST_CORRELATION:
            return Finding("pass", f"{name} moves with {data.index} day by day (r = {fit:.2f}).")
        case (ahead, _) if ahead:
            return _shifted(f"{name}: close", ahead)
    return Finding("unsure", f"{name} could not be matched with any minute bars. Add nifty_1m.")


def _price_by_price(name: str, rows: pd.DataFrame, days: pd.DataFrame) -> Finding:
    """Look for prices that are far from their own day's, and much nearer a neighbour's."""
    prices = list(PRICES)
    before, own, after = (
        (rows[prices] / days[prices].shift(-ahead).loc[rows.index] - 1).abs()
        for ahead in (-1, 0, 1)
    )
    far = own > _PRICE_TOLERANCE
    for neighbour, which, harm in (
        (after, "next", "shows the future"),
        (before, "previous", "is stale"),
    ):
        misplaced = far & (neighbour < own / 4) & (neighbour <= _PRICE_TOLERANCE)
        for column in reversed(prices):
            dates = rows.index[misplaced[column]]
            # An odd row or two may fit a neighbour by chance.
            if len(dates) >= max(3, far[column].sum() / 3) or len(dates) > len(rows) / 2:
                return Finding(
                    "FAIL",
                    f"{name}: {column} is shifted. In {count(len(dates), 'row')}, the first dated "
                    f"{dates[0]:%Y-%m-%d}, it is that of the {which} trading day in the minute "
                    f"bars, which {harm}. Correct the dates, or remove the file.",
                )
    agreeing = int((~far["close"]).sum())
    return Finding(
        "pass" if agreeing >= len(rows) / 2 else "unsure",
        f"{name}: the close agrees with the minute bars on {agreeing:,} of "
        f"{count(len(rows), 'day')}, and no price is another day's.",
    )


def _days(minutes: pd.DataFrame) -> pd.DataFrame:
    return candles.days_of(Bars.of(minutes)).set_index("datetime")


def check_series(market: Market) -> list[Finding]:
    return [
        _check_one_series(name, series, market.minutes) for name, series in market.series.items()
    ]


def _check_one_series(name: str, series: Series, minutes: Bars) -> Finding:
    # Each change of value meets the index's move from when it is known until the next one is.
    edges = minutes.time.searchsorted(series.known_at)
    first, after = edges[1:-1], edges[2:]
    has_bars = first < after
    pairs = pd.DataFrame(
        {
            "change": np.diff(series.values)[:-1][has_bars],
            "move": minutes.close[after[has_bars] - 1] / minutes.open[first[has_bars]],
        }
    )
    if len(pairs) < _FEWEST_VALUES:
        return Finding("unsure", f"The series {name} has too few values to test its times.")
    fit = pairs.rank().corr().fillna(0).to_numpy()[0, 1]
    if abs(fit) > max(_MOST_CORRELATION, _BEYOND_CHANCE / len(pairs) ** 0.5):
        return Finding(
            "FAIL",
            f"The series {name} foretells the index's next move (r = {fit:.2f}), so its times are "
            "most likely too early. Give each value the time at which it became known, and a "
            "daily value its date alone.",
        )
    return Finding("pass", f"The series {name} does not foretell the index (r = {fit:.2f}).")
