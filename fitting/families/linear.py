"""Losses of z = Xθ. Their curvature is bounded by XᵀX, so whitening X makes them round."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.threads import blas_threads
from ..scaling.scaling import standardised, whitened
from ..spaces import LARGE, MOST_PRECONDITIONED, Measurements, Space, design_whitener
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit


class LinearProblem(TableProblem):
    needs_covariance = True
    centres_powers = True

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

    @cached_property
    def column_penalty(self) -> np.ndarray | None:
        penalty = self.objective.model_loss.penalty
        return None if penalty is None else penalty.reshape(self.design.columns, -1)[:, 0]

    @cached_property
    def top_curvature(self) -> float:  # pyright: ignore[reportIncompatibleMethodOverride]
        root, penalty = self.units.root * np.sqrt(self.curvature or 1), self.column_penalty
        if penalty is not None and len(root) >= root.shape[1]:
            root, extra = np.vstack([root, np.diag(np.sqrt(penalty))]), 0.0
        else:  # too wide to factor: add the two bounds
            extra = 0.0 if penalty is None else float(penalty.max())
        size = float(np.abs(root).max()) or 1.0
        root = root / size
        gram = root.T @ root if len(root) > root.shape[1] else root @ root.T
        with blas_threads(1):
            return float(np.linalg.eigvalsh(gram)[-1]) * size * size + extra or 1.0

    @cached_property
    def even_axes(self) -> np.ndarray:
        ridge = self.column_penalty if self.design.columns <= MOST_PRECONDITIONED else None
        return design_whitener(self.units, complete=False, ridge=ridge)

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
        rotation = self.units.scaling.rotation
        if rotation is None:
            rotation = whitened(self.units.moments, self.units.intercept).rotation
        return rotation is not None and rotation.shape[0] == rotation.shape[1]


class LeastSquaresProblem(LinearProblem):
    curvature = 1.0
    quadratic = True
    has_fixed_lr = True

    @classmethod
    def target_shift(cls, data: Measurements) -> float:
        """float32 would round away what varies in a target far from 0. The intercept takes it."""
        y = data.y
        if y is None or data.options.dtype != np.float32 or not data.intercept:
            return 0.0
        return float(y.mean()) if abs(y.mean()) > 30 * y.std() else 0.0


class LogisticProblem(LinearProblem):
    curvature = 1 / 4

    @classmethod
    def ridge(cls, data: Measurements) -> float:
        if data.options.steps is not None:
            return super().ridge(data)
        # At the optimum a classifier's loss is far flatter than its bound. Allowing for that costs
        # steps where it is not so, which only small data can spare.
        return super().ridge(data) * (128 if data.X.size <= LARGE else 8)

    @property
    def may_be_separable(self) -> bool:
        return not self.options.l2

    def chart(self, fit: "Fit") -> str:
        return "linear classes" if self.options.degree == 1 else "classes"


class SoftmaxProblem(LogisticProblem):
    curvature = 1 / 2

    def without_symmetries(self, gradient: np.ndarray) -> np.ndarray:
        """Raising every class's logit alike changes nothing, so a derivative that way is noise."""
        rows = gradient.reshape(self.design.columns, -1).copy()
        free = slice(None) if self.column_penalty is None else self.column_penalty == 0
        rows[free] -= rows[free].mean(axis=1, keepdims=True)
        return rows.ravel()

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        assert self.classes is not None
        return [str(label) for label in self.classes]
