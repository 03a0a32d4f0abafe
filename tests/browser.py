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
        opened = browser.new_page(viewport={"width": 1280, "height": 900})
        opened.route(lambda url: urlsplit(url).hostname not in (None, "localhost", "127.0.0.1"), block)
        yield opened
        browser.close()
    assert not outside, f"The page asked other machines for {outside}"
