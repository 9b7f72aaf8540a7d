"""A claimed slope, a measured one, and the rule for when they agree."""

from dataclasses import dataclass, fields

import numpy as np

# Relative differences below this are never faults: one float32 constant would cause them.
TOLERANCE = 2e-7


@dataclass(frozen=True, eq=False)
class Claim:
    """What the user's derivative says that a slope is."""

    value: np.ndarray
    tolerance: float = TOLERANCE
    error: np.ndarray | float = 0.0  # the claim's own error bar, measured only if it is doubted

    def __getitem__(self, outputs: np.ndarray) -> "Claim":
        return Claim(self.value[outputs], self.tolerance)

    def allowance(self, error: np.ndarray) -> np.ndarray:
        """The largest difference from a measurement that is not evidence of a fault."""
        return 2 * (error + self.error) + self.tolerance * np.abs(self.value)

    def refuted_by(self, measured: np.ndarray, error: np.ndarray) -> np.ndarray:
        return np.abs(self.value - measured) > self.allowance(error)

    def confirmed_by(self, measured: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Whether they agree so closely that no better measurement could refute the claim."""
        return np.abs(self.value - measured) + error < self.tolerance * np.abs(self.value)


@dataclass(frozen=True, eq=False)
class Slope:
    """The measured slope of a line. Each array has one element per output of f."""

    value: np.ndarray
    error: np.ndarray  # a generous bound on |value − truth|
    step: np.ndarray  # the length of step that gave the value
    needed: np.ndarray  # the shortest step that refuted the claim, or 0
    kink: np.ndarray  # the slopes to the left and right differ, so there is no derivative
    grainy: np.ndarray  # rounding inside f makes it jump
    side: np.ndarray  # −1 or 1 if measured on one side of x only, otherwise 0

    @classmethod
    def of(cls, value: np.ndarray, error: np.ndarray, step: float, side: int = 0) -> "Slope":
        return cls(
            value, error, *(np.full(value.shape, v) for v in (step, 0.0, False, False, side))
        )

    @classmethod
    def unknown(cls, size: int) -> "Slope":
        return cls.of(np.full(size, np.nan), np.full(size, np.inf), 0.0)

    @property
    def flat(self) -> np.ndarray:
        """Whether f did not move at all."""
        return self.value == 0

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.error)

    def where(self, condition: np.ndarray, other: "Slope") -> "Slope":
        """Return this slope where the condition holds, and the other elsewhere."""
        pairs = zip(self._arrays(), other._arrays(), strict=True)
        return Slope(*(np.where(condition, mine, theirs) for mine, theirs in pairs))

    def put(self, outputs: np.ndarray, other: "Slope") -> None:
        for mine, theirs in zip(self._arrays(), other._arrays(), strict=True):
            mine[outputs] = theirs

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]
