"""Feature scaling, z = ((x − shift) / divisor) @ rotation, and the way back."""

from dataclasses import dataclass

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.constants import EPS
from .factors import (
    MANY_COLUMNS,
    axes_of_gram,
    inverse_of_triangle,
    principal_axes,
    triangle,
    whitening_axes,
)
from .moments import Moments

SCALINGS = ("auto", "none", "max", "mean", "zscore", "whiten")
SCALED = {
    "none": "unscaled",
    "max": "scaled by maximum",
    "mean": "mean-normalised",
    "zscore": "z-scored",
    "whiten": "whitened",
    "centre": "centred",
}


@dataclass(frozen=True, eq=False)
class Scaling:
    name: str
    shift: np.ndarray
    divisor: np.ndarray
    rotation: np.ndarray | None = None  # (n, r); the n − r columns past the rank become zeros
    keeps_zeros: bool = True  # otherwise those columns are left out

    @property
    def rank(self) -> int:
        return len(self.shift) if self.rotation is None else self.rotation.shape[1]

    @property
    def columns(self) -> int:
        return len(self.shift) if self.keeps_zeros else self.rank

    def apply(self, X: np.ndarray, out: np.ndarray) -> None:
        if self.name == "none" and not self.shift.any():
            out[...] = X
        elif self.name == "none":
            np.subtract(X, self.shift, out=out)
        else:
            self.linear(X - self.shift, out)

    def linear(self, X: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Apply all but the shift."""
        out = np.empty((len(X), self.columns)) if out is None else out
        if self.rotation is None:
            return np.divide(X, self.divisor, out=out)
        np.matmul(X, self._matrix, out=out[..., : self.rank])
        out[..., self.rank :] = 0
        return out

    def unscale_weights(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on z, a row per column, into weights on x."""
        if self.rotation is None:
            return (weights.T / self.divisor).T
        return np.tensordot(self._matrix, weights[: self.rank], 1)

    def l2_weights(self) -> np.ndarray:
        """Return the squared length of the weights on x that a unit weight on each z stands for."""
        if self.rotation is None:
            return self.divisor**-2.0
        lengths = (self._matrix**2).sum(axis=0)
        return np.pad(lengths, (0, self.columns - self.rank))

    def restore(self, points: np.ndarray) -> np.ndarray:
        """Turn points in z back into points in x."""
        if self.rotation is not None:
            points = points[..., : len(self._unrotate)] @ self._unrotate
        return points * self.divisor + self.shift

    def restore_variance(self, variance: np.ndarray) -> np.ndarray:
        """Turn the variances of independent zs into those of the xs."""
        if self.rotation is not None:
            variance = variance[: len(self._unrotate)] @ self._unrotate**2
        return variance * self.divisor**2

    @cached_property
    def _matrix(self) -> np.ndarray:
        assert self.rotation is not None
        return self.rotation / self.divisor[:, None]

    @cached_property
    def _unrotate(self) -> np.ndarray:
        assert self.rotation is not None
        return np.linalg.pinv(self.rotation, rtol=0)


def unscaled(columns: int) -> Scaling:
    return Scaling("none", np.zeros(columns), np.ones(columns))


def named_scaling(name: str, X: np.ndarray, moments: Moments, centre: bool) -> Scaling:
    """Return a scaling by name. Without an intercept to absorb a shift, `centre` is False."""
    shift = moments.mean * (centre and name not in ("none", "max"))
    if name == "none":
        return unscaled(X.shape[1])
    if name == "whiten":
        return whitened(moments, centre)
    if name == "zscore":
        divisor = moments.sd
    else:
        low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        divisor = np.maximum(-low, high) if name == "max" else (high - low) * (moments.sd > 0)
    return Scaling(name, shift, _or_size(divisor, moments))


def standardised(moments: Moments, centre: bool, ridge: float = 0.0) -> Scaling:
    """Give each column's weight unit curvature, that of a ridge penalty included."""
    spread = np.hypot(moments.sd if centre else moments.rms, np.sqrt(ridge))
    return Scaling("zscore", moments.mean * centre, _or_size(spread, moments))


def whitened(moments: Moments, centre: bool, ridge: float = 0.0) -> Scaling:
    """Give every direction unit curvature, so that a single step solves least squares."""
    assert moments.root is not None
    root = moments.root if centre else np.vstack([moments.mean, moments.root])
    divisor = _or_size(moments.rms, moments)
    is_wide = len(root) < root.shape[1]  # the optimum is then a combination of the rows
    # A ridge this strong hides what XᵀX loses to rounding, and its eigenvectors cost far less.
    is_damped = root.shape[1] > MANY_COLUMNS and np.hypot.reduce(moments.rms) < 1e4 * ridge**0.5
    if ridge and (is_wide or is_damped):
        is_square = root.shape[1] <= 1.2 * len(root)  # nearly enough for XᵀX to cost no more
        sizes, axes = axes_of_gram(root) if is_damped and is_square else whitening_axes(root)
        rotation = axes.T / np.hypot(sizes, np.sqrt(ridge))
        rotation *= divisor[:, None]
        return Scaling("whiten", moments.mean * centre, divisor, rotation)
    rotation = whitener(root / divisor)
    if ridge:
        columns, rank = rotation.shape
        # The optimum has no weight along directions that the data cannot see.
        whole = rank == columns
        seen = np.eye(rank) if whole else np.linalg.qr(root.T @ (root / divisor @ rotation)).Q
        curvature = np.vstack([root @ seen, np.sqrt(ridge) * np.eye(rank)])
        matrix = seen @ inverse_of_triangle(triangle(curvature))
        # Turn the axes until the penalty, too, has no cross terms. The least penalised come first.
        rotation = matrix @ principal_axes(matrix)[1][::-1].T * divisor[:, None]
    return Scaling("whiten", moments.mean * centre, divisor, rotation)


def whitener(root: np.ndarray) -> np.ndarray:
    """Return W (n, rank) that makes root @ W orthonormal.

    The columns of `root` must be in units where their rounding error is about eps. At full rank
    W is triangular: column j is feature j, less what the features before it explain.
    """
    columns = root.shape[1]
    noise = 16 * EPS * np.sqrt(columns)
    if len(root) >= columns:
        R = triangle(root)
        if np.abs(R.diagonal()).min() > noise:
            W = inverse_of_triangle(R) * np.sign(R.diagonal())
            if np.linalg.norm(W) * noise < 1:
                return W
    sizes, directions = whitening_axes(root)
    rank = int((sizes > noise).sum())
    return directions[:rank].T / sizes[:rank]


def _or_size(divisor: np.ndarray, moments: Moments) -> np.ndarray:
    """A constant column has no spread: divide it by its size, or by 1 if it is all zeros."""
    return np.where(divisor > 0, divisor, np.where(moments.mean != 0, np.abs(moments.mean), 1))
