"""The pictures that move. Every frame is worked out here; the page's script only picks one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from ...teach.lesson import Lesson
from ...teach.lesson.rates import RateRun
from ..figures import GREY, svg
from ..plots.chart import Chart, Picture, alone, label
from .backdrops import draw_bowl, draw_rows, shown_rows
from .wording import number, parameter

POINTS_PER_INCH = 72  # the unit of Matplotlib's SVG
REGIMES = {
    "slow": "Too slow: it heads downhill, but {}.",
    "good": "Good: it heads downhill, and {}.",
    "overshoots": "Overshoots: it zig-zags, and {}.",
    "bounces": "At the limit: it bounces between the walls for ever.",
    "diverges": "Diverges: each swing is wider than the last.",
}


@dataclass(frozen=True)
class Widget:
    pictures: list[Picture]
    runs: list[dict[str, Any]]  # in the form that lesson.js describes
    first_run: int = 0
    first_frame: int = 0


class Overlay:
    """A chart with a layer of empty paths over its axes, for the script to fill in."""

    def __init__(self, chart: Chart, **layers: str) -> None:
        """`layers` gives each path's name and its CSS class."""
        sheet, caption = alone(chart)
        backdrop, axes = svg(sheet, caption), sheet.axes[0]  # drawing settles the layout
        self.limits = np.array([axes.get_xlim(), axes.get_ylim()]).T
        box, page = axes.get_position(), sheet.get_size_inches() * POINTS_PER_INCH
        self.size = box.size * page
        paths = (Markup('<path data-mark="{}" class="{}"/>').format(*it) for it in layers.items())
        # A nested <svg> clips whatever leaves the axes.
        layer = Markup('<svg x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}">{}</svg>').format(
            box.x0 * page[0], (1 - box.y1) * page[1], *self.size, Markup().join(paths)
        )
        self.picture = Picture(backdrop.rpartition("</svg>")[0] + layer + Markup("</svg>"), caption)

    def points(self, x: Any, y: Any) -> list[str]:
        """Turn the data's coordinates into the layer's, in which y runs downwards."""
        share = (np.column_stack([x, y]) - self.limits[0]) / (self.limits[1] - self.limits[0])
        return [f"{a * self.size[0]:.1f},{(1 - b) * self.size[1]:.1f}" for a, b in share]

    def dot(self, x: float, y: float) -> str:
        return f"M{self.points(x, y)[0]}h0"

    def line(self, function: Callable[[np.ndarray], np.ndarray]) -> str:
        ends = self.limits[:, 0]
        return "M{}L{}".format(*self.points(ends, function(ends)))


def tilt(lesson: Lesson) -> Widget:
    """Chapter 2: a slider for θ₁ moves the line, its residuals, and a dot on each picture of J."""
    bowl, (x, y) = lesson.bowl, shown_rows(lesson)

    def rows(axes: Axes) -> str:
        note = draw_rows(lesson, axes, "The line and its residuals")
        return "Each thin stroke is a residual: how far the line misses that row." + note

    def parabola(axes: Axes) -> str:
        axes.plot(bowl.slopes, bowl.parabola)
        axes.set_ylim(-0.04 * bowl.parabola.max())
        label(axes, "J as a function of θ₁", "θ₁, the slope", "cost J")
        return "Each line on offer is one point on this parabola. The best is at the bottom."

    def landscape(axes: Axes) -> str:
        draw_bowl(lesson, axes, "J as a function of θ₀ and θ₁")
        axes.axvline(bowl.best[0], color=GREY, linestyle="--", linewidth=1)
        return "The bowl from above; darker is lower. The parabola is the cut along the dashes."

    data = Overlay(rows, residuals="residuals", line="line")
    curve, plane = Overlay(parabola, cost="here"), Overlay(landscape, theta="here")
    frames = []
    for slope, cost in zip(bowl.slopes, bowl.parabola, strict=True):
        theta = np.array([bowl.best[0], slope])
        misses = zip(data.points(x, y), data.points(x, bowl.line(theta, x)), strict=True)
        marks = {
            "line": data.line(lambda x, theta=theta: bowl.line(theta, x)),
            "residuals": "".join(f"M{row}L{on_line}" for row, on_line in misses),
            "cost": curve.dot(slope, cost),
            "theta": plane.dot(*theta),
        }
        words = {"frame": parameter(lesson, slope), "loss": number(cost, 4)}
        frames.append({"marks": marks, "words": words})
    run = {"words": {}, "frames": frames}
    return Widget([data.picture, curve.picture, plane.picture], [run], 0, len(frames) // 3)


def descent(lesson: Lesson) -> Widget:
    """Chapter 3: a run for each rate, on the contours, the data and the loss curve at once."""
    bowl, trials = lesson.bowl, lesson.rates.trials

    def landscape(axes: Axes) -> str:
        draw_bowl(lesson, axes, "The path of θ")
        return "The steps so far are bold, and those to come are faint. The star is the minimum."

    def rows(axes: Axes) -> str:
        note = draw_rows(lesson, axes, "The line at this step")
        axes.plot(axes.get_xlim(), bowl.line(bowl.best, np.array(axes.get_xlim())), "--", c=GREY)
        return "The line that θ now stands for. The dashed one is the best." + note

    def losses(axes: Axes) -> str:
        steps, start = len(trials[0].loss) - 1, trials[0].loss[0]
        axes.axhline(bowl.least, color=GREY, linestyle="--")
        axes.set(xlim=(-1, steps + 1), ylim=(-0.06 * start, 2 * start))
        label(axes, "The cost at each step", "step", "cost J")
        return "The loss curve. The dashes mark the least that any line can reach."

    plane = Overlay(landscape, path_ahead="ahead", path="trail", path_stops="stops", theta="here")
    data = Overlay(rows, line="line")
    curve = Overlay(losses, loss_ahead="ahead", loss="trail", cost="here")

    def frame(trial: RateRun, step: int) -> dict[str, Any]:
        theta, loss = trial.theta[step], trial.loss[step]
        marks = {
            "theta": plane.dot(*theta),
            "line": data.line(lambda x: bowl.line(theta, x)),
            "cost": curve.dot(step, loss),
        }
        intercept, slope = (parameter(lesson, entry) for entry in theta)
        words = {"frame": step, "intercept": intercept, "slope": slope, "loss": number(loss, 4)}
        return {"marks": marks, "words": words}

    def run(trial: RateRun) -> dict[str, Any]:
        steps = range(len(trial.loss))
        ending = f"arrives at step {trial.arrival}" if trial.arrival else "does not arrive in time"
        words = {"run": number(trial.lr), "regime": REGIMES[trial.regime].format(ending)}
        # Far above the picture a browser may drop the whole curve, so stop it a little above.
        heights = np.minimum(trial.loss, 100 * trial.loss[0])
        trails = {"path": plane.points(*trial.theta.T), "loss": curve.points(steps, heights)}
        return {"words": words, "trails": trails, "frames": [frame(trial, step) for step in steps]}

    pictures = [plane.picture, data.picture, curve.picture]
    return Widget(pictures, [run(trial) for trial in trials], trials.index(lesson.rates.steady))
