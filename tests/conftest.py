import asyncio
import gc
import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.paths import SHARED

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts `pytest &` with Ctrl-C ignored, and the processes that tests start would inherit
# that. A handler is not inherited.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A run waits for the disk at each commit, so the tests' folders go in memory where there is room.
if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4e9:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")

# The tests' workers fill the cores already, and NumPy's idle threads would spin beside them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log a lone surrogate, which a parallel worker could not send in its report."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report


@pytest.fixture(scope="session", autouse=True)
def own_settings_stay_out(tmp_path_factory):
    """A developer's keys, servers and cache never reach a test, or a fixture that tests share."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "BANKNIFTY_", "KITE_", "UPSTOX_", "OPENALGO_")):
                patch.delenv(name)
        patch.setenv("BANKNIFTY_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # away from the developer's .env
    # No test uses TLS, and each new HTTP client would take 30 ms to load the certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(scope="session", autouse=True)
def no_work_twice():
    from tests.support.once import work_done_once  # NumPy must load after the setting above

    with work_done_once():
        yield


@pytest.fixture(scope="session")
def chromium():
    """The one browser window, far from India and offline, and Playwright's event loop.

    Tests use `browser`. Chromium's headless shell is taken if it is there, as it is quicker.
    """
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        loop = asyncio.get_running_loop()
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_context(offline=True, timezone_id="America/Los_Angeles"), loop
        asyncio._set_running_loop(loop)


def real(folder):
    if not (SHARED / folder).is_dir():
        pytest.skip(f"needs real market data in ../shared/{folder}, which is not ours to ship")
    return SHARED / folder


@pytest.fixture(scope="session")
def nse_2024():
    return real("data/nse-2024")


@pytest.fixture(scope="session")
def nse_2022_11():
    return real("data/nse-2022-11")


@pytest.fixture(scope="session")
def stocks():
    return real("data/stocks")


@pytest.fixture(scope="session")
def formats():
    return real("formats")
