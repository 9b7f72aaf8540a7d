"""Every kind of page, on two phones and a laptop. faults.js does the looking."""

from pathlib import Path

import numpy as np
import pytest

import trigrad
from trigrad.bench.results import load_benchmark
from trigrad.report.page import _environment

WIDTHS = (320, 390, 1280)
FIND_FAULTS = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")
SAVED_BENCHMARK = Path(__file__).parents[2] / "bench" / "fixtures" / "format-1.json"
CONTROLS = "input[type=range]:visible, select:visible"


def customers():
    """Long names, and enough classes to make the tables wide."""
    spend, visits = np.random.default_rng(0).normal(size=(2, 60))
    kinds = [f"Customer segment {'ABCD'[2 * (a > 0) + (b > 0)]}" for a, b in np.c_[spend, visits]]
    return {"spend in the last twelve months": spend, "visits": visits, "segment": kinds}


def spring(params, xp):
    return xp.sum((params["ends"][1:] - params["ends"][:-1] - 1) ** 2) / 2


RESULTS = {
    "explain": lambda: trigrad.explain("x*y + sin(x)", at="x=2,y=3"),
    "explain forward": lambda: trigrad.explain("x*y + sin(x)", at="x=2,y=3", forward=True),
    "explain a Jacobian": lambda: trigrad.explain("r*cos(t), r*sin(t)", at="r=2,t=0.5"),
    "explain a Hessian": lambda: trigrad.explain("x*x*y + sin(x)", at="x=2,y=3", order=2),
    "explain a model": lambda: trigrad.explain(trigrad.MLP(hidden=2), l2=1),
    "explain an objective": lambda: trigrad.explain(
        trigrad.Objective(spring, {"ends": np.array([0.0, 2.0])})
    ),
    "fit": lambda: trigrad.fit(customers(), l2=1, steps=20),
    "compare": lambda: trigrad.compare(customers(), l2=1, steps=20),
    "benchmark": lambda: load_benchmark(SAVED_BENCHMARK),
}


def move_controls(page):
    """Send every slider and menu to its far end, as the keyboard does."""
    for control in page.locator(CONTROLS).all():
        control.press("End")


def state(page):
    values = [control.input_value() for control in page.locator(CONTROLS).all()]
    return values, page.locator("main").inner_text()


def faults_at_each_width(page):
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"At {width} px, {fault}" for fault in page.evaluate(FIND_FAULTS)]
    return faults


@pytest.mark.parametrize("kind", ["lesson", *RESULTS])
@pytest.mark.slow
def test_nothing_is_clipped_overlapping_or_out_of_reach(kind, open_page, tmp_path, request):
    path = request.getfixturevalue("lesson_file") if kind == "lesson" else tmp_path / "page.html"
    if kind in RESULTS:
        RESULTS[kind]().save(path)
    page = open_page(path)
    fresh = state(page)
    move_controls(page)
    moved = state(page)
    faults = faults_at_each_width(page) if moved != fresh else []

    page.goto("about:blank")
    page.go_back()
    assert state(page) in (fresh, moved), "After Back, the controls and the page disagree."
    faults += faults_at_each_width(page)
    assert not faults, "\n".join(dict.fromkeys(faults))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "fault"),
    [
        ("h1 { white-space: nowrap; font-size: 3rem }", "is off the screen"),
        ("h1 { height: 1rem; overflow: hidden }", "is clipped"),
        ("h1 { margin-bottom: -3.2rem }", "overlaps"),
        ("h1 { width: 3rem }", "is broken"),
        (".wide::before { content: none }", "with no cue"),
        ("th { position: static !important }", "scrolls its row names away"),
        (".cut { color: black !important }", "can be read in part"),
        ("td { min-width: 20rem }", "never shows whole"),
    ],
)
def test_a_broken_page_is_noticed(style, fault, open_page, wide_table):
    page = open_page(wide_table, width=320)
    page.add_style_tag(content=style)
    assert fault in " ".join(page.evaluate(FIND_FAULTS))


def test_the_arrow_keys_bring_a_wide_tables_last_column_into_view(open_page, wide_table):
    page = open_page(wide_table, width=320)
    assert page.evaluate(FIND_FAULTS) == []
    page.keyboard.press("Tab")
    for _ in range(100):  # a press is lost while the last one's scroll is still under way
        page.keyboard.press("ArrowRight", delay=30)
        if page.locator("td:last-child:not(.cut)").count():
            break
    assert page.locator("td:last-child").bounding_box()["x"] < 260
    assert page.get_by_role("rowheader").bounding_box()["x"] >= 0


@pytest.fixture
def wide_table(tmp_path):
    content = """{% extends "base.html" %}{% from "run-parts.html" import grid %}{% block content %}
    <h1>Speeds compared</h1>{{ grid(["model"] + ["steps/s"] * 6, [["linear"] + ["165,000"] * 6]) }}
    {% endblock %}"""
    path = tmp_path / "table.html"
    path.write_text(_environment().from_string(content).render(), encoding="utf-8")
    return path
