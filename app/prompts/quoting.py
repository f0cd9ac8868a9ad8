"""Other people's text in a prompt: marked as quoted, and cut to the budget."""

from collections.abc import Collection, Iterator
from datetime import time

from app.market import View
from app.wording import count

WITHHELD = "Withheld."  # from a blind prompt, as it would give the date away


def quoted(items: list[str], budget: int) -> list[str]:
    """The items with each line marked. Where they do not all fit, the newest are kept."""
    kept, room = [], budget
    for item in reversed(items):
        if shown := item[:room]:
            kept.append("\n".join(f"> {line}" for line in shown.splitlines()))
            room -= len(shown)
    kept.reverse()
    if (whole := sum(map(len, items))) > budget:
        kept.append(f"[cut from {whole} to {budget} characters]")
    return kept


def timed_news(view: View) -> list[str] | None:
    """The news since the tick before, each item led by its time."""
    news = view.timed_news()
    if news is None:
        return None
    items = []
    for known_at, item in news:
        if known_at.time() == time.min:  # it had a date alone, and became known when that ended
            items.append(f"(no time) {item}")
        elif known_at.date() == view.time.date():
            items.append(f"{known_at:%H:%M} {item}")
        else:
            items.append(f"{known_at:%a %H:%M} {item}")
    return items


def cut_warnings(views: list[View], fields: Collection[str], budget: int) -> Iterator[str]:
    """Warn of how much of each kind of text the prompts of these ticks will lose."""
    # The day's sentiment and transcripts are the same text at each tick, so count them once.
    last_of_day = {view.time.date(): view for view in views}.values()
    texts = {}
    if "timed_news" in fields or "news" in fields:
        texts["news"] = "decision", map(View.news if "news" in fields else timed_news, views)
    if "sentiment" in fields:
        texts["sentiment"] = "day", map(View.sentiment, last_of_day)
    if "transcript" in fields:
        texts["transcript"] = "day", map(View.transcripts, last_of_day)
    for what, (unit, groups) in texts.items():
        sizes = [sum(map(len, items or ())) for items in groups]
        if lost := [size - budget for size in sizes if size > budget]:
            yield (
                f"Warning: --text-budget {budget} cuts the {what} of {count(len(lost), unit)}. "
                f"The model will not see {sum(lost):,} of its {sum(sizes):,} characters "
                f"({sum(lost) / sum(sizes):.0%})."
            )
