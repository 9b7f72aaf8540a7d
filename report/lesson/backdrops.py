"""The two backdrops that chapters 2 and 3 keep coming back to."""

import numpy as np
from matplotlib.axes import Axes

from ...teach.lesson import Lesson
from ..figures import INK
from ..plots.chart import label
from ..plots.path import contours
from ..plots.rows import dots, span
from .wording import x_meaning

MOST_DOTS = 120  # each may get a residual of its own


def shown_rows(lesson: Lesson) -> tuple[np.ndarray, np.ndarray]:
    rows = lesson.material.spread_rows(MOST_DOTS)
    return lesson.bowl.x[rows], lesson.bowl.y[rows]


def draw_rows(lesson: Lesson, axes: Axes, title: str) -> str:
    """Draw the rows. Return a note for the caption if some are left out."""
    x, y = shown_rows(lesson)
    dots(axes, x, y)
    axes.set(xlim=span(x, 2), ylim=span(y, 2, margin=0.2))
    name = lesson.material.y_name
    label(axes, title, f"x = {x_meaning(lesson)}", name if name == "y" else f"y = {name}")
    return f" Shown: {len(x)} of the {len(lesson.bowl.x):,} rows." * (len(x) < len(lesson.bowl.x))


def draw_bowl(lesson: Lesson, axes: Axes, title: str) -> None:
    bowl = lesson.bowl
    contours(axes, bowl.intercepts, bowl.slopes, bowl.losses)
    axes.plot(*bowl.best, "*", color=INK, markersize=10, gid="best")
    label(axes, title, "θ₀, the intercept", "θ₁, the slope")
