"""Wording that messages share."""

from collections.abc import Sequence


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def listed(items: Sequence[object], most: int = 5) -> str:
    """As in "3, 8 and 12". Those past the first `most` are only counted."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
