"""Open our pages in headless Chromium, where any console error or network request is a failure."""

import os
import shutil

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def unavailable(reason):
    if os.environ.get("TRIGRAD_REQUIRE_BROWSER") == "1":
        pytest.fail(f"TRIGRAD_REQUIRE_BROWSER is set, but {reason}.", pytrace=False)
    pytest.skip(f"Pages are not tested in a browser: {reason}.")


@pytest.fixture(scope="module")  # Playwright holds an event loop, which other tests must not see
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        unavailable("chromium is not on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("playwright is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Return a function from an HTML file, and a window width, to a Playwright page."""
    faults, pages = [], []

    def open_page(path, width=1280):
        address = path.resolve().as_uri()
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        pages.append(page)

        def on_console(message):
            if message.type == "error":
                faults.append(f"console error: {message.text}")

        def on_request(request):
            if request.url != address and not request.url.startswith("data:"):
                faults.append(f"request: {request.url}")

        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(f"uncaught: {error}"))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.evaluate("0")  # events are delivered only during a call
        page.close()
    assert not faults
