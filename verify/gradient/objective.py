"""The user's f as the numerics see it: flat in, flat out, and NaN wherever it has no value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.support.cached import cached_property
from .calling import OutOfCalls, UserFunction


@dataclass(frozen=True, eq=False)
class Objective:
    function: UserFunction
    read: Callable[[Any], np.ndarray]  # what the function returns -> its flat value
    size: int  # of the value
    eps: float  # of the value's number format
    lower: np.ndarray
    upper: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return f(x), or NaN if x is out of bounds or f fails there."""
        if self.allows(x):
            try:
                value = self.read(self.function(x))
                return np.where(np.isfinite(value), value, np.nan)
            except OutOfCalls:
                raise
            except Exception:  # raising is how many functions mark the edge of their domain
                pass
        return np.full(self.size, np.nan)

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def allows(self, x: np.ndarray) -> bool:
        return not self.bounded or bool(np.all((self.lower <= x) & (x <= self.upper)))

    def rounding(self, value: np.ndarray) -> np.ndarray:
        """Return the least noise that a value of this size can have."""
        return np.maximum(self.eps / 2 * np.abs(value), 1e-320)

    def snap(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest point that the function can be given."""
        return x.astype(self.function.dialect.dtype, copy=False).astype(np.float64, copy=False)

    @property
    def input_eps(self) -> float:
        return float(np.finfo(self.function.dialect.dtype).eps)

    def inward(self, x: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Turn and shorten a move, entry by entry, so that it stays within the bounds."""
        above, below = self.upper - x, x - self.lower
        blocked = np.where(move > 0, move > above, -move > below)
        turned = np.where(above > below, 1, -1) * np.minimum(abs(move), np.fmax(above, below) / 2)
        return np.where(blocked, turned, move)


@dataclass(frozen=True, eq=False)
class Line:
    """f along a straight line through x: φ(t) = f(x + t·direction). Its slope is what we test."""

    f: Objective
    x: np.ndarray
    value: np.ndarray  # f(x)
    entries: slice  # the entries of x that move
    direction: np.ndarray  # how fast each of them moves

    @classmethod
    def axis(cls, f: Objective, x: np.ndarray, value: np.ndarray, entry: int) -> "Line":
        return cls(f, x, value, slice(entry, entry + 1), np.ones(1))

    @property
    def entry(self) -> int | None:
        """The entry whose axis this is, if it is one."""
        return self.entries.start if np.array_equal(self.direction[:2], [1]) else None

    @property
    def size(self) -> float:
        """The t that would double x. A random direction already has x's size built in."""
        return 1.0 if self.entry is None else abs(float(self.x[self.entry]))

    @property
    def reach(self) -> float:
        """A long step. A small x says nothing of how far f is smooth, so this is at least 1."""
        return max(self.size, 1.0)

    def at(self, t: float) -> tuple[float, np.ndarray]:
        """Return the step really taken, once x + t has been rounded, and φ there."""
        point = self.x.copy()
        point[self.entries] = self.f.snap(point[self.entries] + t * self.direction)
        if self.entry is not None:
            t = float(point[self.entry] - self.x[self.entry])
        return t, self.f(point)

    def vector(self) -> np.ndarray:
        """Return the direction with an element for every entry of x."""
        vector = np.zeros_like(self.x)
        vector[self.entries] = self.direction
        return vector
