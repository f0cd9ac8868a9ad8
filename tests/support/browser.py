"""Reports in a real Chromium, with the network off."""

import asyncio
import contextlib
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

DESKTOP, PHONE = 1280, 320
at_both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE], ids=["desktop", "phone"])
expect.set_options(timeout=30_000)  # a busy machine may be slow to draw

# Records each chart and its marks, by wrapping the library as the page defines it.
WATCH_SERIES = """
window.drawn = {};
window.marks = new Map();
Object.defineProperty(window, "LightweightCharts", { configurable: true, set(library) {
  const createChart = (container, options) => {
    const chart = library.createChart(container, options);
    drawn[container.id] = chart;
    return chart;
  };
  const createSeriesMarkers = (series, given, options) => {
    marks.set(series, given);
    return library.createSeriesMarkers(series, given, options);
  };
  const value = { ...library, createChart, createSeriesMarkers };
  Object.defineProperty(window, "LightweightCharts", { value });
}});
"""


@pytest.fixture(scope="module")
def browser(chromium):
    """Playwright's event loop counts as running, which would stop other modules' `asyncio.run`."""
    browser, loop = chromium
    asyncio._set_running_loop(loop)
    yield browser
    asyncio._set_running_loop(None)


@contextlib.contextmanager
def opened(browser, out_dir, width=DESKTOP, place="", name="report.html", follows_links=False):
    """A page in a new tab. It may log no error, and fetch nothing but the links that it follows."""
    address, faults = Path(out_dir, name).absolute().as_uri(), []

    def is_a_page(request):
        allowed = "file:" if follows_links else address
        return request.is_navigation_request() and request.url.startswith(allowed)

    with browser.new_page() as page:
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: is_a_page(request) or faults.append(request))
        page.add_init_script(WATCH_SERIES)
        page.goto(f"{address}#{place}" if place else address)
        yield page
    assert faults == []


def series_of(page, chart, pane=0):
    """The points of each series in a pane of the chart with that id."""
    script = "([id, pane]) => drawn[id].panes()[pane].getSeries().map(one => one.data())"
    return page.evaluate(script, [chart, pane])


def marks_of(page, chart, pane=0):
    script = "([id, pane]) => drawn[id].panes()[pane].getSeries().flatMap(s => marks.get(s) ?? [])"
    return page.evaluate(script, [chart, pane])


def amounts_in(cells):
    """The numbers that a locator's cells show, with their signs."""
    plain = str.maketrans("−", "-", "₹,+")
    return [float(text.translate(plain)) for text in cells.all_text_contents()]


def spills(page):
    """The text of each box whose content is wider than it is."""
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".card, .scroll, .tiles > div")]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText.slice(0, 80))"""
    )


def seconds(time):
    """A time as the charts count it."""
    return int(pd.Timestamp(time).timestamp())
