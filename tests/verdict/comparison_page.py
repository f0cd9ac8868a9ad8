"""A comparison's page in a real browser."""

import contextlib

from tests.support.browser import WATCH_SERIES


@contextlib.contextmanager
def opened(browser, out_dir, width):
    """It must fit the window, and may log no error and fetch nothing."""
    page, faults = browser.new_page(offline=True, viewport={"width": width, "height": 900}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))
    page.add_init_script(WATCH_SERIES)
    page.goto((out_dir / "index.html").absolute().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    yield page
    page.close()
    assert not faults, faults
