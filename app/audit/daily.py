"""Supplied daily rows that carry the wrong date, as the calendar and the minute bars show."""

from datetime import timedelta

import pandas as pd

from app.audit.columns import best_shift, shifted
from app.audit.finding import Finding
from app.dataio import Data, candles
from app.dataio.gaps import listed
from app.dataio.readers import Table
from app.market.bars import PRICES, Bars
from app.wording import count

# As a share of the price. An official close is an average, so it is only near the last bar's.
_PRICE_TOLERANCE = 0.002
_LEAST_CORRELATION = 0.4  # of two Indian indices' daily moves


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
    match best_shift(rows["close"], _days(data.df_bn_1m)["close"]):
        case (0, fit) if fit >= _LEAST_CORRELATION:
            return Finding("pass", f"{name} moves with {data.index} day by day (r = {fit:.2f}).")
        case (ahead, _) if ahead:
            return shifted(f"{name}: close", ahead)
    return Finding("unsure", f"{name} could not be matched with any minute bars. Add nifty_1m.")


def _price_by_price(name: str, rows: pd.DataFrame, days: pd.DataFrame) -> Finding:
    """A price is out of place if it is far from its own day's, and much nearer a neighbour's."""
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
