"""Use the lesson as a student would. `open_page` fails on any console error or request."""

import numpy as np
import pytest
from typer.testing import CliRunner

from trigrad.cli.main import app
from trigrad.report.page import framed

X_NAME, Y_NAME = "</script><img src=x>", "$y_{$ --> <b>"
X = np.array([0.0, 0, 1, 1, 2, 2, -1, 3])  # round enough that the lesson keeps its units
Y = 3 + 2 * X + np.array([1, -1, 1, -1, 1, -1, 0, 0])  # misses that leave the best line at 3 + 2x


@pytest.fixture(scope="module")
def file(browser, tmp_path_factory):  # without a browser, do not build it
    folder = tmp_path_factory.mktemp("lesson")
    np.savetxt(folder / "t.csv", np.c_[Y, X], "%g", ";", header=f"{Y_NAME};{X_NAME}", comments="")
    flags = ["--sep", ";", "--target", "1", "--out", str(folder / "t.html")]
    run = CliRunner().invoke(app, ["lesson", str(folder / "t.csv"), *flags], catch_exceptions=False)
    assert "Wrote" in run.output
    return folder / "t.html"


@pytest.fixture
def page(open_page, file):
    return open_page(file)


def word(page, name, widget="descent"):
    return page.inner_text(f"#{widget} [data-word={name}]")


def value(page, name, widget="descent"):
    return float(word(page, name, widget).replace("−", "-").replace(",", ""))


def theta(page):
    return np.array([value(page, "intercept"), value(page, "slope")])


def outlines(page, widget="descent"):
    paths = page.locator(f"#{widget} [data-mark]").all()
    return {path.get_attribute("data-mark"): path.get_attribute("d") for path in paths}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_step_takes_one_step_of_descent_in_all_three_pictures(page):
    start, before = theta(page), outlines(page)
    press(page, "Step")
    misses = start[0] + start[1] * X - Y
    expected = start - value(page, "run") * np.array([misses.mean(), (misses * X).mean()])
    assert theta(page) == pytest.approx(expected, abs=0.02)  # α is shown to three digits
    assert all(before[name] != outline for name, outline in outlines(page).items())
    press(page, "Back")
    assert outlines(page) == before


def test_play_runs_pauses_and_stops_at_the_end(page):
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    press(page, "Play")
    page.clock.run_for(1000)
    press(page, "Pause")
    paused = value(page, "frame")
    page.clock.run_for(1000)
    assert 0 < paused == value(page, "frame")
    press(page, "Play")
    page.clock.run_for(60_000)
    assert word(page, "frame") == page.get_attribute("#step", "max")
    assert page.inner_text("[data-does=play]") == "Play"
    press(page, "Reset")
    assert word(page, "frame") == "0"


def test_the_rate_goes_from_too_slow_to_divergence_by_keyboard(page):
    start = value(page, "loss")
    page.press("#step", "End")
    page.press("#rate", "Home")
    regimes = {}
    for _ in range(int(page.get_attribute("#rate", "max")) + 1):
        regimes.setdefault(word(page, "regime").split(":")[0], value(page, "run"))
        page.keyboard.press("ArrowRight")
    assert list(regimes) == ["Too slow", "Good", "Overshoots", "At the limit", "Diverges"]
    limit = 2 / np.linalg.eigvalsh([[1, X.mean()], [X.mean(), np.mean(X**2)]])[-1]
    assert regimes["At the limit"] == pytest.approx(limit, rel=1e-3)
    assert page.inner_text("#limit") == f"limit {limit:.3g}"
    page.fill("#step", "3")
    assert value(page, "loss") > start


def test_the_best_slope_puts_the_moving_dot_on_the_star(page):
    before = outlines(page, "tilt")
    page.fill("#slope", str(int(page.get_attribute("#slope", "max")) // 2))
    assert (value(page, "frame", "tilt"), value(page, "loss", "tilt")) == (2, 6 / (2 * 8))
    assert all(before[name] != outline for name, outline in outlines(page, "tilt").items())
    # The script's layer lines up with Matplotlib's drawing beneath it.
    star, dot = (
        page.locator(f"#tilt {it}").bounding_box() for it in ("[id$=best]", ".here >> nth=1")
    )
    for edge, size in (("x", "width"), ("y", "height")):
        assert dot[edge] + dot[size] / 2 == pytest.approx(star[edge] + star[size] / 2, abs=2)


def test_the_page_still_works_in_a_notebooks_frame(open_page, file, tmp_path):
    notebook = tmp_path / "notebook.html"
    cell = framed(file.read_text(encoding="utf-8"), "Lesson")
    notebook.write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    frame = open_page(notebook).frames[1]
    frame.get_by_role("link", name="Gradient descent").click()
    press(frame, "Step")
    assert word(frame, "frame") == "1"


def test_column_names_stay_text(page):
    assert f"{Y_NAME} from {X_NAME}" in page.inner_text("#chapter-1")
    assert page.locator("img").count() == 0


def test_every_chapter_has_a_described_picture_and_fits_a_phone(open_page, file):
    page = open_page(file, width=360)
    for chapter in range(1, 7):
        pictures = page.locator(f"#chapter-{chapter} figure > svg").all()
        assert pictures and all(picture.get_attribute("aria-label") for picture in pictures)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
