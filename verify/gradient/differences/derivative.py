"""A claimed derivative, a measured one, and the rule for when they agree.

Every array has one element per output of f.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Claim:
    """What the user's code says that the derivative along a line is."""

    value: np.ndarray
    size: np.ndarray  # of the terms that were added to give the value, which may have cancelled
    precision: float  # a difference below this share of the size is never a fault
    error: np.ndarray | float = 0.0  # the claim's own error bar, measured only if it is doubted

    def __getitem__(self, outputs: np.ndarray) -> "Claim":
        return Claim(self.value[outputs], self.size[outputs], self.precision)

    def tolerance(self, error: np.ndarray) -> np.ndarray:
        """The largest difference from a measurement that is not evidence of a fault."""
        return 2 * (error + self.error) + self.precision * self.size

    def refuted_by(self, measured: np.ndarray, error: np.ndarray) -> np.ndarray:
        return np.abs(self.value - measured) > self.tolerance(error)

    def confirmed_by(self, measured: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Whether they agree so closely that no better measurement could refute the claim."""
        return np.abs(self.value - measured) + error < self.precision * self.size


class Measured(NamedTuple):
    """The derivative along a line, according to f's values."""

    value: np.ndarray
    error: np.ndarray  # a generous bound on |value − truth|
    step: np.ndarray  # the length of step that gave the value
    refuting_step: np.ndarray  # the shortest step that refuted the claim, or 0
    kink: np.ndarray  # the derivatives to the left and right differ
    jumpy: np.ndarray  # rounding inside f makes it jump
    side: np.ndarray  # −1 or 1 if measured on one side of x only, otherwise 0

    @classmethod
    def of(cls, value: np.ndarray, error: np.ndarray, step: float, side: int = 0) -> "Measured":
        zeros, no = np.zeros(len(value)), np.zeros(len(value), bool)
        return cls(value, error, zeros + step, zeros, no, no, no + side)

    @classmethod
    def unknown(cls, size: int) -> "Measured":
        return cls.of(np.full(size, np.nan), np.full(size, np.inf), 0.0)

    @property
    def flat(self) -> np.ndarray:
        """Whether f did not move at all."""
        return self.value == 0

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.error)

    def only(self, condition: np.ndarray) -> "Measured":
        """Return this measurement where the condition holds, and no measurement elsewhere."""
        return self if condition.all() else self.where(condition, self.unknown(len(condition)))

    def where(self, condition: np.ndarray, other: "Measured") -> "Measured":
        """Return this measurement where the condition holds, and the other elsewhere."""
        if condition.all() or not condition.any():
            return self if condition.all() else other
        pairs = zip(self, other, strict=True)
        return Measured(*(np.where(condition, mine, theirs) for mine, theirs in pairs))

    def updated(self, outputs: np.ndarray, other: "Measured") -> "Measured":
        arrays = [array.copy() for array in self]
        for mine, theirs in zip(arrays, other, strict=True):
            mine[outputs] = theirs
        return Measured(*arrays)
