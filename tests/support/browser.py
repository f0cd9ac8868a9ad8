"""Reports in a real Chromium, with the network off."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# Records what each chart series is given, by wrapping the library as the page defines it.
WATCH_SERIES = """
window.drawn = [];
Object.defineProperty(window, "LightweightCharts", { configurable: true, set(library) {
  const createChart = (container, options) => {
    const chart = library.createChart(container, options);
    drawn[container.id] = chart;
    return chart;
  };
  Object.defineProperty(window, "LightweightCharts", { value: { ...library, createChart } });
}});
"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextlib.contextmanager
def opened(browser, out_dir, width=1280):
    """The report, for a reader far from India. It may log no error and fetch nothing."""
    size = {"width": width, "height": 900}
    page = browser.new_page(offline=True, viewport=size, timezone_id="America/Los_Angeles")
    address, faults = (out_dir / "report.html").absolute().as_uri(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url == address or faults.append(request.url))
    page.add_init_script(WATCH_SERIES)
    page.goto(address)
    yield page
    page.close()
    assert faults == []
