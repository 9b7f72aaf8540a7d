import numpy as np
import pytest


@pytest.fixture
def every_rule():
    """Return a function that uses every rule of the small engines, a θ, and its gradient there."""
    C = np.arange(6.0).reshape(2, 3)

    def f(theta, xp):
        M, v = theta[:6].reshape(3, 2), theta[np.array([6, 7, 7])]
        N = xp.tanh(C @ M) * (v @ M) - xp.mean(M.T / v, axis=1)[:, None] + M.T @ M
        spread = xp.logaddexp(N, 2 / xp.exp(-N[0])) + xp.zeros_like(N)
        return xp.sum(xp.log(1 + spread**2)) + xp.mean(3 - 2 * M @ v[:2]) + v @ v * xp.sum(C)

    theta, h = np.linspace(0.2, 0.9, 8), 1e-6
    return f, theta, [(f(theta + d, np) - f(theta - d, np)) / (2 * h) for d in h * np.eye(8)]
