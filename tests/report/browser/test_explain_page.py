import pytest

import trigrad
from trigrad.teach.explain import explain


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("explain") / "page.html"
    explain("x*y + sin(x)", at="x=2,y=3").save(path)
    return path


def words(locator):
    return " ".join(" ".join(locator.all_text_contents()).split())


def card(page):
    return words(page.locator("#steps section:visible"))


def lit_box(page):
    return words(page.locator(".box.lit text:visible"))


def test_stepping_fills_in_values_and_then_adds_up_gradients(open_page, path):
    page = open_page(path)
    assert lit_box(page) == "x value 2 y value 3"
    seen = []
    for _ in range(9):
        page.click("#step")
        seen.append(lit_box(page))
    assert seen == [
        "v₁ = x · y value 6",
        "v₂ = sin(x) value 0.9093",
        "f = v₁ + v₂ value 6.909",
        "f = v₁ + v₂ value 6.909 grad 1",
        "v₁ = x · y value 6 grad 1",
        "v₂ = sin(x) value 0.9093 grad 1",
        "x value 2 so far −0.4161",
        "x value 2 grad 2.584",
        "y value 3 grad 2",
    ]
    page.click("#back")
    assert "add to the earlier shares −0.4161" in card(page)


def test_the_slider_and_the_keyboard_move_through_the_steps(open_page, path):
    page = open_page(path)
    page.keyboard.press("ArrowLeft")
    assert "Forward pass · step 1 of 10" in card(page)
    page.fill("#slider", "6")
    page.keyboard.press("ArrowRight")  # one step, though the slider hears the key too
    assert "Backward pass · step 8 of 10" in card(page)
    page.press("#step", "Enter")
    assert "step 9 of 10" in card(page)
    page.fill("#slider", "0")
    assert page.locator(".gradient:visible").count() == 0


def test_play_runs_to_the_end_and_can_be_paused(open_page, path):
    page = open_page(path)
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.click("#play")
    page.clock.run_for(3100)
    page.click("#play")
    page.clock.run_for(60_000)
    assert "step 4 of 10" in card(page)
    page.click("#play")
    page.clock.run_for(60_000)
    assert "step 10 of 10" in card(page)
    assert page.inner_text("#play") == "Play"


def test_on_a_phone_a_large_graph_follows_the_step_and_the_page_fits(open_page, tmp_path):
    explain(trigrad.MLP(hidden=4), l2=1).save(tmp_path / "mlp.html")
    page = open_page(tmp_path / "mlp.html", width=360)
    for step in ("0", "25", page.get_attribute("#slider", "max")):
        page.fill("#slider", step)
        box, frame = (page.locator(part).bounding_box() for part in (".box.lit", "#graph"))
        for start, size in (("x", "width"), ("y", "height")):
            assert 0 <= box[start] - frame[start] <= frame[size] - box[size]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
