"""The frame of every report: one HTML file that holds its own styles, charts and data.

A report's template extends frame.html and may import the macros of parts.html. Its scripts build
on those of scripts/, each of which defines one name, such as `Page` or `Charts`.
"""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from app import __version__
from app import wording as text
from app.market.session import Times
from app.storage.files import write_atomic

_HERE = Path(__file__).parent
_SCRIPTS = ["page", "charts", "address", "list", "explorer"]
# A signed amount, in group 1, or else a stretch of markup in which no element may be put.
_SIGNED = re.compile(r"<svg.*?</svg>|<option.*?</option>|<[^>]*>|([−+]₹[\d,]*\d(\.\d+)?)", re.S)


def write_page(
    path: Path, folder: Path, scripts: Sequence[str], data: dict[str, Any], **context: Any
) -> None:
    """Write the report that `folder` defines to `path`.

    Args:
        folder: holds report.css, templates/report.html and scripts/.
        scripts: the names of the report's scripts, in the order in which they run. A page with
            none carries no chart library either.
        data: what the scripts find on `Page.data`.
        context: what the template may use. The frame needs `notes`, on how inputs were read.
    """
    shared = [_HERE / f"scripts/{name}.js" for name in _SCRIPTS]
    own = [folder / f"scripts/{name}.js" for name in scripts]
    script = _joined(_HERE / "vendor/lightweight-charts.js", *shared, *own) if own else ""
    page = (
        _environment(folder)
        .get_template("report.html")
        .render(
            **context,
            version=__version__,
            style=_joined(_HERE / "page.css", folder / "report.css"),
            script=script,
            # The page's policy lets this one script run, so no text that slips in can.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        )
    )
    write_atomic(path, page.encode(errors="replace"))


def chart_times(times: Times) -> list[int]:
    """Count India time in seconds as if it were UTC, so that a chart is the same in every zone."""
    return list(times.astype("datetime64[s]").astype(np.int64).tolist())


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for the scripts, with times as the charts count them and None for what is missing."""
    columns = []
    for _, column in frame.items():
        values = chart_times(column.to_numpy()) if column.dtype.kind == "M" else column
        columns.append(np.where(column.notna(), np.array(values, object), np.array(None)).tolist())
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


@cache
def _environment(folder: Path) -> jinja2.Environment:
    """Set Jinja up once for a kind of page, so that a sweep's many pages share the compiling."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder / "templates", _HERE / "templates"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        inr=text.inr,
        paise=text.paise,
        number=text.number,
        percent=text.percent,
        p=text.p_value,
        many=text.count,
        day=text.day_words,
        often=text.how_often,
        unbroken=_unbroken,
        with_code=_with_code,
        sentence=text.sentence,
    )
    return environment


def _unbroken(html: str) -> Markup:
    """Keep each sign on the line of its amount, as a browser would break before the ₹."""
    return Markup(
        _SIGNED.sub(lambda found: f"<bdi>{found[1]}</bdi>" if found[1] else found[0], html)
    )


def _with_code(words: str) -> Markup:
    """Show the `commands` and the --flags in a sentence as code."""
    code = re.compile(r"`(banknifty \w+)`|(--[a-z][a-z-]*)")
    return Markup(code.sub(r"<code>\1\2</code>", str(escape(words))))


def _joined(*paths: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
