"""gmm: the log posterior of a Gaussian mixture with a Wishart prior."""

from math import lgamma, log, pi
from typing import Any

import numpy as np

from ...core.layout import Array, Nest
from .base import Inputs, StandardWorkload
from .lse import logsumexp, softmax


class GaussianMixture(StandardWorkload):
    """K components in D dimensions, and N points. Component k has the weight softmax(α)_k, the
    mean μ_k and the precision Q_kᵀQ_k. Q_k has exp(q_k) on its diagonal, and l_k below it.

    z_ki = Q_k (xᵢ − μ_k)        β_ki = α_k + Σⱼ q_kj − ½‖z_ki‖²
    F = Σᵢ logsumexp_k(β_ki) − N logsumexp(α) + m Σ q − ½γ² ‖Q‖² + constant

    ∂F/∂β_ki = r_ki, the softmax of β over k: how much of point i belongs to component k.
    So ∂F/∂z_ki = −r_ki z_ki. With n_k = Σᵢ r_ki and s_k = Σᵢ r_ki z_ki:

    ∂F/∂α_k = n_k − N softmax(α)_k
    ∂F/∂μ_k = Q_kᵀ s_k
    ∂F/∂Q_k = s_k μ_kᵀ − Σᵢ r_ki z_ki xᵢᵀ − γ² Q_k, whose lower triangle is ∂F/∂l_k
    ∂F/∂q_k = diag(∂F/∂Q_k) · exp(q_k) + n_k + m

    z_ki = [Q_k, −Q_k μ_k] [xᵢ; 1], so one matrix product gives every z, and one more both sums.
    """

    name, title = "gmm", "Gaussian mixture"
    sizes = tuple({"d": d, "k": k, "n": 1000} for d, k in ((10, 10), (32, 50), (64, 100)))

    def draw(self, rng: np.random.Generator, d: int, k: int, n: int) -> Inputs:
        shapes = {"alpha": k, "mu": (k, d), "q": (k, d), "l": (k, d * (d - 1) // 2)}
        params = {name: rng.normal(size=shape) for name, shape in shapes.items()}
        return Inputs(params, (rng.normal(size=(n, d)), 0, 1.0))

    def value(self, params: Nest, X: Array, m: int, gamma: float, *, xp: Any) -> Array:
        alpha, q, (N, D) = params["alpha"], params["q"], X.shape
        mu, X1 = centred(params["mu"], X, xp)
        Q = triangular(q, params["l"], xp)
        z = whitened(Q, mu, X1, xp)
        beta = (alpha + xp.sum(q, axis=1))[:, None] - xp.sum(z * z, axis=1) / 2
        likelihood = xp.sum(logsumexp(beta, xp)) - N * (logsumexp(alpha, xp) + D / 2 * log(2 * pi))
        prior = m * xp.sum(q) - gamma**2 / 2 * xp.sum(Q * Q) + len(q) * log_wishart(D, m, gamma)
        return likelihood + prior

    def by_hand(self, params: Nest, X: np.ndarray, m: int, gamma: float) -> Nest:
        alpha, q, (N, D) = params["alpha"], params["q"], X.shape
        mu, X1 = centred(params["mu"], X, np)
        Q = triangular(q, params["l"], np)
        z = whitened(Q, mu, X1, np)
        r = softmax((alpha + q.sum(axis=1))[:, None] - np.einsum("kdi,kdi->ki", z, z) / 2)
        z *= r[:, None]
        sums = (z.reshape(-1, N) @ X1).reshape(-1, D, D + 1)
        n, s = r.sum(axis=1), sums[:, :, D]
        dQ = s[:, :, None] * mu[:, None] - sums[:, :, :D] - gamma**2 * Q
        return {
            "alpha": n - N * softmax(alpha),
            "mu": np.einsum("kji,kj->ki", Q, s),
            "q": dQ.diagonal(0, 1, 2) * np.exp(q) + n[:, None] + m,
            "l": dQ[:, *below_diagonal(D)],
        }


def centred(mu: Array, X: Array, xp: Any) -> tuple[Array, Array]:
    """Return μ and [X, 1], measured from the first point, so that distant data loses no digits."""
    return mu - X[0], xp.concat([X - X[0], xp.ones_like(X[:, :1])], axis=1)


def whitened(Q: Array, mu: Array, X1: Array, xp: Any) -> Array:
    """Return z, (K, D, N)."""
    K, D = mu.shape
    affine = xp.concat([Q, -Q @ mu[:, :, None]], axis=2)
    return (affine.reshape(K * D, D + 1) @ X1.T).reshape(K, D, -1)


def triangular(q: Array, lower: Array, xp: Any) -> Array:
    """Return Q, (K, D, D), by looking each entry up in [0, exp(q), l]."""
    K, D = q.shape
    place = np.diag(np.arange(1, D + 1))
    place[below_diagonal(D)] = np.arange(lower.shape[1]) + D + 1
    entries = xp.concat([xp.zeros_like(q[:, :1]), xp.exp(q), lower], axis=1)
    return xp.take(entries, xp.asarray(place.ravel()), axis=1).reshape(K, D, D)


def below_diagonal(D: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that l fills, column by column."""
    columns, rows = np.nonzero(np.arange(D)[:, None] < np.arange(D))
    return rows, columns


def log_wishart(D: int, m: int, gamma: float) -> float:
    """Return the log of the Wishart density's constant, at D + m + 1 degrees of freedom."""
    n = D + m + 1
    log_multigamma = D * (D - 1) / 4 * log(pi) + sum(lgamma((n - j) / 2) for j in range(D))
    return n * D * log(gamma / 2**0.5) - log_multigamma
