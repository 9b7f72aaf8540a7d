"""An interval that holds a derivative, from the values of f alone."""

from collections.abc import Callable

import numpy as np

from ...core.support.constants import EPS
from .calling import Budget, UserFunction
from .layout import Layout
from .measure import measure
from .objective import Line, Objective
from .slope import Claim


def derivative_bounds(
    f: Callable[[np.ndarray], float], x: np.ndarray, direction: np.ndarray
) -> tuple[float, float]:
    """Return (low, high) around the derivative of t ↦ f(x + t·direction) at t = 0.

    At a kink the interval spans both one-sided derivatives. It is infinite where nothing can
    be measured.
    """
    x, direction = np.asarray(x, float).ravel(), np.asarray(direction, float).ravel()
    moving = np.flatnonzero(direction)
    if not len(moving):
        return 0.0, 0.0
    unbounded = np.full(len(x), np.inf)
    function = UserFunction(f, "f", Layout(x, "x"), (), 0, Budget())
    flat = Objective(function, lambda y: np.array([y], float), 1, EPS, -unbounded, unbounded)
    with np.errstate(all="ignore"):
        if len(moving) == 1:
            line, speed = Line.axis(flat, x, flat(x), int(moving[0])), direction[moving[0]]
        else:
            speed = np.max(np.abs(direction) / np.maximum(np.abs(x), 1))
            line = Line(flat, x, flat(x), slice(0, len(x)), direction / speed)
        slope = measure(line, Claim(np.array([np.nan])))
    if not slope.known[0]:
        return -np.inf, np.inf
    value, error = speed * slope.value[0], abs(speed) * slope.error[0]
    return float(value - error), float(value + error)
