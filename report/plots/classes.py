"""Pictures of a classifier."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ..figures import COLOURS, INK, series_style
from .chart import distinct, label
from .rows import Shown, dots, groups, over_plane, principal_directions, regions, span

MOST_NAMED = 12  # classes that the axes of a confusion matrix have room for


def draw(shown: Shown, axes: Axes, *, is_linear: bool = False) -> str:
    """Draw the decision boundary wherever a flat picture can show it truly."""
    features, count = len(shown.names), len(_classes(shown))
    if features <= 2 and count <= len(COLOURS):
        return (probabilities if features == 1 else boundary)(shown, axes)
    return (edge_on if is_linear and count <= 3 else confusion)(shown, axes)


def probabilities(shown: Shown, axes: Axes) -> str:
    x, names, actual = span(shown.X[:, 0], 200), _classes(shown), _numbers(shown, shown.y)
    chances = _chances(shown, x[:, None])
    for number, name in enumerate(distinct(names)):
        style = series_style(number) | {"markevery": [], "markersize": 4.5}
        axes.plot(x, chances[:, number], label=name, **style)
        rows = shown.X[actual == number, 0]
        dots(axes, rows, np.full(len(rows), -0.06 * (number + 1)), number)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    label(axes, "Class probabilities", shown.names[0], "probability")
    return "The probability that the model gives each class. The rows lie beneath, by true class."


def boundary(shown: Shown, axes: Axes) -> str:
    _draw_boundary(shown, shown.X, lambda points: points, axes)
    label(axes, "Decision boundary", shown.names[0], shown.names[1])
    return "Each row is marked with its true class, and each region with the class predicted there."


def edge_on(shown: Shown, axes: Axes) -> str:
    """Up to three linear classes differ along just two directions, so one plane shows them all."""
    mean, sd = shown.X.mean(axis=0), shown.X.std(axis=0)
    standard = (shown.X - mean) / np.where(sd > 0, sd, 1)
    slopes = shown.fit.coefficients.reshape(len(shown.fit.terms), -1)[-len(sd) :].T * sd
    deciding = slopes if len(slopes) == 1 else slopes[1:] - slopes[0]
    # Two classes need one direction. The other is then the data's widest, at right angles to it.
    plane = np.linalg.qr(np.vstack([deciding, principal_directions(standard)])[:2].T).Q.T
    plane[0] *= np.copysign(1, plane[0] @ deciding[0])  # the second class lies to the right
    _draw_boundary(shown, standard @ plane.T, lambda points: mean + points @ plane * sd, axes)
    second = "second deciding direction" if len(deciding) == 2 else "widest other direction"
    label(axes, "Decision boundary", "deciding direction (standard deviations)", second)
    return (
        f"The {len(sd):,} features, seen from where the boundary is edge-on: every row lies in the "
        "region of its predicted class, and is marked with its true one."
    )


def confusion(shown: Shown, axes: Axes) -> str:
    names = distinct(_classes(shown))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (_numbers(shown, shown.y), _numbers(shown, shown.predicted)), 1)
    axes.imshow(counts, cmap="Blues", aspect="auto", interpolation="none")
    if len(names) <= MOST_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > counts.max() / 2 else INK
            axes.text(
                column, row, f"{counts[row, column]}", ha="center", va="center", c=colour, size=8
            )
    what = shown.target if len(names) <= MOST_NAMED else "class, numbered in order"
    label(axes, "Confusion matrix", f"predicted {what}", f"actual {what}")
    return "No flat picture shows this boundary, so rows are counted: the diagonal has those right."


def _draw_boundary(
    shown: Shown, points: np.ndarray, to_rows: Callable[[np.ndarray], np.ndarray], axes: Axes
) -> None:
    chances = partial(_chances, shown)
    regions(axes, *over_plane(points, lambda grid: np.log(chances(to_rows(grid)) + 1e-300)))
    groups(axes, points, _numbers(shown, shown.y), list(_classes(shown)))


def _chances(shown: Shown, rows: np.ndarray) -> np.ndarray:
    return shown.fit.predict_encoded(rows, probabilities=True)


def _classes(shown: Shown) -> np.ndarray:
    assert shown.fit.classes is not None
    return shown.fit.classes


def _numbers(shown: Shown, labels: np.ndarray) -> np.ndarray:
    return np.searchsorted(_classes(shown), labels)
