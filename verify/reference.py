"""The gradient that every backend is held to, and how far rounding alone can move it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ..backends.registry import backend_module
from ..backends.tuned.blocks import splits
from ..core.objective import Objective
from ..core.support.cached import cached_property
from ..core.support.constants import EPS
from ..core.support.errors import MissingFramework
from ..fitting.scaling.design import Design, Rows

Gradient = Callable[[Objective, np.ndarray, np.ndarray, Any], np.ndarray]


@dataclass(frozen=True)
class Rounding:
    """What limits a gradient's accuracy at one θ, entry by entry."""

    noise: np.ndarray  # N: how far it moves when every input moves by a few roundings
    size: np.ndarray  # S: the size of the terms that are summed
    gain: float  # how much X and later layers can magnify rounding in a saturated unit's slope
    dtype: np.dtype

    def allowance(self, longest_sum: int, rows: int) -> np.ndarray:
        """N covers cancellation and kinks, n·S one-sided summing, and max S saturated units."""
        info = np.finfo(self.dtype)
        eps = float(info.eps)
        summing = max(eps * longest_sum, EPS * rows)  # the reference sums all rows, in float64
        saturation = max(64, 16 * self.gain) * eps * self.size.max()
        # Terms that cancel only after they are summed show in N alone, so it grows with n too.
        return (
            (8 + longest_sum / 32) * self.noise
            + summing * self.size
            + saturation
            + float(info.tiny)
        )


def autodiff_witness() -> Gradient | None:
    """Return a framework's plainest gradient, which shares no code with any trainer."""
    for name in ("torch", "jax"):
        try:
            return backend_module(name).gradient_on
        except MissingFramework:
            continue
    return None


class Reference:
    """The hand gradient on all rows at once. For a model without one, autodiff stands in."""

    def __init__(self, objective: Objective, design: Design) -> None:
        self.design, self.dtype = design, design.dtype
        self.splits = splits(objective, design)
        self._rows = design.whole()
        self._objective = objective.converted(lambda array: array.astype(self.dtype))
        self._exact_objective = self._objective.converted(_as_float64)
        self._exact_rows = tuple(map(_as_float64, self._rows))
        witness = None if objective.model.has_gradient else autodiff_witness()
        self._gradient: Gradient = witness or Objective.gradient

    def gradient(self, theta: np.ndarray, by: Gradient | None = None) -> np.ndarray:
        """Return ∇J(θ), worked in float64 whatever the run's dtype."""
        theta = theta.astype(np.float64)
        return (by or self._gradient)(self._exact_objective, theta, *self._exact_rows)

    def loss(self, theta: np.ndarray) -> float:
        """Return J(θ) in NumPy, or NaN if the loss is written for another framework alone."""
        try:
            return float(self._exact_objective.loss(theta.astype(float), *self._exact_rows, xp=np))
        except Exception:
            return np.nan

    def rounding(self, theta: np.ndarray) -> Rounding:
        exact, rng = self.gradient(theta), np.random.default_rng(1)
        signs = [_signs(theta, rng) for _ in range(4)]
        noise, eps = np.zeros(len(theta)), np.finfo(self.dtype).eps
        for number, rows in enumerate(self._kept_probes or self._probes()):
            # Zeros move too: θ = 0 can lie on a kink, where either side's slope is fair.
            # θ moves further than X, so that the two cannot cancel where θ is a row of X.
            direction = (-1) ** number * signs[number // 2]
            nudge = direction * (6 * eps * np.abs(theta) + eps**2 * (theta == 0))
            objective = self._objective
            if objective.offset is not None:  # the model's own θ is rounded at the offset's size
                objective = replace(objective, offset=objective.offset * (1 + 6 * eps * direction))
            noise = np.maximum(
                noise, np.abs(self._gradient(objective, theta + nudge, *rows) - exact)
            )
        size = np.fmax(self._term_size(theta), np.abs(exact))
        if self._objective.model.traits.cancels:  # each row's terms cancel, and show only in N
            size = np.fmax(size, noise / (6 * eps))
        later = self._objective.model.split(theta, self.design.columns)[1:]
        gain = (
            prod(float(np.abs(a).max(initial=1)) for a in [self._rows[0], *later]) if later else 1
        )
        return Rounding(noise, size, gain, self.dtype)

    def _term_size(self, theta: np.ndarray) -> np.ndarray:
        gradient, (X, y) = partial(self._gradient, self._objective), self._rows
        edges = np.linspace(0, len(X), min(len(X), 32) + 1).astype(int)
        size = np.zeros(len(theta))
        try:
            for a, b in pairwise(edges):
                size += (b - a) / len(X) * np.abs(gradient(theta, X[a:b], _take(y, slice(a, b))))
        except Exception:
            if self.splits:  # only a loss that needs every row has an excuse
                raise
        return size

    @cached_property
    def _kept_probes(self) -> list[Rows] | None:
        return list(self._probes()) if self._rows[0].size < 2**20 else None

    def _probes(self) -> Iterator[Rows]:
        """Yield four pairs of the data, shuffled, with every entry a few roundings up or down."""
        rng, (X, y) = np.random.default_rng(0), self._rows
        step = 4 * np.finfo(self.dtype).eps
        for _ in range(4):
            order = rng.permutation(len(X)) if self.splits else slice(None)
            X_signs, y_signs = _signs(X, rng), None if y is None else _signs(y, rng)
            if y is not None and y_signs is not None and not self._objective.model.traits.splits:
                y_signs *= y != np.round(y)  # a user's loss may test y == 1
            for nudge in (step, -step):
                moved_y = None if y is None or y_signs is None else y * (1 + nudge * y_signs)
                yield (X * (1 + nudge * X_signs))[order], _take(moved_y, order)


class Expected:
    """The reference at one θ. Given a cheap estimate of the rounding, it refines that on demand."""

    def __init__(
        self, reference: Reference, theta: np.ndarray, estimate: Rounding | None = None
    ) -> None:
        self.reference, self.theta = reference, theta
        self.gradient = reference.gradient(theta)
        self.rounding = estimate or reference.rounding(theta)
        self.is_estimate = estimate is not None

    @property
    def is_finite(self) -> bool:
        """Say whether θ is far enough from overflow for a comparison to mean anything."""
        squares = self.theta.astype(np.float64) ** 2  # a loss sums them, if its gradient does not
        sizes = np.abs([self.gradient, self.rounding.noise, self.rounding.size, squares])
        return bool(np.all(sizes < np.finfo(self.theta.dtype).max * 1e-8))

    def refine(self) -> None:
        """Measure the rounding in full, before anyone is accused on an estimate."""
        if self.is_estimate:
            self.rounding, self.is_estimate = self.reference.rounding(self.theta), False


def _signs(like: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (2 * rng.integers(0, 2, like.shape, dtype=np.int8) - 1).astype(like.dtype)


def _take(y: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if y is None else y[rows]


def _as_float64(array: Any) -> Any:
    return None if array is None else array.astype(np.float64, copy=False)
