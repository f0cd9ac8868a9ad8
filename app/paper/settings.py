"""The settings that only a forward run has."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from app.errors import InputError
from app.flags import CHECKED, Amount, Group, Settings

FORWARD = Group("the forward run")
NOTIFY_VARIABLE = "BANKNIFTY_NOTIFY"

SourceName = Literal["upstox", "yahoo", "kite", "openalgo", "folder"]


@dataclass(frozen=True, config=CHECKED)
class PaperSettings(Settings):
    """The sources of a forward run's bars and news, and the addresses for its notices."""

    source: SourceName | None = FORWARD.flag(None, "where the bars come from")
    folder: Path | None = FORWARD.flag(None, "for --source folder; default: --data-dir", "DIR")
    # These two may hold keys.
    rss: tuple[str, ...] = FORWARD.flag((), "a news feed; repeat it for more", "URL", repr=False)
    notify: tuple[str, ...] = FORWARD.flag(
        (),
        f"send each order and fault to this Apprise address; default: {NOTIFY_VARIABLE}",
        "URL",
        repr=False,
    )
    ask_within: PositiveInt | None = FORWARD.flag(
        None,
        "a decision not asked for this soon is missed; default 5, or 20 with Yahoo",
        "MINUTES",
    )
    once: bool = FORWARD.flag(False, "do what is due and exit, for cron")
    rehearse: bool = FORWARD.flag(False, "play --data-dir's bars on a simulated clock")
    speed: Annotated[Amount, Field(gt=0)] | None = FORWARD.flag(
        None, "rehearse at N times real time; default: flat out", "N"
    )

    def __post_init__(self) -> None:
        if self.rehearse:
            live_only = {"--source": self.source, "--rss": self.rss, "--once": self.once}
            for flag, given in live_only.items():
                if given:
                    raise InputError(f"A rehearsal plays stored data. Leave {flag} out.")
        elif self.source is None:
            raise InputError(
                "Say where the bars come from: --source upstox, yahoo, kite, openalgo or folder. "
                "To try it on stored bars, pass --rehearse."
            )
        elif self.speed:
            raise InputError("--speed is for --rehearse: a live run keeps real time.")
        if self.folder and self.source != "folder":
            raise InputError("--folder goes with --source folder.")
