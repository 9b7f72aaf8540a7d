"""Tell a minimum from the other places where a gradient vanishes."""

import numpy as np

from .hessian import Hessian, along, gradient_at, largest_ratio
from .run import Outcome, Point


def false_minimum(hessian: Hessian, start: Point, end: Point) -> Outcome | None:
    """Say what the end is, if it is not a minimum. The Hessian is the one there."""
    # Solving for a random vector finds a direction that curves down, or else the flattest.
    probe = np.random.default_rng(1).standard_normal(len(end.theta))
    direction = along(hessian.axes, hessian.solve(probe, 1e-2 / np.sqrt(len(probe))).vector)
    direction /= largest_ratio(np.abs(direction), hessian.sizes)
    scale = abs(end.loss) + hessian.quadratic_form(hessian.sizes * np.sign(probe))
    rounding = 256 * float(np.finfo(end.theta.dtype).eps) * scale
    if any(_falls(hessian, end, sign * direction, rounding) for sign in (1, -1)):
        return "saddle"
    return "plateau" if _is_plateau(hessian, start, end) else None


def _falls(hessian: Hessian, end: Point, direction: np.ndarray, rounding: float) -> bool:
    """Go further and further, until the loss clearly changes. A minimum is where it rises first."""
    trainer = hessian.trainer
    for length in 4.0 ** np.arange(-8, 1):
        change = trainer.loss(trainer.as_theta(end.theta + length * direction)) - end.loss
        if not abs(change) <= rounding:
            return bool(change < 0)
    return False


def _is_plateau(hessian: Hessian, start: Point, end: Point) -> bool:
    """Whether the loss is exactly flat in some entries, and that is no proof of a minimum.

    A hinge loss is flat at its minimum, and has a clear edge. The derivative of e^−x only fades,
    until it rounds to 0. Where the start is flat too, there is nothing to tell them apart by.
    """
    trainer, path = hessian.trainer, start.theta - hessian.theta
    if not hessian.is_flat.any():
        return False

    def derivative(fraction: float) -> float:
        gradient = gradient_at(trainer, hessian.theta + fraction * path)
        return float(np.abs(gradient[hessian.is_flat]).max())

    if not derivative(1):  # an entry that the loss ignores is flat everywhere
        return bool(hessian.is_flat.all())
    flat, sloped = 0.0, 1.0
    for _ in range(40):
        middle = (flat + sloped) / 2
        flat, sloped = (flat, middle) if derivative(middle) else (middle, sloped)
    return derivative(sloped + 1e-2 * (1 - sloped)) <= 1e-10 * derivative(1)
