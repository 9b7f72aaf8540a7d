"""An interval that holds a derivative, where there is no claim to test."""

from collections.abc import Callable

import numpy as np

from .derivative import Claim
from .line import EntryBounds, FlatFunction, LineFunction
from .measure import measure


def derivative_bounds(
    f: Callable[[np.ndarray], float], x: np.ndarray, direction: np.ndarray
) -> tuple[float, float]:
    """Return (low, high) around the derivative of t ↦ f(x + t·direction) at t = 0.

    At a kink the interval spans both one-sided derivatives. It is infinite where nothing can
    be measured.
    """

    def evaluate(point: np.ndarray) -> np.ndarray | None:
        try:
            return np.array([f(point.copy())], float)
        except Exception:  # raising is how many functions mark the edge of their domain
            return None

    x, direction = np.asarray(x, float).ravel(), np.asarray(direction, float).ravel()
    moving = np.flatnonzero(direction)
    if not len(moving):
        return 0.0, 0.0
    flat = FlatFunction(evaluate, 1, EntryBounds())
    with np.errstate(all="ignore"):
        if len(moving) == 1:
            line, speed = LineFunction.axis(flat, x, flat(x), int(moving[0])), direction[moving[0]]
        else:
            speed = np.max(np.abs(direction) / np.maximum(np.abs(x), 1))
            line = LineFunction(flat, x, flat(x), slice(0, len(x)), direction / speed)
        found = measure(line, Claim(np.array([np.nan]), np.array([np.nan]), 0.0))
    if not found.known[0]:
        return -np.inf, np.inf
    value, error = speed * found.value[0], abs(speed) * found.error[0]
    return float(value - error), float(value + error)
