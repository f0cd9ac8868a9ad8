"""Photograph a report at desktop and phone width, side by side. It needs Chromium on PATH.

python -m scripts.screenshot_report result/demo/report.html docs/report.png --trade 3
"""

import argparse
import base64
import shutil
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

DESKTOP, PHONE, MARGIN = 1180, 390, 24  # pixels

# Leaves the verdict with the chosen trade under it.
_SHORTENED = """
section:not(#why), #why > :not(#detail), footer { display: none; }
header { padding-top: 28px; }
#why { margin: 16px 0 28px; }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--trade", type=int, default=1, help="the trade to show")
    args = parser.parse_args()

    address = f"{args.report.resolve().as_uri()}#trade={args.trade}"
    with sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program)
        desktop = _photograph(browser, address, DESKTOP, _SHORTENED)
        phone = _photograph(browser, address, PHONE, ".answers { display: none; }")
        frame = "border: 1px solid #c9c6bc; border-radius: 14px"
        page = browser.new_page(viewport={"width": DESKTOP + PHONE + 3 * MARGIN, "height": 100})
        page.set_content(f"""
            <!doctype html>
            <body style="display: flex; gap: {MARGIN}px; margin: {MARGIN}px">
            <img src="{desktop}" style="{frame}">
            <div style="flex: 1; background: url({phone}) top no-repeat; {frame}"></div>
        """)
        page.screenshot(path=args.picture, full_page=True, omit_background=True)


def _photograph(browser: Browser, address: str, width: int, style: str) -> str:
    """The whole page, as an address that holds its picture."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(address)
    page.wait_for_selector("#decisions blockquote")
    page.add_style_tag(content=style)
    return f"data:image/png;base64,{base64.b64encode(page.screenshot(full_page=True)).decode()}"


if __name__ == "__main__":
    main()
