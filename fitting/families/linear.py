"""Losses of z = Xθ. Their curvature is bounded by XᵀX, so whitening X makes them round."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.table_objective import TableObjective
from ...core.support.threads import blas_threads
from ..curvature import BlockDiagonal, cross_entropy_hessian
from ..problem import SMALL, Condensed
from ..scaling.scaling import standardised, whitened
from ..spaces import LARGE, MOST_PRECONDITIONED, Measurements, Space, design_whitener
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit

MOST_IN_HESSIAN = 2000  # parameters
MOST_IN_PART = 500  # of more than that


class LinearProblem(TableProblem):
    needs_covariance = True
    centres_powers = True
    suits_momentum = True

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        ridge = cls.ridge(data)
        # Steps grow with the condition number, and a loss that flattens multiplies them again.
        whitens = data.should_whiten(ridge, condition=30 if cls.quadratic else 2)
        scaling = (whitened if whitens else standardised)(data.moments, data.centre, ridge)
        units = data.units(scaling, output_shift=cls.target_shift(data))
        return Space(units, scaling.name, scaling.l2_weights() if ridge else None)

    @classmethod
    def ridge(cls, data: Measurements) -> float:
        """Return the penalty's curvature, relative to that of the loss."""
        return data.ridge / (cls.curvature or 1)

    @classmethod
    def target_shift(cls, data: Measurements) -> float:
        return 0.0

    def factorise(self) -> None:
        _ = self.top_curvature
        if self.options.steps is None:
            _ = self.even_axes

    def condensed(self) -> Condensed | None:
        """Leave out the columns that whitening has turned into zeros: their weights never move."""
        columns, design = self._rank, self.design
        is_worth_it = self.work > SMALL and 2 * columns <= design.columns
        if not (is_worth_it and self._is_whitened and self.model.is_built_in):
            return None
        if self.options.optimizer or not columns:  # a user's rule may move them, or count them
            return None
        units = self.units.without_zero_columns()
        if design.units is self.units:
            X, _ = replace(design, units=units, targets=None).whole()
        else:  # already whitened
            X = design.features[:, :columns]
        size, loss = columns * design.outputs, self.objective.model_loss
        loss = loss._replace(penalty=None if loss.penalty is None else loss.penalty[:size])
        objective = TableObjective(loss, design.of_scaled(X), self.start[:size])
        problem = replace(self, objective=objective, units=units)
        return Condensed(problem, lambda theta: np.concatenate([theta, self.start[size:]]))

    @property
    def _is_whitened(self) -> bool:
        """Whether XᵀX and the penalty have no cross terms left."""
        return self.scale == "whiten" and self.options.scale == "auto"

    @cached_property
    def column_penalty(self) -> np.ndarray | None:
        penalty = self.objective.model_loss.penalty
        return None if penalty is None else penalty.reshape(self.design.columns, -1)[:, 0]

    @cached_property
    def top_curvature(self) -> float | None:
        if self._is_whitened:
            return float(self._column_curvatures(self.curvature or 1).max()) or 1.0
        root, penalty = self.units.root[:, : self._rank], self.column_penalty
        root = root * np.sqrt(self.curvature or 1)
        penalty = None if penalty is None else penalty[: self._rank]
        if penalty is not None and len(root) >= root.shape[1]:
            root, extra = np.vstack([root, np.diag(np.sqrt(penalty))]), 0.0
        else:  # too wide to factor: add the two bounds
            extra = 0.0 if penalty is None else float(penalty.max())
        size = float(np.abs(root).max()) or 1.0
        root = root / size
        gram = root.T @ root if len(root) > root.shape[1] else root @ root.T
        with blas_threads(1):
            return float(np.linalg.eigvalsh(gram)[-1]) * size * size + extra or 1.0

    @property
    def _rank(self) -> int:
        """The number of the design's columns, before any that whitening has left as zeros."""
        return self.units.scaling.rank + self.units.intercept

    def _column_curvatures(self, of_loss: float) -> np.ndarray:
        """Return each weight's curvature, where the loss has this one in z."""
        penalty = 0 if self.column_penalty is None else self.column_penalty
        return np.repeat(of_loss * self.units.mean_squares + penalty, self.design.outputs)

    @cached_property
    def even_axes(self) -> np.ndarray:
        if self._is_whitened:
            curvatures = self._column_curvatures(self.curvature or 1)
            return np.where(curvatures > 0, curvatures, np.inf) ** -0.5
        ridge = self.column_penalty if self.design.columns <= MOST_PRECONDITIONED else None
        return design_whitener(self.units, complete=False, ridge=ridge)

    def predictor(self, theta: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Unscaling the weights once costs less than scaling every row."""
        units, scaling = self.units, self.units.scaling
        if units.moments is None or not self.model.is_built_in:
            return super().predictor(theta)
        rows = self.model_theta(theta).reshape(units.columns, -1)
        weights = scaling.unscale_weights(rows[int(units.intercept) :])
        intercept, identity = rows[0] * units.intercept, np.eye(rows.shape[1]).ravel()
        if np.any(np.abs(scaling.shift) > 16 * units.moments.sd):  # centre first, to keep digits
            return lambda X: self.model.predict(identity, (X - scaling.shift) @ weights + intercept)
        intercept = intercept - scaling.shift @ weights
        return lambda X: self.model.predict(identity, X @ weights + intercept)

    def notes(self) -> list[str]:
        if self.options.l2 or self._has_full_rank():
            return []
        is_wide = self.design.columns > self.design.rows
        cause = "a column is constant or follows from others"
        return [
            "The coefficients are not unique, because "
            f"{'there are more columns than rows' if is_wide else cause}. "
            "Others would predict the same; l2 or fewer features would single one out."
        ]

    def _has_full_rank(self) -> bool:
        assert self.units.moments is not None
        scaling = self.units.scaling
        if scaling.rotation is None:
            scaling = whitened(self.units.moments, self.units.intercept)
        return scaling.rank == len(scaling.shift)


class LeastSquaresProblem(LinearProblem):
    curvature = 1.0
    quadratic = True
    has_fixed_lr = True
    parameters_title = (
        "Coefficients: the target's change per unit of each term, in the data's units"
    )

    @classmethod
    def target_shift(cls, data: Measurements) -> float:
        """float32 would round away what varies in a target far from 0. The intercept takes it."""
        y = data.y
        if y is None or data.options.dtype != np.float32 or not data.intercept:
            return 0.0
        return float(y.mean()) if abs(y.mean()) > 30 * y.std() else 0.0


class LogisticProblem(LinearProblem):
    curvature = 1 / 4
    parameters_title = "Coefficients: log odds per unit of each term, in the data's units"

    @classmethod
    def ridge(cls, data: Measurements) -> float:
        if data.options.steps is not None:
            return super().ridge(data)
        # At the optimum a classifier's loss is far flatter than its bound. Allowing for that costs
        # steps where it is not so, which only small data can spare.
        return super().ridge(data) * (128 if data.X.size <= LARGE else 8)

    def entry_curvatures(self, theta: np.ndarray, loss: float) -> np.ndarray | None:
        """A row's curvature p(1 − p) falls with its loss, but the penalty's stays as it is."""
        if self.column_penalty is None or self.even_axes.ndim == 2:
            return None
        curvatures = self._column_curvatures(loss / self.design.outputs)
        bound = self._column_curvatures(self.curvature or 1)
        curvatures = np.where(curvatures > 0, curvatures, curvatures.max())
        return curvatures * (bound / curvatures).max() / bound.max()

    @property
    def hessian_size(self) -> int:
        """Whitening puts the columns of most variance first, and those the penalty holds least."""
        # The cross-check's tolerances are for rules that treat the entries of θ one by one.
        if self.is_compared:
            return 0
        size, k = len(self.start), self.design.outputs
        if size <= min(self.design.rows, MOST_IN_HESSIAN):
            return size
        # A part leaves curvatures so unlike that, in float32, the convergence test loses the least.
        suits_part = self.options.l2 and self._is_whitened and self.design.dtype == np.float64
        return min(size, MOST_IN_PART // k * k) if suits_part else 0

    def hessian(self, theta: np.ndarray, loss: float) -> BlockDiagonal:
        """Only rows near a boundary between classes count, so it can be far from XᵀX."""
        design, k = self.design.astype(np.float64), self.design.outputs
        theta, size = theta.astype(np.float64), self.hessian_size
        block, diagonal = np.zeros((size, size)), np.zeros(design.columns - size // k)
        for X in design.pieces(size):
            P = self.model.predict(theta, X)[:, -k:]
            block += cross_entropy_hessian(X[:, : size // k], P) / design.rows
            diagonal += np.mean(P * (1 - P), axis=1) @ X[:, size // k :] ** 2 / design.rows

        root = self.units.root[:, : size // k]
        gram = root.T @ root
        sizes = gram.diagonal()
        gram += np.diag(np.where(sizes > 0, 1e-8 * sizes, 1))  # for columns that add nothing
        # A floor, for where the loss is flat, and for softmax's move of all logits alike.
        floor = max(1e-4 * loss, 1e-10)
        block += np.kron(gram, floor * np.eye(k) + (k > 1) * loss / k**2)
        penalty = self.objective.model_loss.penalty
        penalty = np.zeros(len(theta)) if penalty is None else penalty
        diagonal = np.repeat(diagonal, k) + penalty[size:]
        diagonal[diagonal == 0] = floor  # weights on columns of zeros must not outweigh the rest
        return BlockDiagonal(block + np.diag(penalty[:size]), diagonal)

    def gradient_noise(self, loss: float) -> float:
        """p − y is about as small as the loss, but is rounded like a number near 1."""
        return max(1.0, 0.015 / loss) if self.options.l2 and loss > 0 else 1.0

    @property
    def may_be_separable(self) -> bool:
        return not self.options.l2

    def chart(self, fit: "Fit") -> str:
        return "linear classes" if self.options.degree == 1 else "classes"


class SoftmaxProblem(LogisticProblem):
    curvature = 1 / 2
    parameters_title = "Coefficients: each class's logit per unit of each term, in the data's units"

    def without_symmetries(self, gradient: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Raising every class's logit alike changes only the penalty, which wants a mean of 0.

        So a derivative that way is noise, unless a penalised row's mean is not 0.
        """
        rows = gradient.reshape(self.design.columns, -1).copy()
        free = np.abs(theta.reshape(rows.shape).mean(axis=1)) <= 1e-13 * np.abs(theta).max()
        free |= True if self.column_penalty is None else self.column_penalty == 0
        rows[free] -= rows[free].mean(axis=1, keepdims=True)
        return rows.ravel()

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        assert self.classes is not None
        return [str(label) for label in self.classes]
