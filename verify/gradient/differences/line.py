"""The user's f as the numerics see it: flat in, flat out, and along one line at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ....core.support.constants import EPS


@dataclass(frozen=True, eq=False)
class EntryBounds:
    """The bounds on each entry of x. `EntryBounds()` has none."""

    lower: np.ndarray = field(default_factory=lambda: np.array(-np.inf))
    upper: np.ndarray = field(default_factory=lambda: np.array(np.inf))

    def holds(self, x: np.ndarray) -> bool:
        return not self.lower.ndim or bool(((self.lower <= x) & (x <= self.upper)).all())

    def inward(self, x: np.ndarray, move: np.ndarray, reach: float = 1) -> np.ndarray:
        """Turn and shorten a move, entry by entry, so that `reach` times it is within bounds."""
        if not self.lower.ndim or self.holds(x + reach * move):
            return move
        above, below = (self.upper - x) / reach, (x - self.lower) / reach
        blocked = np.where(move > 0, move > above, -move > below)
        turned = np.where(above > below, 1, -1) * np.minimum(abs(move), np.fmax(above, below) / 2)
        return np.where(blocked, turned, move)


@dataclass(frozen=True, eq=False)
class FlatFunction:
    """A function from vectors to vectors, which is NaN wherever it has no value."""

    evaluate: Callable[[np.ndarray], np.ndarray | None]
    size: int  # of the value
    box: EntryBounds
    eps: float = EPS  # of the value's number format
    input_eps: float = EPS
    noise: float = 1e-320  # known to be in every value, however small that is
    # Whether a staircase in f is meant, as in `round`, and not a smooth function's rounding.
    means_its_jumps: Callable[[], bool] = lambda: False

    def __call__(self, x: np.ndarray) -> np.ndarray:
        value = self.evaluate(x) if self.box.holds(x) else None
        if value is None:
            return np.full(self.size, np.nan)
        return np.where(np.isinf(value), np.nan, value)

    def rounding(self, value: np.ndarray) -> np.ndarray:
        """Return the least noise that a value of this size can have."""
        return np.maximum(self.eps / 2 * np.abs(value), self.noise)


def away_from_zero(rng: np.random.Generator, count: int) -> np.ndarray:
    """Draw numbers of either sign, whose sizes lie between ½ and 1."""
    draws = rng.random(count) - 0.5
    return draws + np.copysign(0.5, draws)


def rounded(values: np.ndarray, eps: float) -> np.ndarray:
    """Return the nearest values in a binary format of this precision."""
    if eps <= EPS:
        return values
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * (2 / eps)) * (eps / 2), exponents)


@dataclass(frozen=True, eq=False)
class LineFunction:
    """f along a straight line: φ(t) = f(x + t·direction). What we test is φ′(0)."""

    f: FlatFunction
    x: np.ndarray
    value: np.ndarray  # f(x)
    entries: slice  # the entries of x that move
    direction: np.ndarray  # how fast each of them moves
    entry: int | None = None  # the entry whose axis this is, if it is one

    @classmethod
    def axis(cls, f: FlatFunction, x: np.ndarray, value: np.ndarray, entry: int) -> "LineFunction":
        return cls(f, x, value, slice(entry, entry + 1), np.ones(1), entry)

    @property
    def size(self) -> float:
        """The t that would double x. A random direction already has x's size built in."""
        return 1.0 if self.entry is None else abs(float(self.x[self.entry]))

    @property
    def long_step(self) -> float:
        """A small x says nothing of how far f is smooth, so this is at least 1."""
        return max(self.size, 1.0)

    def at(self, t: float) -> tuple[float, np.ndarray]:
        """Return the step really taken, once x + t has been rounded, and φ there."""
        point = self.x.copy()
        point[self.entries] = rounded(point[self.entries] + t * self.direction, self.f.input_eps)
        if self.entry is not None:
            t = float(point[self.entry] - self.x[self.entry])
        return t, self.f(point)

    def halves(self) -> tuple["LineFunction", "LineFunction"]:
        """Share the moving entries between two lines, whose derivatives add up to this one's."""
        start, count = self.entries.start, len(self.direction) // 2
        where = self.f, self.x, self.value
        return (
            LineFunction(*where, slice(start, start + count), self.direction[:count]),
            LineFunction(*where, slice(start + count, self.entries.stop), self.direction[count:]),
        )

    def vector(self) -> np.ndarray:
        """Return the direction with an element for every entry of x."""
        vector = np.zeros_like(self.x)
        vector[self.entries] = self.direction
        return vector
