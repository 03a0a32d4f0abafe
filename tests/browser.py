"""Headless Chromium for tests that open a page: `from tests.browser import page`."""

import shutil
from urllib.parse import urlsplit

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


@pytest.fixture
def page():
    """A Playwright page. Requests to other machines are blocked, and fail the test."""
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    outside = []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        context = browser.new_context(viewport={"width": 1280, "height": 900})
        context.route(lambda url: urlsplit(url).hostname not in (None, "localhost", "127.0.0.1"), block)
        yield context.new_page()
        browser.close()
    assert not outside, f"The page asked other machines for {outside}"


@pytest.fixture
def complaints(page):
    """The console's errors and warnings, and uncaught exceptions. Any that the test leaves in the list fail it."""
    found = []
    page.context.on("console", lambda message: message.type in ("error", "warning") and found.append(message.text))
    page.context.on("weberror", lambda fault: found.append(str(fault.error)))
    yield found
    assert not found
