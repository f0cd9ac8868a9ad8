"""Slices of the closed trades, by what was known at entry, to show where the money was made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import STILL_OPEN, closed, dates
from app.findings import luck
from app.findings.priced_run import PricedRun
from app.findings.rows import bar_rows
from app.findings.track_record import MIN_TRADES
from app.market.session import Floats, Times
from app.wording import count, how_often, inr, percent

FEWEST_TRADES = 5  # in a slice that is tested, and outside it
_SHUFFLES = 2_000
_DAY = 375  # minutes
_UNKNOWN = "Not known"

# The ways in which a trade can end, as a reader is told them.
EXITS = {
    "target": "Target",
    "stoploss": "Stop",
    "flip": "Change of side",
    "no_trade": "Decision to exit",
    "day_end": "Day's end",
    "square_off": "Square-off",
    STILL_OPEN: "Still open",
    # Only a basket ends in these ways.
    "plan": "Decision to exit",
    "max_loss": "Maximum loss",
    "take_profit": "Profit taken",
    "exit_at": "Planned time",
    "unfilled": "A leg did not fill",
    "expiry": "Expiry",
    "margin": "Too little margin",
    "settlement": "Settled at expiry",
}

# A name for each trade. The categories are in the order to show.
Labels: TypeAlias = "pd.Categorical[Any]"


@dataclass(frozen=True)
class Slice:
    cut: str
    name: str
    trades: int
    net_inr: float
    won_pct: float
    others_mean_inr: float | None  # of the trades outside it
    p_value: float | None  # corrected for all the slices that were tested; None if it was not

    @property
    def notable(self) -> bool:
        return self.p_value is not None and self.p_value < luck.SIGNIFICANT


class _Cut(NamedTuple):
    title: str
    labels: Labels
    tested: bool = True


def slices_of(priced: PricedRun) -> list[Slice]:
    trades = closed(priced.trades)
    if trades.empty:
        return []
    net = trades["net_inr"].to_numpy(float)
    found = [
        (cut, str(name), np.asarray(cut.labels == name))
        for cut in _cuts(priced, trades)
        for name in cut.labels.remove_unused_categories().categories
    ]
    tested = [
        number
        for number, (cut, name, inside) in enumerate(found)
        if cut.tested and name != _UNKNOWN and len(net) >= MIN_TRADES
        if min(inside.sum(), (~inside).sum()) >= FEWEST_TRADES
    ]
    p_values = {}
    if tested:
        members = np.column_stack([found[number][2] for number in tested])
        tests = corrected_p_values(net, dates(trades["entry_time"]), members)
        p_values = dict(zip(tested, tests.tolist(), strict=True))
    return [
        Slice(
            cut=cut.title,
            name=name,
            trades=int(inside.sum()),
            net_inr=float(net[inside].sum().round(2)),
            won_pct=float((net[inside] > 0).mean() * 100),
            others_mean_inr=None if inside.all() else float(net[~inside].mean()),
            p_value=p_values.get(number),
        )
        for number, (cut, name, inside) in enumerate(found)
    ]


def findings(slices: list[Slice]) -> list[str]:
    """Say in sentences which slices stand out, if any do."""
    tested = count(sum(one.p_value is not None for one in slices), "slice")
    if all(one.p_value is None for one in slices):
        return [f"No slice was tested: that needs at least {MIN_TRADES} closed trades."]
    said = [
        f"{one.cut}: {one.name} is notable. Its {count(one.trades, 'trade')} averaged "
        f"{inr(one.net_inr / one.trades)}, and the others {inr(one.others_mean_inr)}. "
        f"Among {tested}, luck alone gives such a gap {how_often(one.p_value or 0)}."
        for one in slices
        if one.notable
    ]
    return said or [f"None of the {tested} tested differs from the other trades beyond chance."]


def corrected_p_values(net: Floats, days: Times, members: NDArray[np.bool_]) -> Floats:
    """Give each column of `members` a p-value for "these trades earn what the others do".

    Each slice's gap is ranked against the widest gap of any slice in each draw (max-T). There are
    two kinds of draw, and the more sceptical counts. Shuffling the trades allows for rare large
    losses. Flipping the signs of whole days allows for trades that ride one move, and for slices
    that swing more than others.
    """
    inside, surplus = members - members.mean(axis=0), net - net.mean()

    shuffled = np.random.default_rng(luck.SEED).permuted(np.tile(surplus, (_SHUFFLES, 1)), axis=1)
    spread = np.linalg.norm(inside, axis=0)
    by_trade = _ranked(surplus @ inside / spread, shuffled @ inside / spread)

    daily = pd.DataFrame(inside * surplus[:, None]).groupby(days).sum().to_numpy(float)
    totals, spread = daily.sum(axis=0), np.maximum(np.linalg.norm(daily, axis=0), luck.PAISA)
    by_day = _ranked(totals / spread, (totals - 2 * luck.random_subset_sums(daily)) / spread)
    return np.maximum(by_trade, by_day)


def _ranked(gaps: Floats, drawn: Floats) -> Floats:
    return luck.share_as_wide(np.abs(drawn).max(axis=1), np.abs(gaps))


def _cuts(priced: PricedRun, trades: pd.DataFrame) -> list[_Cut]:
    entered = trades["entry_time"].dt
    cuts = [
        _Cut("Entry hour", _ordered(entered.strftime("%H:00–%H:59"), entered.hour)),
        _Cut("Weekday", _ordered(entered.day_name(), entered.day_of_week)),
    ]
    if "side" in trades:
        cuts.append(_Cut("Side", pd.Categorical(trades["side"].str.capitalize())))
    if not np.isnan(days := _days_to_expiry(priced, trades)).all():
        names = ["Expiry day", "1 day", "2 days", "3 days", "4 to 7 days", "Over 7 days"]
        cuts.append(_Cut("Days to expiry", _banded(days, [0, 1, 2, 3, 7], names)))
    if not np.isnan(volatility := _volatility(priced.run.bars, trades)).all():
        low, high = edges = np.nanquantile(volatility, [1 / 3, 2 / 3]).tolist()
        names = [f"Low, to {percent(low, 2)}", "Middle", f"High, over {percent(high, 2)}"]
        cuts.append(_Cut("Volatility at entry", _banded(volatility, edges, names)))
    months = _ordered(entered.strftime("%b %Y"), trades["entry_time"])
    return [
        *cuts,
        # These two are not tested: a trade's end is unknown at entry, and no month comes again.
        _Cut("How it ended", pd.Categorical(trades["exit_reason"].map(EXITS)), tested=False),
        _Cut("Entry month", months, tested=False),
    ]


def _ordered(names: "pd.Series[str]", keys: "pd.Series[Any]") -> Labels:
    return pd.Categorical(names, names.iloc[keys.argsort()].unique())


def _banded(values: Floats, upper_ends: Sequence[float], names: list[str]) -> Labels:
    codes = np.where(np.isnan(values), len(names), np.searchsorted(upper_ends, values))
    return pd.Categorical.from_codes(codes, pd.Index([*names, _UNKNOWN]))


def _days_to_expiry(priced: PricedRun, trades: pd.DataFrame) -> Floats:
    """Calendar days to a basket's first expiry, or else to the next one that is listed."""
    entered = dates(trades["entry_time"])
    if priced.run.info.baskets and (fills := priced.statement.fills)["expiry"].any():
        first = pd.to_datetime(fills["expiry"]).groupby(fills["trade"]).min()
        expiry = dates(first.loc[trades["trade"]])
    else:
        chain = priced.account.stores.get(priced.settings.trade)
        listed = np.array(
            sorted(chain.expiries if chain else priced.run.info.expiries), entered.dtype
        )
        expiry = np.append(listed, np.datetime64("NaT"))[np.searchsorted(listed, entered)]
    return np.asarray((expiry - entered) / np.timedelta64(1, "D"), float)


def _volatility(bars: pd.DataFrame, trades: pd.DataFrame) -> Floats:
    """The volatility of the last 375 bars before each entry, in percent a day."""
    squares = np.append(0, np.cumsum(np.log(bars["close"] / bars["open"]) ** 2))
    end = bar_rows(bars, trades["entry_time"])
    start = np.maximum(end - _DAY, 0)
    minutes = np.where(end - start >= 30, end - start, np.nan)
    return np.asarray(100 * np.sqrt((squares[end] - squares[start]) / minutes * _DAY))
