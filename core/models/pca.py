"""Principal components, found by training a linear autoencoder."""

from typing import Any

import numpy as np

from ..model import Array, Model, Parts
from ..support.errors import whole_number
from ..support.model_base import Units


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
    row_mean = True

    def __init__(self, k: int = 2) -> None:
        self.k = whole_number("k", k, 1)

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        E, D = theta.reshape(2, -1, self.k)
        both = xp.concat([E, D], axis=1).T @ X.T  # one pass over X for the two products
        C, DX = both[: self.k], both[self.k :]
        return (xp.sum(C * (D.T @ D @ C - 2 * DX)) + xp.sum(X * X)) / (2 * X.shape[0])

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        E, D = theta.reshape(2, -1, self.k)
        both = X.T.dot((np.concatenate([E, D], axis=1).T @ X.T).T) / len(X)
        M, N = both[:, : self.k], both[:, self.k :]
        dE, dD = M @ (D.T @ D) - N, D @ (E.T @ M) - M
        return np.concatenate([dE, dD], axis=None)

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"encoder": (columns, self.k), "decoder": (columns, self.k)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pass random directions through XᵀX once, which sorts them roughly by variance."""
        directions = X.T @ (X @ rng.standard_normal((X.shape[1], self.k)))
        return np.tile(np.linalg.qr(directions).Q.ravel(), 2)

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
