"""News, sentiment and transcripts."""

import shlex
import unicodedata
from datetime import datetime, time, timedelta
from typing import Literal

from app.dataio.calendars import load_calendar
from app.dataio.options import DEFAULTS, ReadOptions
from app.dataio.readers.headers import CLOCK, TIME_NAMES, Layout, key
from app.dataio.readers.reading import Reading, Table
from app.dataio.readers.table import Part, Source, joined, load, require_zone
from app.market.calendar import Calendar
from app.wording import count

FOR_DAY = ("predicted_for", "prediction_for", "prediction_for_date", "predicted_for_date")
PUBLISHED = ("published_at", "published", "publish_date", "published_date", "pub_date")
LABELS = ("bullish", "bearish", "neutral")
# The time comes first in each.
COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    "news": {
        "datetime_ist": (*PUBLISHED, *TIME_NAMES),
        "Article_summary": ("summary", "description", "text", "content", "headline", "title"),
    },
    "sentiment": {
        "predicted_for": (*FOR_DAY, *TIME_NAMES),
        "proposed_sentiment": ("sentiment", "sentiment_score", "score", "sentiment_label"),
        "reasoning": ("reason", "rationale"),
    },
    "transcript": {
        "prediction_for": (*FOR_DAY, *TIME_NAMES),
        "Transcript": ("transcript_text", "text"),
    },
}


def read_text(
    source: Source,
    kind: Literal["news", "sentiment", "transcript"],
    options: ReadOptions = DEFAULTS,
    *,
    calendar: Calendar | None = None,
) -> Table:
    """Read rows of text, sorted by time and then text, so that no prompt shows the file's order.

    Args:
        source: A file, a folder of files, or a DataFrame.
        kind: Which input it is, and so which columns it needs.
        options: How to read what could be read two ways.
        calendar: Gives the next trading day, for rows that are no predictions. NSE's by default.
    """
    when, *texts = COLUMNS[kind]
    names = COLUMNS[kind] | {CLOCK: ("time",)}
    if kind == "news":
        names["title"] = ("headline",)
    layout = Layout(
        names,
        optional=(CLOCK, "title", "reasoning"),
        time=when,
        midnight_is_date=True,
        any_header="proposed_sentiment" if kind == "sentiment" else None,
    )
    zone = options.text_timezone
    reading, parts = load(source, layout, options, zone, name=kind)
    for part in parts:
        if key(part.sheet.title(when)) not in map(key, FOR_DAY):  # these headers mean India time
            require_zone(reading, part, when)
    if not all(part.zoned for part in parts):
        reading.how.append(f"times with no zone are {zone}" if zone else "India time")
    if kind != "news":
        for part in parts:
            predicts = _is_prediction(part.sheet.title(when), when, layout.told(options.column))
            settle = _note_late_rows if predicts else _hold_back
            settle(reading, part, when, calendar or load_calendar())
    frame = joined(parts)
    reading.how.append(f"columns {', '.join(name for name in COLUMNS[kind] if name in frame)}")
    if "title" in frame:
        titles = frame.pop("title").fillna("")
        frame["Article_summary"] = frame["Article_summary"].combine(titles, _under_its_title)
        reading.how.append("titles put before their text")
    if kind == "sentiment":
        frame["reasoning"] = frame["reasoning"].fillna("") if "reasoning" in frame else ""
    if kind == "sentiment" and len(frame):
        frame["proposed_sentiment"] = frame["proposed_sentiment"].map(_label)
    frame = reading.skip(frame, (frame[texts] == "").all(axis=1), "with no text")
    if copies := frame.duplicated().sum():
        reading.note(f"dropped {count(copies, 'duplicate row')}")
    return reading.table(frame.drop_duplicates().sort_values([when, *texts]))


def _is_prediction(header: str, when: str, layout: Layout) -> bool:
    """Whether the header, or the user with --column, says that a row is made for its date."""
    chosen = map(key, layout.chosen.get(when, ()))
    return key(header).startswith(tuple(map(key, FOR_DAY))) or key(header) in chosen


def _note_late_rows(reading: Reading, part: Part, when: str, calendar: Calendar) -> None:
    times = part.frame[when].to_numpy()
    if (late := times > calendar.bounds(times)[1]).any():
        reading.note(
            f"no decision sees {count(late.sum(), 'row')} timed after that day's close, from "
            f"{reading.place(part.frame.index[late][0])}. Give each the date that it predicts",
            part.sheet,
        )


def _hold_back(reading: Reading, part: Part, when: str, calendar: Calendar) -> None:
    """Move a row that may tell of its day's close to the morning of the next session."""

    def shown_from(moment: datetime) -> datetime:
        hours = calendar.hours(moment.date())
        if hours and moment.time() != time.min and moment <= hours.close:
            return moment
        day = moment.date() + timedelta(days=1)
        while not calendar.is_open(day):
            day += timedelta(days=1)
        return datetime.combine(day, time.min)

    written = part.frame[when]
    shown = written.map(shown_from).astype(written.dtype)
    if (shown != written).any():
        header = part.sheet.title(when)
        cure = shlex.quote(f"{when}={header}")
        reading.note(
            f"the header {header!r} does not say that the rows are predictions, so a row with only "
            "a date, or from after the close, is shown on the next trading morning. If each was "
            f"written before its day's open, name the column {when} or add --column {cure}",
            part.sheet,
        )
    part.frame = part.frame.assign(**{when: shown})


def _under_its_title(text: str, title: str) -> str:
    """Put the title before the text, unless the text already begins with it."""
    if not text:
        return title
    if key(text).startswith(key(title)):
        return text
    return f"{title} {text}" if title.endswith(tuple(".:?!")) else f"{title}: {text}"


def _label(text: str) -> str:
    """Spell a bare label such as `BULLISH.` as `bullish`. Other text stays as it was written."""
    word = unicodedata.normalize("NFKC", text).lower().removesuffix(".")
    return word if word in LABELS else text
