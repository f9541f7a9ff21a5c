import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.experiment.helpers import HANG_TIMEOUT_SECONDS


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("pages are checked in chromium, which is not on PATH")
    assert chromium, "CI must have chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=0)


@pytest.fixture
def page_opener(browser):
    """A function that opens a page offline at phone size. Any error or request fails the test."""
    tab, browser_errors = browser.new_page(offline=True, viewport={"width": 360, "height": 740}), []
    tab.set_default_timeout(1000 * HANG_TIMEOUT_SECONDS)
    tab.on("pageerror", browser_errors.append)
    tab.on("console", lambda message: browser_errors.append(message.text))

    def open_page(path):
        def on_request(request):
            if request.url != path.as_uri() and not request.url.startswith("data:"):
                browser_errors.append(request.url)

        tab.on("request", on_request)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    tab.close()
    assert browser_errors == []
