"""The way between the data's own units and those in which the descent runs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.support.cached import cached_property
from .factors import principal_axes
from .moments import Moments
from .polynomial import Polynomial
from .scaling import Scaling


@dataclass(frozen=True, eq=False)
class Units:
    scaling: Scaling
    intercept: bool
    moments: Moments | None = None  # of the features, before scaling
    polynomial: Polynomial | None = None
    output_shift: float = 0.0  # a prediction in the data's units is shift + scale · the model's
    output_scale: float = 1.0
    loss_shift: float = 0.0
    leading_axes: int = 0  # how many of `axes` must be exact, if not all

    @property
    def columns(self) -> int:
        return self.scaling.columns + self.intercept

    def design(self, features: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write the rows as the model sees them: a column of ones, then the scaled features."""
        first = int(self.intercept)
        out[..., :first] = 1
        self.scaling.apply(features, out[..., first:])
        return out

    def weights(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on the design's columns into weights on the data's."""
        on_features = self.scaling.unscale_weights(weights[int(self.intercept) :])
        if not self.intercept:
            return on_features
        weights = np.concatenate(
            [weights[:1] - np.tensordot(self.scaling.shift, on_features, 1), on_features]
        )
        return self.polynomial.uncentre(weights) if self.polynomial else weights

    def loss(self, loss: np.ndarray) -> np.ndarray:
        return loss * self.output_scale**2 + self.loss_shift

    @cached_property
    def root(self) -> np.ndarray:
        """Return a small matrix R with RᵀR = ZᵀZ / m, where Z is the design."""
        assert self.moments is not None and self.moments.root is not None
        root, first = np.zeros((1 + len(self.moments.root), self.columns)), int(self.intercept)
        root[0, :first] = 1
        self.scaling.linear((self.moments.mean - self.scaling.shift)[None], root[:1, first:])
        self.scaling.linear(self.moments.root, root[1:, first:])
        return root

    def without_zero_columns(self) -> Self:
        """Leave out the columns that whitening has turned into zeros."""
        units = replace(self, scaling=replace(self.scaling, keeps_zeros=False))
        vars(units)["root"] = self.root[:, : units.columns]  # which is costly to work out again
        return units

    @cached_property
    def mean_squares(self) -> np.ndarray:
        """Return the diagonal of ZᵀZ / m."""
        return np.einsum("ij,ij->j", self.root, self.root)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the design's spread along each principal axis, and the axes as rows."""
        return principal_axes(self.root, self.leading_axes)

    @property
    def variance(self) -> np.ndarray:
        """Return the variance of each scaled feature."""
        assert self.moments is not None
        if self.scaling.rotation is None:
            return (self.moments.sd / self.scaling.divisor) ** 2
        return (self.root[1:, int(self.intercept) :] ** 2).sum(axis=0)
