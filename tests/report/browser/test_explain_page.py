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


def test_each_forward_pass_starts_afresh_and_gives_every_node_a_tangent(open_page, tmp_path):
    explain("x*y, sin(x)", at="x=2,y=3", forward=True).save(tmp_path / "forward.html")
    page, seen = open_page(tmp_path / "forward.html"), []
    for step in "0124567":
        page.fill("#slider", step)
        seen.append(lit_box(page))
        assert (page.locator(".value:visible").count() == 2) == (step in "04")
    assert seen == [
        "x value 2 tangent 1 y value 3 tangent 0",
        "f₁ = x · y value 6 tangent 3",
        "f₂ = sin(x) value 0.9093 tangent −0.4161",
        "x value 2 tangent 0 y value 3 tangent 1",
        "f₁ = x · y value 6 tangent 2",
        "f₂ = sin(x) value 0.9093 tangent 0",
        "",
    ]
    assert "Jacobian [ 3 2] [−0.4161 0]" in card(page)


def is_inside(page, part, frame):
    inner, outer = page.locator(part).bounding_box(), frame
    axes = ("x", "width"), ("y", "height")
    return all(0 <= inner[at] - outer[at] <= outer[size] - inner[size] for at, size in axes)


def test_a_network_is_whole_on_a_laptop_and_can_be_followed_on_a_phone(open_page, tmp_path):
    explain(trigrad.MLP(hidden=2)).save(tmp_path / "mlp.html")
    page = open_page(tmp_path / "mlp.html")
    assert is_inside(page, "#graph svg", page.locator("#graph").bounding_box())

    screen = {"x": 0, "y": 0, "width": 320, "height": 568}
    page.set_viewport_size({"width": 320, "height": 568})
    page.locator("#stepper").evaluate("stepper => stepper.scrollIntoView()")
    for step in ("0", "11", page.get_attribute("#slider", "max")):
        page.fill("#slider", step)
        assert is_inside(page, ".box.lit", page.locator("#graph").bounding_box())
        assert all(is_inside(page, part, screen) for part in ("#step", ".total", "#graph"))
    assert page.inner_text(".total").startswith("∂J/∂θ = [")

    before = page.input_value("#slider"), page.locator("#graph").evaluate("g => g.scrollLeft")
    page.press("#graph", "ArrowLeft")
    page.wait_for_function(f"document.querySelector('#graph').scrollLeft < {before[1]}")
    assert page.input_value("#slider") == before[0]

    ways = [cell.bounding_box() for cell in page.locator("#gradients td").all()[1:4]]
    assert len({way["y"] for way in ways}) == 1
    assert ways[-1]["x"] + ways[-1]["width"] <= 320
