"""index.html: a comparison on one page, which links to each run's report."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from app.findings.ranking import Ranking
from app.market.session import Floats
from app.reporting import comparison as text
from app.reporting import comparison_answer
from app.reporting.comparison import Comparison
from app.reporting.comparison_page.disagreements import disagreements
from app.reporting.comparison_page.parameters import heat_map, strips
from app.reporting.page import chart_times, write_page

PAGE_FILE = "index.html"

_MOST_CURVES = 200  # on one chart; more would only make it slow


def write_comparison(
    out_dir: Path, title: str, comparison: Comparison, links: Mapping[str, str]
) -> None:
    """Write the page. `links` has the address of each run's report, if any, by the run's name."""
    rankings, walk = comparison.rankings, comparison.out_of_sample.walk
    names = [row.name for row in comparison.rows]
    shared = _shared_words(names)

    def short(words: str) -> str:
        """Drop what all the names start with."""
        return words.replace(f"{shared} ", "") if shared else words

    data = {
        "days": [],  # the frame's picker of days, which this page does not use
        "periods": [
            {"days": chart_times(ranking.days), "curves": _curves(ranking, shared, links)}
            for ranking in rankings
        ],
        "walk": walk
        and {
            "days": chart_times(walk.record.days),
            "chosen": _equity(walk.record.after_bill),
            "hindsight": _equity(walk.hindsight),
        },
    }
    write_page(
        out_dir / PAGE_FILE,
        Path(__file__).parent,
        ["comparison"],
        data,
        title=title,
        comparison=comparison,
        unseen=comparison.out_of_sample,
        links=links,
        shared=shared,
        short=short,
        text=text,
        words=comparison_answer,
        strips=strips,
        heat_map=heat_map,
        disagreements=disagreements,
        notes=[],
    )


def _shared_words(names: list[str]) -> str:
    """Find the words that all the names start with, such as the decider, but never a last word."""
    places = zip(*(name.split(" ")[:-1] for name in names), strict=False)
    return " ".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, places))


def _curves(ranking: Ranking, shared: str, links: Mapping[str, str]) -> list[dict[str, Any]]:
    """Pick the curves to draw, spread evenly from the best run to the worst."""
    places = np.linspace(0, len(ranking.rows) - 1, min(len(ranking.rows), _MOST_CURVES))
    return [
        {
            "name": row.name.removeprefix(shared).strip(),
            "link": links.get(row.name),
            "values": _equity(row.record.after_bill),
        }
        for row in (ranking.rows[round(place)] for place in places)
    ]


def _equity(daily_pnl: Floats) -> list[float]:
    return list(np.cumsum(daily_pnl).round(2).tolist())
