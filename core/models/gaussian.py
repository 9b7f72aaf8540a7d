"""Anomaly detection with an independent Gaussian per column."""

from math import log, pi
from typing import Any

import numpy as np

from ..model import Array, Model, Parts
from ..support.model_base import Units

FLOOR = 1e-24  # added to each squared deviation, so that a constant column has a finite optimum


class Gaussian(Model):
    """Mean negative log-likelihood. X is (m, n); θ is the means μ, then s = log σ².

    Training the logarithm keeps each variance positive. Per column, with d = x − μ:

    J = ½ (mean(d²) e^−s + s + log 2π)
    ∂J/∂μ = −mean(d) e^−s
    ∂J/∂s = ½ (1 − mean(d²) e^−s)
    """

    target = None
    takes_intercept = False
    row_mean = True

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        mean, log_variance = theta.reshape(2, -1)
        return negative_log_density(xp.mean((X.T - mean[:, None]) ** 2, axis=1), log_variance, xp)

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        mean, log_variance = theta.reshape(2, -1)
        d, precision = X - mean, np.exp(-log_variance)
        mean_d, mean_square = d.sum(axis=0) / len(X), np.vecdot(d.T, d.T) / len(X) + FLOOR
        by_mean = -mean_d * precision
        by_log_variance = (1 - mean_square * precision) / 2
        return np.concatenate([by_mean, by_log_variance])

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"mean": (columns,), "log_variance": (columns,)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Start on a row, and too wide: from there the curvature never passes its final value."""
        mean = X[rng.integers(len(X))]
        return np.concatenate([mean, np.log(2 * ((X - mean) ** 2).mean(axis=0) + FLOOR)])

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Return each row's score, −log p(x): the higher, the more unusual."""
        mean, log_variance = theta.reshape(2, -1)
        return negative_log_density((X - mean) ** 2, log_variance, np)

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        mean, log_variance = theta.reshape(2, -1)
        return {
            "mean": units.scaling.restore(mean),
            "variance": units.scaling.restore_variance(np.exp(log_variance)),
        }


def negative_log_density(squared_deviation: Array, log_variance: Array, xp: Any) -> Array:
    terms = (squared_deviation + FLOOR) * xp.exp(-log_variance) + log_variance + log(2 * pi)
    return xp.sum(terms, axis=-1) / 2
