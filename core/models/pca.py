"""Principal components, found by training a linear autoencoder."""

from typing import Any

import numpy as np

from ...fitting.scaling.design import Design
from ...fitting.scaling.units import Units
from ..model import Array, Model, Parts, Traits
from ..support.errors import InputError, whole_number


class PCA(Model):
    """Half the mean squared error of rebuilding each row from k numbers. X is (m, n), centred.

    θ is the encoder E (n, k), then the decoder D (n, k). At the optimum, D spans the top k
    principal components. With the codes C = EᵀXᵀ (k, m), expanding the square never forms the
    (n, m) residual:

    J = 1/(2m) ‖DC − Xᵀ‖² = 1/(2m) (⟨C, DᵀDC − 2DᵀXᵀ⟩ + ‖X‖²)
    ∂J/∂D = (DCCᵀ − XᵀCᵀ) / m
    ∂J/∂C = (DᵀDC − DᵀXᵀ) / m, so by the chain rule  ∂J/∂E = Xᵀ(∂J/∂C)ᵀ

    With M = XᵀXE / m and N = XᵀXD / m, these are  ∂J/∂D = DEᵀM − M  and  ∂J/∂E = MDᵀD − N.
    """

    target = None
    takes_intercept = False
    traits = Traits(auto="code", splits=True, transposed=True, cancels=True)

    def __init__(self, k: int = 2) -> None:
        self.k = whole_number("k", k, 1)

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        E, D = theta.reshape(2, -1, self.k)
        both = xp.concat([E, D], axis=1).T @ X.T  # one pass over X for the two products
        C, DX = both[: self.k], both[self.k :]
        return (xp.sum(C * (D.T @ D @ C - 2 * DX)) + xp.sum(X * X)) / (2 * X.shape[0])

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        halves = theta.reshape(2, -1, self.k)
        E, D = halves[0], halves[1]
        both = X.T.dot(np.concatenate([E, D], axis=1).T.dot(X.T).T) / len(X)
        M, N = both[:, : self.k], both[:, self.k :]
        return np.concatenate([M.dot(D.T.dot(D)) - N, D.dot(E.T.dot(M)) - M]).ravel()

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"encoder": (columns, self.k), "decoder": (columns, self.k)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pass random directions through XᵀX once, which sorts them roughly by variance."""
        directions = X.T @ (X @ rng.standard_normal((X.shape[1], self.k)))
        return np.tile(np.linalg.qr(directions).Q.ravel(), 2)

    def curvatures(self, theta: np.ndarray, design: Design) -> np.ndarray:
        """A decoder column's is its code's variance; the encoder's is 1, once whitened."""
        E = theta.reshape(2, -1, self.k)[0]
        variance = ((design.units.root @ E) ** 2).sum(axis=0) + 10 * np.finfo(design.dtype).eps
        return np.concatenate([np.ones(E.shape), np.broadcast_to(variance, E.shape)], axis=None)

    def error(self, theta: np.ndarray, units: Units) -> float:
        """Return the angle by which D misses the top components, or E fails to project on D."""
        E, D = theta.reshape(2, -1, self.k)
        basis = np.linalg.qr(D).Q
        sizes, axes = units.axes
        last, margin = sizes[self.k - 1], 1e-7 * sizes[self.k - 1] + 1e-13 * sizes[0]
        needed, unwanted = axes[sizes > last + margin], axes[sizes < last - margin]  # ties are free
        rebuilt = units.root @ E @ D.T - units.root @ basis @ basis.T
        misses = needed - needed @ basis @ basis.T, unwanted @ basis, rebuilt / (sizes[0] or 1)
        return max(float(np.linalg.norm(miss)) for miss in misses)

    def canonical(self, theta: np.ndarray, units: Units) -> np.ndarray:
        """Any basis of D's span rebuilds alike. Take the orthonormal one, ordered by variance."""
        basis = np.linalg.qr(theta.reshape(2, -1, self.k)[1]).Q
        spread = units.root @ basis
        axes = basis @ np.linalg.eigh(spread.T @ spread).eigenvectors[:, ::-1]
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(self.k)])
        return np.concatenate([axes, axes], axis=None)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return X @ theta.reshape(2, -1, self.k)[0]

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        axes = theta.reshape(2, -1, self.k)[1]
        variance = ((units.root @ axes) ** 2).sum(axis=0)
        return {
            "components": axes.T,
            "mean": units.scaling.shift,
            "explained_variance": variance * units.output_scale**2,
            "explained_variance_ratio": variance / (units.variance.sum() or 1),
        }

    def coefficients(self, params: dict[str, np.ndarray]) -> np.ndarray:
        return params["components"].T

    def check(self, rows: int, columns: int) -> None:
        if self.k > min(rows, columns):
            raise InputError(
                f"k = {self.k} components cannot be found in {rows} rows of {columns} columns. "
                f"Choose k of at most {min(rows, columns)}."
            )
