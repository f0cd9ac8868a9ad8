"""A comparison's page in a real browser."""

import contextlib

from tests.support import browser as support


@contextlib.contextmanager
def opened(browser, out_dir, width):
    """It must fit the window."""
    with support.opened(browser, out_dir, width, name="index.html", follows_links=True) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        yield page
