"""What a user can say about their files. Importing this module does not import pandas."""

from dataclasses import dataclass

from app.errors import InputError

INPUTS = (
    "banknifty_1m",
    "banknifty_hourly",
    "nifty_daily",
    "nifty_1m",
    "sentiment",
    "transcript",
    "news",
)

CHOICES = {
    "date_order": ("day-first", "month-first"),
    "minute_labels": ("start", "end"),
    "decimal": ("point", "comma"),
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name. None leaves the question to the file."""

    drop_bad_rows: bool = False
    date_order: str | None = None
    timezone: str | None = None
    minute_labels: str | None = None
    decimal: str | None = None
    symbol: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} is {value!r}. Use {' or '.join(choices)}.")
