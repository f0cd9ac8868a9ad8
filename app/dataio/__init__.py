"""The user's files, read into the frames of a run."""

from app.dataio.calendars import load_calendar
from app.dataio.candles import FileShowsFuture
from app.dataio.data import Data, assemble
from app.dataio.loading import load_data

__all__ = ["Data", "FileShowsFuture", "assemble", "load_calendar", "load_data"]
