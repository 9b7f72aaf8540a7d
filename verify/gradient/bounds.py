"""Read the limits that f must never be called outside."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...core.support.errors import InputError
from .layout import Layout, WrongShape, is_branch


def read_bounds(bounds: Any, layout: Layout, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return flat limits from (lower, upper), a (low, high) pair per entry, or SciPy's `Bounds`."""
    if bounds is None:
        bounds = (None, None)
    elif hasattr(bounds, "lb"):
        bounds = (bounds.lb, bounds.ub)

    readings = []
    for read in (_as_lower_and_upper, _as_pairs):
        with suppress(TypeError, ValueError, WrongShape):
            readings.append(read(bounds, layout))
    if not readings:
        raise InputError(
            "bounds must be (lower, upper), each None, a number or shaped like x; "
            f"or one (low, high) pair for each of x's {layout.size:,} entries."
        )

    # With two entries, both readings can make sense. Then obey both.
    possible = [(low, high) for low, high in readings if np.all((low <= x) & (x <= high))]
    if not possible:
        low, high = readings[0]
        entry = int(np.argmin((low <= x) & (x <= high)))
        raise InputError(
            f"{layout.locate(entry)[0]} = {x[entry]:g} lies outside its bounds, "
            f"{low[entry]:g} to {high[entry]:g}. Check at a point inside them."
        )
    lowers, uppers = zip(*possible, strict=True)
    return np.max(lowers, axis=0), np.min(uppers, axis=0)


def _as_lower_and_upper(bounds: Any, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = bounds
    return _spread(lower, layout, -np.inf), _spread(upper, layout, np.inf)


def _as_pairs(bounds: Any, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.array(bounds, dtype=float).T.reshape(2, layout.size)
    return _or(lower, -np.inf), _or(upper, np.inf)


def _spread(limit: Any, layout: Layout, default: float) -> np.ndarray:
    one_for_all = not is_branch(limit) and np.ndim(limit) == 0
    leaves = [limit] * len(layout.parts) if one_for_all else layout.leaves(limit)
    arrays = [
        np.broadcast_to(np.asarray(leaf, dtype=float), part.shape).ravel()
        for leaf, part in zip(leaves, layout.parts, strict=True)
    ]
    return _or(np.concatenate(arrays), default)


def _or(limits: np.ndarray, default: float) -> np.ndarray:
    return np.where(np.isnan(limits), default, limits)  # NumPy reads None as NaN
