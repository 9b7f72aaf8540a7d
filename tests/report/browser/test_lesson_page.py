"""Use the lesson as a student would. `open_page` fails on any console error or request."""

import numpy as np
import pytest

from trigrad.report.page import framed


@pytest.fixture
def page(open_page, lesson_file):
    return open_page(lesson_file)


@pytest.fixture
def table(lesson_file):
    """The columns' names, y and x."""
    header, *rows = lesson_file.with_suffix(".csv").read_text().splitlines()
    return header.split(";"), *np.loadtxt(rows, delimiter=";").T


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
    page.locator("#descent").get_by_role("button", name=name, exact=True).click()


def test_step_takes_one_step_of_descent_in_all_three_pictures(page, table):
    _, Y, X = table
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
    assert page.inner_text("#descent [data-does=play]") == "Play"
    press(page, "Reset")
    assert word(page, "frame") == "0"


def test_the_rate_goes_from_too_slow_to_divergence_by_keyboard(page, table):
    X = table[2]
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


def test_a_function_steps_forwards_and_then_backwards(page):
    def column(name):
        return [word(page, f"{name}{row}", "modes") for row in range(6)]

    for _ in range(4):
        page.click("#modes [data-does=step]")
    assert "That is ∂f/∂a" in word(page, "said", "modes")
    assert column("value")[:4] == ["dropped"] * 4
    page.select_option("#modes select", label="Reverse mode")
    assert column("value") == ["stored: 2", "stored: 3", "", "", "", ""]
    page.press("#pass-step", "End")
    assert column("slope")[:2] == ["0.374", "0.2895"]  # (3 + cos 2, 2) / (6 + sin 2)


def test_the_page_still_works_in_a_notebooks_frame(open_page, lesson_file, tmp_path):
    notebook = tmp_path / "notebook.html"
    cell = framed(lesson_file.read_text(encoding="utf-8"), "Lesson")
    notebook.write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    frame = open_page(notebook).frames[1]
    frame.get_by_role("link", name="Gradient descent").click()
    press(frame, "Step")
    assert word(frame, "frame") == "1"


def test_column_names_stay_text(page, table):
    assert " from ".join(table[0]) in page.inner_text("#chapter-1")
    assert page.locator("img").count() == 0


def test_every_chapter_has_a_described_picture(page):
    for chapter in range(1, 7):
        pictures = page.locator(f"#chapter-{chapter} figure > svg").all()
        assert pictures and all(picture.get_attribute("aria-label") for picture in pictures)


@pytest.mark.parametrize("width", [320, 360])
def test_the_pictures_hold_still_at_every_rate_and_step(open_page, lesson_file, width):
    heights = open_page(lesson_file, width).evaluate("""() => {
      const [rate, step] = document.querySelectorAll("#descent input"), heights = new Set();
      for (let i = 0; i <= rate.max; i++) for (let j = 0; j <= step.max; j += 10) {
        [rate.value, step.value] = [i, j];
        step.dispatchEvent(new Event("input", { bubbles: true }));
        heights.add(step.closest(".controls").offsetHeight);
      }
      return [...heights];
    }""")
    assert len(heights) == 1
