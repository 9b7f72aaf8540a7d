"""The slope of a line with an error bar, from values of f alone.

A short step drowns in f's noise (error ≈ noise / h); a long one is bent by f's curvature.
Nobody knows either in advance, so we take steps of many lengths, each about 3.5 times the last:
the rungs of a ladder. Through a window of neighbouring rungs we fit a polynomial:

    its linear coefficient is the slope, with curvature cancelled as in Richardson's method;
    its misfit measures whatever a polynomial cannot follow, be that noise or curvature;
    the error bar is that misfit, carried through the fit to the slope.

`climb.py` chooses among the windows. Arrays hold one element per output of f.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .objective import Line

BOTH, LEFT, RIGHT = (-1, 1), (-1,), (1,)
Sides = tuple[int, ...]

RATIO = 3.5
SAFETY = 5  # error bar / standard error: the noise is known from only a few samples


@dataclass(frozen=True, eq=False)
class Window:
    """A polynomial fitted through f(x) and a few neighbouring rungs."""

    slope: np.ndarray
    bend: np.ndarray  # the coefficient of t²
    misfit: np.ndarray  # in units of f
    rounding: np.ndarray  # the least noise that f's number format allows
    clean: np.ndarray  # f is a polynomial here to within rounding, so no finer detail can hide
    gain: float  # error bar per unit of noise

    @property
    def error(self) -> np.ndarray:
        return self.gain * np.maximum(self.misfit, self.rounding)


class Ladder:
    """Steps of many lengths along one line. Each is paid for once, however often it is used."""

    def __init__(self, line: Line, first_step: float) -> None:
        self.line, self.first_step = line, first_step
        self.samples: dict[float, tuple[float, np.ndarray]] = {0.0: (0.0, 0 * line.value)}
        self.keep_only(slice(None))

    def keep_only(self, outputs: np.ndarray | slice) -> None:
        """Forget the outputs of f that need no more work."""
        self.outputs = outputs
        self.window = lru_cache(maxsize=2)(self._window)
        self.centre = self.line.value[outputs]
        self.samples = {t: (taken, rise[outputs]) for t, (taken, rise) in self.samples.items()}
        self.graininess = np.zeros_like(self.centre)  # the size of any jumps found in f

    def step(self, rung: int) -> float:
        """Irregular, so that no period of f, or of its rounding, can keep time with the steps."""
        return self.first_step * RATIO**rung * (1 + 0.08 * np.sin(2.4 * rung))

    def rise(self, t: float) -> tuple[float, np.ndarray]:
        """Return the step really taken, and φ(t) − φ(0)."""
        if t not in self.samples:
            taken, value = self.line.at(t)
            self.samples[t] = taken, value[self.outputs] - self.centre
        return self.samples[t]

    def steps(self, rung: int, sides: Sides) -> list[float]:
        """Return a window's steps. With x itself, they make seven points, or six on one side."""
        rungs = range(rung - (2 if sides == BOTH else 4), rung + 1)
        return [side * self.step(k) for k in rungs for side in sides]

    def _window(self, rung: int, sides: Sides) -> Window:
        """Fit the rungs up to this one, leaving two degrees of freedom to show the misfit."""
        samples = [self.rise(t) for t in (0.0, *self.steps(rung, sides))]
        steps, rises = map(np.array, zip(*samples, strict=True))
        h = self.step(rung)
        powers = np.vander(steps / h, len(steps) - 2, increasing=True)
        weights = np.linalg.pinv(powers)
        coefficients = weights @ rises
        misfit = np.hypot.reduce(rises - powers @ coefficients, axis=0)
        largest = np.abs(self.centre) + 8 * np.abs(rises).max(axis=0)
        # A value of exactly zero may be what is left of a subtraction, such as 1 − 1.
        rounding = self.line.f.rounding(np.where(largest == 0, 1, largest))
        # Far up the side of a bowl, f is so large that its rounding would cover all detail at x.
        swamped = np.abs(coefficients[2]) > np.abs(self.centre) + np.abs(coefficients[1])
        return Window(
            slope=coefficients[1] / h,
            bend=coefficients[2] / h / h,
            misfit=misfit,
            rounding=rounding,
            clean=(misfit <= 30 * rounding) & ~(swamped & (self.centre != 0)),
            gain=SAFETY * float(np.linalg.norm(weights[1])) / h,
        )
