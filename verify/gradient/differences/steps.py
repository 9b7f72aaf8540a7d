"""Finite differences at steps of many lengths, and polynomials fitted through them.

A short step drowns in f's noise (error ≈ noise / h), and a long one is biased by f's curvature.
Nobody knows either in advance, so we take a sequence of steps, each level about 3.5 times the
last. Through a few neighbouring levels we fit a polynomial:

    its linear coefficient is the derivative, with curvature cancelled as in Richardson's method;
    its residual measures whatever a polynomial cannot follow, be that noise or curvature;
    the error bar is that residual, carried through the fit to the derivative.

`selection.py` chooses among the fits. Arrays hold one element per output of f.
"""

from dataclasses import dataclass

import numpy as np

from .line import LineFunction

BOTH, LEFT, RIGHT = (-1, 1), (-1,), (1,)
Sides = tuple[int, ...]

RATIO = 3.5
SAFETY = 5  # error bar / standard error: the noise is known from only a few samples


@dataclass(frozen=True, eq=False)
class PolynomialFit:
    """A polynomial fitted through f(x) and the steps of a few neighbouring levels."""

    derivative: np.ndarray
    curvature: np.ndarray  # the coefficient of t²
    residual: np.ndarray  # in units of f
    rounding: np.ndarray  # the least noise that f's number format allows
    exact: np.ndarray  # f is a polynomial here to within rounding, so no finer detail can hide
    gain: float  # error bar per unit of noise

    @property
    def error(self) -> np.ndarray:
        return self.gain * np.maximum(self.residual, self.rounding)


class StepSequence:
    """Steps of many lengths along one line. Each is paid for once, however often it is used."""

    def __init__(self, line: LineFunction, first_step: float) -> None:
        self.line, self.first_step = line, first_step
        self.samples: dict[float, tuple[float, np.ndarray]] = {0.0: (0.0, 0 * line.value)}
        self.keep_only(slice(None))

    def keep_only(self, outputs: np.ndarray | slice) -> None:
        """Forget the outputs of f that need no more work."""
        self.outputs, self.centre = outputs, self.line.value[outputs]
        self.samples = {t: (taken, rise[outputs]) for t, (taken, rise) in self.samples.items()}
        self.jump = np.zeros(len(self.centre))  # the size of any jumps that rounding leaves in f
        self._fits: dict[tuple[int, Sides], PolynomialFit] = {}

    def step(self, level: int) -> float:
        """Irregular, so that no period of f, or of its rounding, can keep time with the steps."""
        return self.first_step * RATIO**level * (1 + 0.08 * np.sin(2.4 * level))

    def rise(self, t: float) -> tuple[float, np.ndarray]:
        """Return the step really taken, and φ(t) − φ(0)."""
        if t not in self.samples:
            taken, value = self.line.at(t)
            self.samples[t] = taken, value[self.outputs] - self.centre
        return self.samples[t]

    def central(self, h: float) -> np.ndarray:
        """Return the central difference, (φ(h) − φ(−h)) / 2h."""
        (before, fall), (after, rise) = self.rise(-h), self.rise(h)
        return (rise - fall) / (after - before)

    def changes(self, h: float) -> np.ndarray:
        """Return |φ(t) − φ(0)| at t = −h and t = h."""
        return np.abs([self.rise(-h)[1], self.rise(h)[1]])

    def steps(self, level: int, sides: Sides) -> list[float]:
        """Return a fit's steps. With x itself, they make seven points, or six on one side."""
        levels = range(level - (2 if sides == BOTH else 4), level + 1)
        return [side * self.step(k) for k in levels for side in sides]

    def fit(self, level: int, sides: Sides) -> PolynomialFit:
        if (level, sides) not in self._fits:
            self._fits[level, sides] = self._fit(level, sides)
        return self._fits[level, sides]

    def _fit(self, level: int, sides: Sides) -> PolynomialFit:
        """Fit the levels up to this one, leaving two degrees of freedom to show the residual."""
        samples = [self.rise(t) for t in (0.0, *self.steps(level, sides))]
        steps, rises = map(np.array, zip(*samples, strict=True))
        h = self.step(level)
        powers = np.vander(steps / h, len(steps) - 2, increasing=True)
        weights = np.linalg.pinv(powers)
        coefficients = weights @ rises
        residual = np.hypot.reduce(rises - powers @ coefficients, axis=0)
        largest = np.abs(self.centre) + 8 * np.abs(rises).max(axis=0)
        # A value of exactly zero may be what is left of a subtraction, such as 1 − 1.
        rounding = self.line.f.rounding(np.where(largest == 0, 1, largest))
        # Far up the side of a bowl, f is so large that its rounding would cover all detail at x.
        swamped = np.abs(coefficients[2]) > np.abs(self.centre) + np.abs(coefficients[1])
        return PolynomialFit(
            derivative=coefficients[1] / h,
            curvature=coefficients[2] / h / h,
            residual=residual,
            rounding=rounding,
            exact=(residual <= 30 * rounding) & ~(swamped & (self.centre != 0)),
            gain=SAFETY * float(np.linalg.norm(weights[1])) / h,
        )
