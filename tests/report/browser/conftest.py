"""Open our pages in headless Chromium, where any console error or network request is a failure."""

import os
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from trigrad.cli.main import app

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


@pytest.fixture(scope="session")
def lesson_file(tmp_path_factory):
    """A lesson on a small table, which lies beside it, whose column names look like markup."""
    x = np.array([0.0, 0, 1, 1, 2, 2, -1, 3])  # round enough that the lesson keeps its units
    y = 3 + 2 * x + np.array([1, -1, 1, -1, 1, -1, 0, 0])  # the best line stays 3 + 2x
    table = tmp_path_factory.mktemp("lesson") / "t.csv"
    header = "$y_{$ --> <b>;</script><img src=x>"
    np.savetxt(table, np.c_[y, x], "%g", ";", header=header, comments="")
    flags = ["--sep", ";", "--target", "1", "--out", str(table.with_suffix(".html"))]
    run = CliRunner().invoke(app, ["lesson", str(table), *flags], catch_exceptions=False)
    assert "Wrote" in run.output
    return table.with_suffix(".html")
