"""Choose points close to x: a wrong formula can be right at one point."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..calling.derivatives import DerivativeFunction
from ..differences.line import away_from_zero, rounded
from .point import PointCheck


def neighbours(
    here: PointCheck, claimed: DerivativeFunction | None = None, tries: int | None = None
) -> Iterator[PointCheck]:
    """Yield points close to x where f and the derivative have values, likeliest first."""
    x, rng = here.x, here.operation.rng
    for distance in islice(_distances(here), tries):
        move = distance * away_from_zero(rng, len(x))
        # An entry at zero moves up: domains such as log's lie on that side.
        moved = moved_from(here, np.where(np.abs(x) > distance, move, np.abs(move)))
        if point := PointCheck.at(claimed or here.claimed, moved):
            yield point


def _distances(here: PointCheck) -> Iterator[np.ndarray]:
    size = _sizes(here)
    yield max(0.02, 16 * here.operation.arguments.eps) * size  # half precision has no point closer
    # Then further, for a derivative to rise above the noise; then closer, for a narrow domain.
    own = np.where(here.x == 0, 1e-4, np.abs(here.x))
    yield from (0.4 * np.maximum(size, 1), 0.3 * size, 1e-4 * own, 1e-8 * own)


def _sizes(here: PointCheck) -> np.ndarray:
    """Guess each entry's scale. A tiny one is taken for a zero, unless f is steep along it."""
    size = np.ones_like(here.x)
    for check in here.on_axes:
        if abs(here.x[check.line.entry]) <= 1e-6:
            steepest = np.max(np.abs(check.measured.value))
            run = np.max(np.abs(here.value)) / steepest  # the step that would double f
            if 0 < run < 1e-3 and np.max(check.measured.error) < 1e-2 * steepest:
                size[check.line.entry] = run
    return np.where(np.abs(here.x) > 1e-6, np.abs(here.x), np.maximum(np.abs(here.x), size))


def moved_from(start: PointCheck, move: np.ndarray) -> np.ndarray:
    """Return a point within the bounds, which the dtype of x can hold."""
    x, box = start.x, start.f.box
    point = rounded(x + box.inward(x, move), start.operation.arguments.eps)
    return point if box.holds(point) else np.clip(point, box.lower, box.upper)


def with_even_outputs(here: PointCheck, near: PointCheck) -> PointCheck | None:
    """Weight the outputs anew, if some are so large that the sum hides the others."""
    upstream = here.operation.upstream
    if upstream is None or len(upstream) == 1:
        return None
    size = np.maximum(np.abs(near.outputs - here.outputs), 1e-3 * np.abs(near.outputs))
    floor = max(1e-6, here.operation.eps_in(here.claimed.convention)) * size.max()
    size = np.where(size > 1e-6 * floor, np.maximum(size, floor), size.max())
    if size.max() <= 1e3 * size.min():
        return None
    operation = here.operation.with_upstream(upstream * size.min() / size)
    return PointCheck.at(replace(here.claimed, operation=operation), near.x, near.outputs)
