"""The pictures that stand still, in the order of the page."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...fitting.scaling.scaling import SCALED
from ...fitting.table_result import TableFit
from ...teach.lesson import Lesson
from ...teach.lesson.features import GOAL, Trajectory
from ..figures import BLUE, GREY, INK, VERMILION, backend_style, series_style
from ..plots.chart import Chart, label, log_with_zero, short, sparse_markers, step_axis, title
from ..plots.fitted import chart_of_fit
from ..plots.path import contours
from ..plots.rows import span
from .backdrops import draw_bowl
from .wording import FRAMEWORKS, number

GRID = np.linspace(-1, 1, 121)
RINGS = ("Raw features", "One engineered feature")


def by_section(lesson: Lesson) -> dict[str, list[Chart]]:
    def of_lesson(*charts: Callable[[Lesson, Axes], str]) -> list[Chart]:
        return [partial(chart, lesson) for chart in charts]

    return {
        "kinds": of_lesson(regression, classification, clustering),
        "shrinking": of_lesson(shrinking_steps),
        "simultaneous": of_lesson(simultaneous_step),
        "paths": [partial(path, trajectory) for trajectory in lesson.features.trajectories],
        "scalings": of_lesson(scalings),
        "rings": [partial(rings, *it) for it in zip(RINGS, lesson.features.rings, strict=True)],
        "polynomials": of_lesson(polynomials, overfitting),
        "step_size": of_lesson(difference_error),
        "cost": of_lesson(cost),
        "kink": of_lesson(kink),
        "rounding": of_lesson(rounding),
        "faults": of_lesson(faults),
    }


def regression(lesson: Lesson, axes: Axes) -> str:
    return _draw_fit(lesson.kinds.regression, axes, "Regression")


def classification(lesson: Lesson, axes: Axes) -> str:
    fit, commonest = lesson.kinds.classification, lesson.kinds.commonest
    material = lesson.material
    subject = material.label_name if lesson.kinds.threshold is None else material.y_name
    caption = _draw_fit(fit, axes, f"Classification of {short(subject, 16)}")
    if len(np.unique(fit.fitted)) == 1:
        return f"{caption} Here the features say so little that it puts every row in one class."
    return (
        f"{caption} It gets {_percent(fit.metrics['accuracy'])} of the rows right; always "
        f"guessing the commonest class gets {_percent(commonest)}."
    )


def clustering(lesson: Lesson, axes: Axes) -> str:
    material = lesson.material
    caption = _draw_fit(lesson.kinds.clustering, axes, "Clustering")
    x, y = (f"{short(name, 20)}, z-score" for name in (material.x_name, material.y_name))
    axes.set(xlabel=x, ylabel=y, aspect="equal")  # so the nearest centre looks it
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return f"{caption} Both axes are z-scores, which count standard deviations from the mean."


def shrinking_steps(lesson: Lesson, axes: Axes) -> str:
    trial = lesson.rates.steady
    lengths = np.linalg.norm(np.diff(trial.theta[:16], axis=0), axis=1)
    axes.bar(range(1, len(lengths) + 1), lengths)
    step_axis(axes, len(lengths))
    label(axes, "Steps shrink by themselves", "step", "length of the step, α‖∇J‖")
    return f"The first {len(lengths)} steps, all at α = {number(trial.lr)}."


def simultaneous_step(lesson: Lesson, axes: Axes) -> str:
    draw_bowl(lesson, axes, "One step, taken two ways")
    (start, right), wrong = lesson.rates.bold.theta[:2], lesson.rates.one_at_a_time
    corner = [wrong[0], start[1]]
    axes.plot(*np.array([start, right]).T, "o-", color=BLUE, markevery=[1], label="simultaneous")
    detour = np.array([start, corner, wrong]).T
    axes.plot(*detour, "s--", color=VERMILION, markevery=[2], label="one at a time")
    axes.plot(*start, "o", color=INK, markerfacecolor="white", label="start")
    return "The true step leaves at a right angle to the contour. The other lands elsewhere."


def path(run: Trajectory, axes: Axes) -> str:
    """The window holds the minimum as well as the path, and its axes share one scale."""
    ends, steps = np.vstack([run.theta, run.best]), len(run.theta) - 1
    shape = np.array([1.5, 1])
    reach = 0.75 * shape * ((np.ptp(ends, axis=0) / shape).max() or 1)
    across, up = ((ends.min(axis=0) + ends.max(axis=0)) / 2 + np.outer(GRID, reach)).T
    errors = np.stack(np.meshgrid(across, up), axis=-1) - run.best
    contours(axes, across, up, np.vecdot(errors @ run.hessian, errors) / 2)  # J less its least
    axes.plot(*run.theta.T, ".-", color=VERMILION, markersize=4)
    axes.plot(*run.theta[0], "o", color=INK, markerfacecolor="white", ms=9, label="start")
    axes.plot(*run.best, "*", color=INK, markersize=14, label="minimum")
    axes.plot(*run.theta[-1], "D", color=VERMILION, markersize=4, label=f"step {steps}")
    label(axes, SCALED[run.scale].capitalize(), "θ₀, the intercept", "θ₁, the slope")
    covered = _percent(run.covered)
    return f"At α = {number(run.lr)}, {steps} steps go {covered} of the way to the minimum."


def scalings(lesson: Lesson, axes: Axes) -> str:
    floor = GOAL / 1000
    for turn, (name, scaled) in enumerate(lesson.features.scalings.items()):
        steps = scaled.fit.history.steps
        style = sparse_markers(series_style(turn), len(steps), turn)
        shown = steps <= steps[np.argmax(np.append(scaled.left[:-1] < floor, True))]
        axes.plot(steps[shown], np.maximum(scaled.left[shown], floor / 100), label=name, **style)
        step_axis(axes, steps[-1])
    axes.axhline(GOAL, color=GREY, linewidth=1)
    axes.set(yscale="log", ylim=(floor, 3))
    label(axes, "The same run under each scaling", "step", "share of avoidable cost left")
    return "Avoidable cost is J less its minimum. The grey line marks a millionth."


def rings(heading: str, fit: TableFit, axes: Axes) -> str:
    caption = _draw_fit(fit, axes, heading)
    return f"{caption} It gets {_percent(fit.metrics['accuracy'])} of the rows right."


def polynomials(lesson: Lesson, axes: Axes) -> str:
    material, features = lesson.material, lesson.features
    x, y, training = material.x, material.y, features.is_training
    held_out = np.setdiff1d(material.spread_rows(300), np.flatnonzero(training))
    axes.plot(x[held_out], y[held_out], ".", color=GREY, alpha=0.5, label="held out")
    axes.plot(x[training], y[training], "o", color=INK, ms=5, label="training", zorder=3)
    along = span(x, 300, margin=0)
    for turn, degree in enumerate(sorted({1, features.best_degree, max(features.degrees)})):
        curve = features.degrees[degree].fit.predict_encoded(along[:, None])
        axes.plot(along, curve, label=f"degree {degree}", markersize=0, **series_style(turn))
    axes.set_ylim(*span(y, 2, margin=0.25))
    label(axes, "Polynomial fits", material.x_name, material.y_name)
    return "Each curve is fitted to the large dots alone."


def overfitting(lesson: Lesson, axes: Axes) -> str:
    degrees = lesson.features.degrees
    training, held_out = np.array(
        [(d.training_error, d.held_out_error) for d in degrees.values()]
    ).T
    axes.plot(list(degrees), training, label="training rows", **series_style(0))
    axes.plot(list(degrees), held_out, label="held-out rows", **series_style(1))
    axes.set_xticks(list(degrees))
    top = 1.1 * min(max(training.max(), held_out.max()), 4 * max(training[0], held_out[0])) or 1
    axes.set_ylim(0, top)
    label(axes, "Error against degree", "degree", "root mean squared error")
    caption = "The held-out error is the one that matters."
    if held_out.max() > top:
        caption += f" It leaves the picture, and reaches {number(held_out.max())}."
    return caption


def difference_error(lesson: Lesson, axes: Axes) -> str:
    found, floor = lesson.derivatives, 1e-17
    for turn, (name, errors) in enumerate(found.errors.items()):
        style = series_style(turn) | {"markersize": 3}
        axes.loglog(found.step_sizes, np.maximum(errors, floor), label=name, **style)
    worst = max(*found.autodiff_errors.values(), floor)
    axes.axhline(worst, color=INK, linestyle=":", label="autodiff")
    label(axes, "Finite differences", "step size δ", "relative error of the gradient")
    return "Rounding raises the left side and curvature the right. Autodiff has no δ to choose."


def cost(lesson: Lesson, axes: Axes) -> str:
    costs = lesson.derivatives.costs
    for turn, method in enumerate(costs[min(costs)]):
        times = [1000 * by_method[method].seconds for by_method in costs.values()]
        axes.loglog(list(costs), times, label=method, **series_style(turn))
    label(axes, "The cost of one gradient", "parameters, n", "milliseconds")
    return "Timed when this page was built: the median of repeated runs, after compiling."


def kink(lesson: Lesson, axes: Axes) -> str:
    z = np.array([-1.0, 0.0, 1.0])
    axes.plot(z, np.abs(z), color=INK, linewidth=4, alpha=0.3, label="abs(z)")
    for name, slope in lesson.differences.kinks["abs(z)"].reported.items():
        style = backend_style(name) | {"markevery": [0, 2], "linewidth": 2}
        axes.plot(z * 0.6, slope * z * 0.6, label=f"{FRAMEWORKS[name]}: {number(slope)}", **style)
    label(axes, "The slope of abs at 0", "z", "abs(z)")
    return "The tangent that each framework picks. Any slope from −1 to 1 is defensible."


def rounding(lesson: Lesson, axes: Axes) -> str:
    for dtype, gaps in lesson.differences.rounding.items():
        for turn, (name, gap) in enumerate(gaps.items()):
            style = sparse_markers(backend_style(name), len(gap), turn)
            axes.plot(
                np.maximum.accumulate(gap), label=FRAMEWORKS[name] * (dtype == "float64"), **style
            )
        eps = float(np.finfo(dtype).eps)
        axes.axhline(eps, color=GREY, linewidth=1)
        above = 5 * max(eps, *map(np.max, gaps.values()))
        axes.text(0.99, above, dtype, transform=axes.get_yaxis_transform(), ha="right", size=9)
    log_with_zero(axes, 1e-18, 1e-3)
    label(axes, "Gap in θ from NumPy", "step", "widest relative gap so far")
    return "The same descent in float32 and in float64. The grey lines mark one rounding in each."


def faults(lesson: Lesson, axes: Axes) -> str:
    for turn, (name, fault) in enumerate(lesson.differences.faults.items()):
        style = sparse_markers(series_style(turn), len(fault.steps), turn)
        axes.plot(fault.steps, fault.gap, label=name, **style)
        step_axis(axes, fault.steps[-1])
    log_with_zero(axes, 1e-16, 10)
    label(axes, "Wrong code, right answer", "step", "relative gap from the right θ")
    return "Both faulty runs part from the right one at once, and both find their way back."


def _draw_fit(fit: TableFit, axes: Axes, heading: str) -> str:
    """Borrow a run's own plot."""
    chart = chart_of_fit(fit)
    assert chart is not None
    caption = chart(axes)
    title(axes, heading)
    return caption


def _percent(share: float) -> str:
    """Never round a part to none or to all."""
    if share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"
