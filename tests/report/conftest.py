"""Headless Chromium, for the tests of the report and the explorer."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

_OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        reason = "needs chromium on PATH; on Debian: apt-get install chromium"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_OFF_THE_NETWORK)
        yield chromium
        chromium.close()


@pytest.fixture
def page_faults():
    """What `page` did wrong. A test that provokes a fault checks this list and clears it."""
    return []


@pytest.fixture
def page(browser, page_faults):
    """A new tab. A console error, a dialog or a request to another site fails the test.

    The first address opened is the page's own site. A file may ask for nothing but itself.
    """
    sites = []

    def guard(route):
        url = urlsplit(route.request.url)
        site = url[:3] if url.scheme == "file" else url[:2]
        sites.append(site)
        if site == sites[0]:
            route.continue_()
        else:
            page_faults.append(f"request to {route.request.url}")
            route.abort()

    def logged(message):
        if message.type == "error":
            page_faults.append(f"console: {message.text}")

    def dismiss(dialog):
        page_faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.route("**/*", guard)
        tab = context.new_page()
        tab.on("console", logged)
        tab.on("dialog", dismiss)
        tab.on("pageerror", lambda error: page_faults.append(f"script: {error}"))
        yield tab
    assert page_faults == []
