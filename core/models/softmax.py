"""Softmax regression: several classes."""

from typing import Any

import numpy as np

from ..model import Array, Model, Parts


class Softmax(Model):
    """Mean cross-entropy. X is (m, n), y is (m, k) one-hot, θ is W (n, k) flattened.

    Logits have a column per row of data, because sums run fastest with the long axis last.

    With Z = WᵀXᵀ:  J = mean(log Σ_c e^Z_c − Σ_c y_c Z_c)
    Per row:        ∂J/∂Z = (softmax(Z) − yᵀ) / m
    Chain rule:     ∂J/∂W = Xᵀ(softmax(Z) − yᵀ)ᵀ / m
    """

    target = "classes"
    row_mean = True

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        return cross_entropy(logits(theta, X), y.T, xp)

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        error = softmax(logits(theta, X)) - y.T
        return X.T.dot(error.T).ravel() / len(y)

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"weights": (columns, outputs)}

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return softmax(logits(theta, X)).T


def logits(theta: Array, X: Array) -> Array:
    return theta.reshape(X.shape[1], -1).T @ X.T


def cross_entropy(Z: Array, Y: Array, xp: Any) -> Array:
    """Return the mean of −log softmax(Z) at the true class. Z and Y are (k, m)."""
    # Any shift cancels. This one stops overflow, and floor gives autodiff nothing to follow.
    Z = Z - xp.floor(xp.max(Z, axis=0))
    return xp.mean(xp.log(xp.sum(xp.exp(Z), axis=0)) - xp.sum(Y * Z, axis=0))


def softmax(Z: np.ndarray) -> np.ndarray:
    """Turn each column of logits into probabilities."""
    P = np.exp(Z - Z.max(axis=0))
    P /= P.sum(axis=0)
    return P
