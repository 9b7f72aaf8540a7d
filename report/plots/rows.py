"""What the pictures of a fit share: the rows to draw, and the plane to draw them in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from ...fitting.table_result import TableFit
from ..figures import COLOURS, series_style
from .chart import distinct

MOST_ROWS = 1000  # more would only blot the picture


@dataclass(frozen=True)
class Shown:
    """The training rows, or the same random sample of them every time."""

    fit: TableFit
    places: np.ndarray  # among the rows that the fit has kept
    X: np.ndarray

    @classmethod
    def of(cls, fit: TableFit) -> "Shown":
        X = fit.problem.data.X
        places = np.random.default_rng(0).choice(len(X), min(len(X), MOST_ROWS), replace=False)
        places.sort()
        return cls(fit, places, X[places].astype(np.float64))

    @property
    def y(self) -> np.ndarray:
        y = self.fit.problem.data.y
        assert y is not None
        return y[self.places]

    @property
    def names(self) -> Sequence[str]:
        return self.fit.problem.data.names

    @property
    def target(self) -> str:
        return self.fit.problem.data.target or "y"

    @property
    def predicted(self) -> np.ndarray:
        return self.fit.predict_encoded(self.X)


def dots(
    axes: Axes, x: np.ndarray, y: np.ndarray, series: int = 0, name: str = "", among: int = 0
) -> None:
    """Draw points, smaller if they are many, or are `among` many."""
    style = series_style(series) | {"linestyle": "", "markeredgewidth": 0}
    size, alpha = (4.5, 0.8) if max(len(x), among) < 400 else (3.2, 0.6)
    axes.plot(x, y, markersize=size, alpha=alpha, label=name, **style)


def groups(axes: Axes, points: np.ndarray, group: np.ndarray, names: Sequence[object]) -> None:
    """Draw each group of points in its own colour and shape, with a key if that stays small."""
    for number, name in enumerate(distinct(names)):
        key = name if len(names) <= len(COLOURS) else ""
        x, y = points[group == number].T
        dots(axes, x, y, number, key, among=len(points))


def span(values: np.ndarray, count: int, margin: float = 0.06) -> np.ndarray:
    """Return evenly spaced values that cover these, and a little more."""
    extra = margin * (np.ptp(values) or abs(values[0]) or 1)
    return np.linspace(values.min() - extra, values.max() + extra, count)


def over_plane(
    points: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evaluate a function of rows on a grid that covers the points."""
    across, up = np.meshgrid(span(points[:, 0], 120), span(points[:, 1], 120))
    values = function(np.column_stack([across.ravel(), up.ravel()]))
    return across, up, values.reshape(*across.shape, *values.shape[1:])


def regions(axes: Axes, across: np.ndarray, up: np.ndarray, scores: np.ndarray) -> None:
    """Tint each group's region: where its score, along the last axis, beats all the others."""
    for number in np.unique(scores.argmax(axis=-1)):
        rivals = np.delete(scores, number, axis=-1)
        if not rivals.size:
            return
        # The lead passes smoothly through 0, so its contour has no stair-steps.
        lead = scores[..., number] - rivals.max(axis=-1)
        colour = series_style(number)["color"]
        axes.contourf(across, up, lead, [0, np.inf], colors=[colour], alpha=0.13)
        if lead.min() < 0 < lead.max():
            axes.contour(across, up, lead, [0], colors="#444", linewidths=1)


def principal_directions(centred: np.ndarray) -> np.ndarray:
    """Return, as two rows, the directions in which centred rows spread most."""
    directions = np.linalg.svd(centred, full_matrices=False).Vh[:2]
    return np.pad(directions, ((0, 2 - len(directions)), (0, 0)))
