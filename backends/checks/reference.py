"""The gradient that every backend is held to, and how far rounding alone can move it."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain, pairwise
from math import prod
from typing import Any

import numpy as np

from ...core.layout import Nest
from ...core.models import PCA
from ...core.objective import Objective
from ...core.support.cached import cached_property
from ...core.support.nests import map_arrays, named_leaves
from ...core.support.table_objective import TableObjective, is_built_in, is_row_mean
from ...core.trainer import Trainer
from .evaluation import Evaluator, autodiff_evaluators, default_evaluator
from .tolerance import UNKNOWN_SUM, Rounding

Arguments = tuple[Any, ...]
CHUNKS = 32


class Reference:
    """The hand gradient on all the data at once. Without one, plain autodiff stands in."""

    def __init__(self, objective: Objective, evaluator: Evaluator | None = None) -> None:
        self.objective, self.dtype = objective, objective.dtype
        self.evaluator = evaluator or default_evaluator(objective)
        self.args = objective.arguments()
        self._exact_args = map_arrays(_as_float64, self.args)
        self._arrays = [a for _, a in named_leaves(self.args, "") if isinstance(a, np.ndarray)]
        self.rows = objective.design.rows if isinstance(objective, TableObjective) else None
        lengths = (max(*array.shape, array.size // 64, 0) for array in self._arrays)
        self.terms = self.rows or max(UNKNOWN_SUM, objective.layout.size, *lengths)

    def by(self, evaluator: Evaluator | None) -> "Reference":
        """Return a reference on the same data, with another source for its gradient."""
        other = copy(self)
        other.evaluator = evaluator or self.evaluator
        return other

    def gradient(self, theta: np.ndarray, by: Evaluator | None = None) -> np.ndarray:
        """Return ∇J(θ), worked in float64 whatever the run's dtype."""
        return (by or self.evaluator).gradient(theta.astype(np.float64), self._exact_args)

    def loss(self, theta: np.ndarray, by: Evaluator | None = None) -> float:
        """Return J(θ) in float64, or NaN if the loss is written for another framework alone."""
        try:
            return (by or self.evaluator).loss(theta.astype(np.float64), self._exact_args)
        except Exception:
            return np.nan

    def tolerance(self, rounding: Rounding, trainer: Trainer | None = None) -> np.ndarray:
        return rounding.tolerance(getattr(trainer, "longest_sum", None) or self.terms, self.terms)

    def rounding(self, theta: np.ndarray) -> Rounding:
        """Move θ and the data by a few roundings, up and down, and see how far ∇J moves."""
        exact, rng = self.gradient(theta), np.random.default_rng(1)
        signs = [_signs(theta, rng) for _ in range(4)]
        noise, eps = np.zeros(len(theta)), np.finfo(self.dtype).eps
        for number, args in enumerate(self._kept_probes or self._probes()):
            # Zeros move too: θ = 0 can lie on a kink, where either side's derivative is valid.
            # θ moves further than X, so that the two cannot cancel where θ is a row of X.
            direction = (-1) ** number * signs[number // 2]
            moved = theta + direction * (6 * eps * np.abs(theta) + eps**2 * (theta == 0))
            noise = np.maximum(noise, np.abs(self.evaluator.gradient(moved, args) - exact))
        size = np.abs(exact)
        with suppress(Exception):  # a loss that is no mean over rows may need all of them
            size = np.fmax(size, np.abs(self.by_chunks(theta)).sum(axis=0))
        if isinstance(getattr(self.objective, "model", None), PCA):
            size = np.fmax(size, noise / (6 * eps))  # a row's terms cancel, and show only in N
        return Rounding(noise, size, self._gain(theta), self.dtype)

    def with_floor(self, rounding: Rounding, theta: np.ndarray) -> Rounding:
        """Add the rounding of a user's own formulas, such as eˣ − 1, which N may not stir up."""
        if is_built_in(self.objective):
            return rounding
        start = self.objective.initial_theta()
        scale = np.maximum(np.abs(theta), np.abs(start))
        # Saturated, 1 − tanh² is wrong by a rounding of the 1, however small the gradient is here.
        points = chain([start], displacements(self.objective, start))  # the start may be optimal
        steepest = next(filter(None, (np.abs(self.gradient(point)).max() for point in points)), 0)
        unsaturated = np.fmin(steepest, abs(self.loss(theta)) / np.minimum(scale, 1))
        scatters = [
            self._scatter(evaluator, theta, length)
            for evaluator in {self.evaluator, *self.autodiff}
            for length in (scale, np.maximum(scale, 1))
        ]
        floor = 8 * np.max(scatters, axis=0) + 64 * np.finfo(self.dtype).eps * unsaturated
        return replace(rounding, floor=np.nan_to_num(floor, posinf=0))

    def _scatter(self, evaluator: Evaluator, theta: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Over a span of some 10⁵ roundings ∇J is smooth, so its scatter about a cubic is noise."""
        spans = 1 + np.sqrt(np.arange(8))  # uneven, and all on one side of any kink at θ
        step = np.finfo(self.dtype).eps ** (2 / 3) * scale * _signs(theta, np.random.default_rng(2))
        points = (theta + np.outer(spans, step)).astype(self.dtype)
        values = np.array([evaluator.gradient(point, self.args) for point in points], np.float64)
        changes, powers = values - values[0], np.vander(spans, 4)
        scatter = np.abs(changes - powers @ np.linalg.pinv(powers) @ changes).max(axis=0)
        # Where the cubic does not fit, the span is too long, or ∇J jumps within it.
        return np.where(scatter < 0.1 * np.abs(changes).max(axis=0), scatter, 0)

    def by_chunks(self, theta: np.ndarray) -> np.ndarray:
        """Return, for each chunk of a table's rows, its gradient times its fraction of the rows."""
        if self.rows is None:
            return np.zeros((1, len(theta)))
        X, y, model = self._exact_args
        edges = np.linspace(0, self.rows, min(self.rows // 2 or 1, CHUNKS) + 1).astype(int)
        chunks = [(X[a:b], _take(y, slice(a, b)), model) for a, b in pairwise(edges)]
        gradients = [self.evaluator.gradient(theta.astype(np.float64), args) for args in chunks]
        return np.diff(edges)[:, None] / self.rows * gradients

    @cached_property
    def autodiff(self) -> list[Evaluator]:
        """Each framework that can differentiate this objective."""
        theta = self.objective.initial_theta()
        return autodiff_evaluators(self.objective, theta, self._exact_args, self.evaluator)

    def _gain(self, theta: np.ndarray) -> float:
        if not isinstance(self.objective, TableObjective):
            return 1.0
        X = self.args[0]
        later = self.objective.model.split(theta, X.shape[1])[1:]
        return prod(float(np.abs(part).max(initial=1)) for part in [X, *later]) if later else 1.0

    @cached_property
    def _kept_probes(self) -> list[Arguments] | None:
        return list(self._probes()) if sum(array.size for array in self._arrays) < 2**20 else None

    def _probes(self) -> Iterator[Arguments]:
        """Yield four pairs of the arguments, with every entry a few roundings up or down."""
        step = 4 * np.finfo(self.dtype).eps
        keeps_whole_numbers = not is_built_in(self.objective)  # a user's loss may test y == 1
        for seed in range(4):
            for direction in (step, -step):
                rng = np.random.default_rng(seed)
                args = nudged(self.args, direction, rng, keeps_whole_numbers)
                if is_row_mean(self.objective):
                    order = rng.permutation(len(args[0]))
                    args = args[0][order], _take(args[1], order), args[2]
                yield args


class Expected:
    """The reference at one θ. Its rounding may be a cheap estimate, refined on demand."""

    def __init__(
        self, reference: Reference, theta: np.ndarray, estimate: Rounding | None = None
    ) -> None:
        self.reference, self.theta = reference, theta
        self.gradient = reference.gradient(theta)
        self.rounding = estimate or reference.rounding(theta)
        self._is_estimate, self._is_refined = estimate is not None, False
        self._loss_overflows = False

    @property
    def is_finite(self) -> bool:
        """Say whether θ is far enough from overflow for a comparison to mean anything."""
        squares = self.theta.astype(np.float64) ** 2  # a loss sums them, if its gradient does not
        sizes = np.abs([self.gradient, self.rounding.noise, self.rounding.size, squares])
        limit = np.finfo(self.theta.dtype).max * 1e-8
        return bool(np.all(sizes < limit)) and not self._loss_overflows

    def tolerance(self, trainer: Trainer | None = None) -> np.ndarray:
        return self.reference.tolerance(self.rounding, trainer)

    def loss_tolerance(self, loss: float, trainer: Trainer | None = None) -> float:
        """A loss is held to a third of its digits: the steps do not depend on it."""
        size, eps = np.abs(self.theta), np.finfo(self.reference.dtype).eps
        return np.cbrt(eps) * (abs(loss) + size @ self.rounding.size) + size @ self.tolerance(
            trainer
        )

    def agrees_with(self, gradient: np.ndarray, trainer: Trainer | None = None) -> bool:
        """Compare a gradient with this one. The rounding is measured in full before a "no"."""
        gap = np.abs(gradient - self.gradient)
        if not np.all(gap <= self.tolerance(trainer)):
            self.refine()
        return not self.is_finite or bool(np.all(gap <= self.tolerance(trainer)))

    def refine(self) -> None:
        if self._is_estimate:
            self.rounding = self.reference.rounding(self.theta)
        if not self._is_refined:
            reference = self.reference
            self.rounding = reference.with_floor(self.rounding, self.theta)
            with suppress(Exception):  # the loss may be written for another framework
                self._loss_overflows = bool(
                    np.isinf(reference.evaluator.loss(self.theta, reference.args))
                )
        self._is_estimate, self._is_refined = False, True


def displacements(objective: Objective, theta: np.ndarray) -> Iterator[np.ndarray]:
    """Yield θ moved to a generic point, then ever less far: a small move can overflow an `exp`."""
    typical = np.sqrt(np.mean(theta.astype(np.float64) ** 2))
    offset = objective.model_loss.offset if isinstance(objective, TableObjective) else None
    if not typical or (offset is not None and offset.any()):  # θ may be only a tiny correction
        typical = max(typical, 1.0)
    shift = 0.1 * (np.abs(theta) + typical) * np.random.default_rng(0).standard_normal(len(theta))
    for shrunk in range(6):
        yield (theta + shift / 100**shrunk).astype(theta.dtype)


def nudged(
    nest: Nest, step: float, rng: np.random.Generator, keeps_whole_numbers: bool = False
) -> Nest:
    """Return the arrays with each floating entry times 1 + step or 1 − step, at random."""

    def moved(array: np.ndarray) -> np.ndarray:
        if array.dtype.kind != "f":
            return array
        signs = _signs(array, rng)
        if keeps_whole_numbers:
            signs = signs * (array != np.round(array))
        return np.asarray(array * (1 + step * signs))

    return map_arrays(moved, nest)


def _signs(like: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(2 * rng.integers(0, 2, like.shape, dtype=np.int8) - 1, like.dtype)


def _take(y: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if y is None else y[rows]


def _as_float64(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array
