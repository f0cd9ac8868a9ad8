from pathlib import Path
from typing import Literal

import pandas as pd

from app.readers.options import ReadOptions
from app.readers.table import Table, read_table

KINDS = {
    "news": {"datetime_ist": [], "Article_summary": []},
    "sentiment": {"predicted_for": [], "proposed_sentiment": [], "reasoning": []},
    "transcript": {"prediction_for": ["Prediction_for_date"], "Transcript": []},
}


def read_text(
    path: Path,
    kind: Literal["news", "sentiment", "transcript"],
    options: ReadOptions = ReadOptions(),
) -> Table:
    names = list(KINDS[kind])
    frame: pd.DataFrame = read_table(path, KINDS[kind], times=names[:1]).frame
    return Table(frame.sort_values(names, ignore_index=True), path)
