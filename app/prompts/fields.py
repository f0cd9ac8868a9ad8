"""The text that each $field of a template stands for.

A field's text enters cache keys, so it never changes once released: a new wording gets a new name.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, time
from string import Template

from app.market import View
from app.market.memory import memory_str
from app.models import SummaryMorning
from app.prompts import diary, quoting, tables
from app.prompts.blinding import Blinding
from app.prompts.own_fields import OwnField

HOURLY_ROWS, DAILY_ROWS, SERIES_ROWS = 14, 5, 5
_BLIND_COST = 0.0005  # of the price. The real share has changed over the years, and gives the date.


@dataclass(frozen=True)
class Context:
    """The facts in a prompt that do not come from the market."""

    text_budget: int
    every: int  # minutes between ticks
    round_trip: Callable[[date, float], float | None]  # its cost in points, on a day at a price
    square_off: time | None = None


class Fields(dict[str, str]):
    """The fields at one tick. Each is made when it is first used, by the method of its name."""

    WITHOUT_POSITION: tuple[str, ...] = (
        *("time", "last_price", "index", "every", "session"),
        *("hourly", "daily", "nifty_daily", "recent", "series"),
        *("short_hourly", "short_daily", "short_nifty_daily", "short_recent"),
        *("news", "timed_news", "sentiment", "transcript", "market_today"),
    )
    WITH_POSITION: tuple[str, ...] = ("position", "memory", "morning_summary", "today", "day_pnl")

    def __init__(
        self,
        view: View,
        blinding: Blinding,
        context: Context,
        briefing: str,
        own: Mapping[str, OwnField],
    ) -> None:
        self._view, self._blinding, self._context = view, blinding, context
        self._briefing_template, self._own = briefing, own

    def __missing__(self, name: str) -> str:
        if name not in self._own:
            text: str = getattr(self, f"_{name}")()
        elif self._blinding.is_blind:  # it could hold a real price or date
            text = quoting.WITHHELD
        else:
            text = self._own[name].text(self._view)
        self[name] = text
        return text

    def add_summary(self, summary: SummaryMorning) -> None:
        self._view = self._view.with_summary(summary)
        for name in self._own:  # the user's functions may read it
            self.pop(name, None)

    @property
    def news_shown(self) -> str | None:
        """The tick's news, if a prompt that has been filled in holds it."""
        if "news" in self:
            return self["news"]
        holders = {"today", "market_today"} if self._view.today else {"briefing"}
        return self["timed_news"] if self.keys() & {"timed_news", *holders} else None

    def _briefing(self) -> str:
        """Fill in the briefing as of the day's first tick, so that its prompts begin alike."""
        first = [*self._view.earlier(), self._view][0].market_only()
        fields = type(self)(first, self._blinding, self._context, "", self._own)
        return Template(self._briefing_template).substitute(fields)

    def _time(self) -> str:
        return self._blinding.when(self._view.time)

    def _last_price(self) -> str:
        return self._blinding.price(self._view.last_price)

    def _index(self) -> str:
        return self._view.index

    def _every(self) -> str:
        return str(self._context.every)

    def _session(self) -> str:
        view, blinding = self._view, self._blinding
        facts = [] if blinding.is_blind else [f"Today is {view.time:%A}, {view.time.date()}."]
        facts.append(f"The market closes at {view.hours.close:%H:%M}.")
        if blinding.is_blind:
            cost: float | None = _BLIND_COST * view.day_open
        else:
            cost = self._context.round_trip(view.time.date(), view.day_open)
            if view.days_to_expiry is not None:
                facts.append(f"Days to the next expiry: {view.days_to_expiry}.")
        if cost is not None:
            facts.append(f"A round trip costs about {blinding.short(cost)} points.")
        return " ".join(facts)

    def _hourly(self) -> str:
        return tables.candles("closed at", self._view.hourly(HOURLY_ROWS), self._blinding)

    def _daily(self) -> str:
        return tables.candles("day", self._view.daily(DAILY_ROWS), self._blinding)

    def _nifty_daily(self) -> str:
        rows = self._view.nifty_daily(DAILY_ROWS)
        return tables.candles("day", rows, self._blinding.for_another_index(rows))

    def _recent(self) -> str:
        return tables.recent(self._view, self._blinding.price, ", ")

    def _short_hourly(self) -> str:
        return tables.short_candles("closed at", self._view.hourly(HOURLY_ROWS), self._blinding)

    def _short_daily(self) -> str:
        return tables.short_candles("day", self._view.daily(DAILY_ROWS), self._blinding)

    def _short_nifty_daily(self) -> str:
        rows = self._view.nifty_daily(DAILY_ROWS)
        return tables.short_candles("day", rows, self._blinding.for_another_index(rows))

    def _short_recent(self) -> str:
        return tables.recent(self._view, self._blinding.short, " ")

    def _series(self) -> str:
        if self._blinding.is_blind:
            return quoting.WITHHELD
        return tables.series(self._view, SERIES_ROWS)

    def _position(self) -> str:
        held, price = self._view.position, self._blinding.price
        if held is None:
            return "flat"
        return (
            f"{held.side} from {price(held.entry_price)} ({self._blinding.when(held.entry_time)}), "
            f"target {price(held.target)}, stoploss {price(held.stoploss)}, "
            f"open P&L {held.pnl_pct(self._view.last_price):+.2f}%"
        )

    def _memory(self) -> str:
        blinding = self._blinding
        return memory_str(self._view.last_trade, blinding.price, blinding.when) or "none"

    def _morning_summary(self) -> str:
        summary = self._view.morning_summary
        if summary is None:
            return "There is none today."
        return "\n".join(f"{name}: {' '.join(text.split())}" for name, text in summary)

    def _today(self) -> str:
        return diary.today_so_far(self._view, self._blinding, self._context.text_budget)

    def _market_today(self) -> str:
        return diary.day_so_far(self._view, self._blinding, self._context.text_budget)

    def _day_pnl(self) -> str:
        return diary.closed_today(self._view, self._blinding)

    def _news(self) -> str:
        return self._quoted("news", self._view.news())

    def _timed_news(self) -> str:
        return self._quoted("news", quoting.timed_news(self._view), "\n")

    def _sentiment(self) -> str:
        return self._quoted("sentiment", self._view.sentiment())

    def _transcript(self) -> str:
        return self._quoted("transcript", self._view.transcripts())

    def _quoted(self, what: str, items: list[str] | None, between: str = "\n\n") -> str:
        if self._blinding.is_blind:
            return quoting.WITHHELD
        if items is None:
            return f"Absent: no {what} was supplied."
        lines = quoting.quoted(items, self._context.text_budget)
        return between.join(lines) or "None for this period."
