"""Numbers, counts and lists as a trader in India reads them. An undefined figure is a dash."""

import math
import re
from collections.abc import Sequence
from datetime import date

UNDEFINED = "–"


def inr(amount: float | None, *, signed: bool = False) -> str:
    """Whole rupees, grouped in lakhs and crores: ₹1,41,200."""
    if amount is None:
        return UNDEFINED
    rupees = int(amount + math.copysign(0.5, amount))  # halves go away from 0, as in page.js
    return f"{_sign(rupees, signed)}₹{_in_lakhs(str(abs(rupees)))}"


def paise(amount: float, *, signed: bool = False) -> str:
    """Rupees and paise, for parts that must add up: ₹1,41,200.50."""
    whole, fraction = f"{abs(amount):.2f}".split(".")
    return f"{_sign(round(amount, 2), signed)}₹{_in_lakhs(whole)}.{fraction}"


def rupees(amount: float) -> float:
    """To the paisa, as a number to store."""
    return round(float(amount), 2) + 0.0  # + 0.0 turns -0.0 into 0.0


def money(amount: float) -> str:
    """An amount in an unnamed currency, which may be a small part of one unit."""
    return number(amount, 2 if amount >= 1 else 4)


def number(value: float | None, places: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    return f"{_sign(round(value, places), signed)}{abs(value):,.{places}f}"


def percent(value: float | None, places: int = 1, *, signed: bool = False) -> str:
    return UNDEFINED if value is None else f"{number(value, places, signed=signed)}%"


def p_value(p: float | None) -> str:
    """Never rounded across the 0.05 line, where it would contradict the words beside it."""
    if p is None:
        return UNDEFINED
    if p < 0.001:
        return "p < 0.001"
    return f"p = {min(p, 0.049):.3f}" if p < 0.05 else f"p = {p:.2f}"


def points(how_many: float) -> str:
    return f"{how_many:g} point{'' if how_many == 1 else 's'}"


def _in_lakhs(digits: str) -> str:
    return re.sub(r"(?<=\d)(?=(\d\d)*\d{3}$)", ",", digits)


def _sign(value: float, signed: bool) -> str:
    return "−" if value < 0 else "+" if signed and value > 0 else ""


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def listed(items: Sequence[object], most: int = 5) -> str:
    """Join items as in "3, 8 and 12". Items past the first `most` are only counted."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def how_often(p: float) -> str:
    """How often luck alone does as well, as in "29 times in 100". Never rounded across 5 in 100."""
    if p < 0.01:
        return "less than once in 100 times"
    times = min(round(p * 100), 4) if p < 0.05 else round(p * 100)
    return "once in 100 times" if times == 1 else f"{times} times in 100"


def day_words(day: object) -> str:
    """A day as the page's scripts write it: 5 Jan 2024."""
    stamp = date.fromisoformat(str(day)[:10])
    return f"{stamp.day} {stamp:%b %Y}"


def sentence(words: str) -> str:
    """A clause as a sentence of its own."""
    if not words:
        return ""
    first = words[0] if words.startswith("p ") else words[0].upper()  # a p-value keeps its case
    return f"{first}{words[1:].removesuffix('.')}."
