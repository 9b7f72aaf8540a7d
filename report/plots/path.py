"""The descent's path on the contours of the loss."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ...fitting.result import Fit
from ..figures import BLUE, GREY, INK, VERMILION
from .chart import Chart, distinct, label

Loss = Callable[[np.ndarray], float]

ASPECT = 1.5  # of the window, which keeps angles true: steps cross contours at right angles


def chart_of_path(fit: Fit) -> Chart | None:
    """Return the chart, unless θ never moved or NumPy cannot evaluate a user's loss."""
    (loss, rows), thetas = fit.problem.loss_to_plot(), _visible(fit)
    try:
        with np.errstate(all="ignore"):
            loss(thetas[0])
    except Exception:  # it was written for one framework, or needs every row
        return None
    if not np.ptp(thetas, axis=0).any():
        return None
    note = f" J is taken on {rows:,} of the rows." if rows != fit.rows_used else ""
    draw = _on_curve if len(fit.theta) == 1 else _on_contours
    return lambda axes: draw(fit, thetas, loss, axes) + note


def contours(axes: Axes, across: np.ndarray, up: np.ndarray, losses: np.ndarray) -> None:
    """Draw contours that are about evenly spaced, however steep the walls."""
    finite = losses[np.isfinite(losses)]
    shares = np.append(0, np.linspace(0.14, 0.97, 9) ** 2)  # of the picture, inside each contour
    levels = np.unique(np.quantile(finite, shares)) if finite.size else []
    if len(levels) > 1:
        shades = [(BLUE, shade) for shade in np.linspace(0.3, 0.02, len(levels) - 1)]
        axes.contourf(across, up, losses, levels, colors=[to_rgba(*shade) for shade in shades])
        axes.contour(across, up, losses, levels[1:], colors=GREY, linewidths=0.6, linestyles="-")
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]], aspect="equal")


def _visible(fit: Fit) -> np.ndarray:
    """Return the recorded θs. Of a diverged run keep the beginning, which the rest would dwarf."""
    thetas = fit.history.theta.astype(np.float64)
    if fit.status != "diverged" or len(thetas) < 3:
        return thetas
    distance = np.abs(thetas - thetas[0]).max(axis=1)
    far = np.flatnonzero(distance > 4 * distance[1 : max(2, fit.history.loss.argmin() + 1)].max())
    return thetas[: max(3, far[0])] if len(far) else thetas


def _on_curve(fit: Fit, thetas: np.ndarray, loss: Loss, axes: Axes) -> str:
    path = thetas[:, 0]
    span = np.linspace(path.min() - np.ptp(path) / 4, path.max() + np.ptp(path) / 2, 100)
    axes.plot(span, [loss(theta) for theta in span[:, None]], color=GREY)
    _trace(fit, np.column_stack([path, [loss(theta) for theta in thetas]]), axes)
    label(axes, "Path down the loss", _names(fit)[0], "loss J")
    return "The loss as a function of the one parameter, and the steps taken on it."


def _on_contours(fit: Fit, thetas: np.ndarray, loss: Loss, axes: Axes) -> str:
    origin, directions, names = np.zeros(2), np.eye(2), _names(fit)
    caption = "The descent on the contours of the loss; darker is lower."
    if thetas.shape[1] > 2:
        origin = thetas[np.argmin(fit.history.loss[: len(thetas)])]
        _, sizes, directions = np.linalg.svd(thetas - origin, full_matrices=False)
        directions, names = directions[:2], ["θ along its main direction", "θ along its second"]
        held = (sizes[:2] ** 2).sum() / (sizes**2).sum()
        caption += (
            f" θ has {thetas.shape[1]:,} entries, so this is a slice through the best θ, in the "
            f"plane that holds {held:.1%} of the path's spread."
        )
    path = (thetas - origin) @ directions.T
    middle = (path.min(axis=0) + path.max(axis=0)) / 2
    reach = 0.8 * max(np.ptp(path[:, 0]) / ASPECT, np.ptp(path[:, 1]))
    size = thetas.shape[1]  # a narrow valley needs a fine grid, which a large model cannot afford
    side = np.linspace(-reach, reach, 61 if size == 2 else 31 if size < 2000 else 13)
    across, up = middle[0] + ASPECT * side, middle[1] + side
    losses = [[loss(origin + np.dot([a, b], directions)) for a in across] for b in up]
    contours(axes, across, up, np.array(losses))
    axes.set_anchor("N")  # centred, a window of fixed shape can push its title off the page
    _trace(fit, path, axes)
    label(axes, "Path on the contours of J", *names[:2])
    return caption


def _trace(fit: Fit, path: np.ndarray, axes: Axes) -> None:
    axes.plot(*path.T, color=VERMILION, marker="o" if len(path) < 2000 else "", markersize=2.5)
    axes.plot(*path[0], "o", color=INK, markerfacecolor="white", label="start")
    last = f"step {fit.history.steps[len(path) - 1]:,}"
    if fit.status == "diverged":
        axes.plot(*path[-1], "X", color=INK, markersize=8, label=f"{last}, diverging")
    else:
        axes.plot(*path[-1], "D", color=INK, markersize=5, label=last)


def _names(fit: Fit) -> list[str]:
    names = distinct(map(fit.problem.parameter_name, range(min(2, len(fit.theta)))))
    scaled = "" if fit.scale == "none" else ", scaled"
    return [f"θ{digit} ({name}{scaled})" for digit, name in zip("₀₁", names, strict=False)]
