"""Read the limits that f must never be called outside."""

from contextlib import suppress
from typing import Any

import numpy as np

from ....core.layout import is_container
from ....core.support.errors import InputError
from ..differences.line import EntryBounds
from .arguments import Arguments


def read_bounds(bounds: Any, arguments: Arguments) -> EntryBounds:
    """Return flat limits from (lower, upper), a (low, high) pair per entry, or SciPy's `Bounds`."""
    if bounds is None:
        return EntryBounds()
    if hasattr(bounds, "lb"):
        bounds = (bounds.lb, bounds.ub)

    x, readings = arguments.x, []
    for read in (_as_lower_and_upper, _as_pairs):
        with suppress(TypeError, ValueError):
            readings.append(read(bounds, arguments))
    if not readings:
        raise InputError(
            "bounds must be (lower, upper), each None, a number or shaped like x; "
            f"or one (low, high) pair for each of x's {len(x):,} entries."
        )

    # With two entries, both readings can make sense. Then obey both.
    possible = [(low, high) for low, high in readings if EntryBounds(low, high).holds(x)]
    if not possible:
        low, high = readings[0]
        entry = int(np.argmin((low <= x) & (x <= high)))
        raise InputError(
            f"{arguments.layout.entry_name(entry)} = {x[entry]:g} lies outside its bounds, "
            f"{low[entry]:g} to {high[entry]:g}. Check at a point inside them."
        )
    lowers, uppers = zip(*possible, strict=True)
    return EntryBounds(np.max(lowers, axis=0), np.min(uppers, axis=0))


def _as_lower_and_upper(bounds: Any, arguments: Arguments) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = bounds
    return _spread(lower, arguments, -np.inf), _spread(upper, arguments, np.inf)


def _as_pairs(bounds: Any, arguments: Arguments) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.array(bounds, dtype=float).T.reshape(2, len(arguments.x))
    return _or(lower, -np.inf), _or(upper, np.inf)


def _spread(limit: Any, arguments: Arguments, default: float) -> np.ndarray:
    """A limit holds for both parts of a complex entry, and for none of a module's parameters."""
    layout, parameters = arguments.layout, len(arguments.module.varying)
    one_for_all = not is_container(limit) and np.ndim(limit) == 0
    leaves = [limit] * (len(layout.shapes) - parameters) if one_for_all else arguments.pick(limit)
    arrays = [
        np.broadcast_to(np.asarray(leaf, dtype=float), shape).ravel()
        for leaf, shape, is_complex in zip(
            [*leaves, *[None] * parameters], layout.shapes, layout.is_complex, strict=True
        )
        for _ in range(1 + is_complex)
    ]
    return _or(np.concatenate(arrays), default)


def _or(limits: np.ndarray, default: float) -> np.ndarray:
    return np.where(np.isnan(limits), default, limits)  # NumPy reads None as NaN
