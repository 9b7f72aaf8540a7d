"""Huber regression, which outliers cannot drag far.

trigrad compare --model examples/huber.py:Huber
"""

import numpy as np

import trigrad


class Huber(trigrad.Model):
    """With r = Xθ − y, a row costs r²/2 while |r| ≤ δ, and δ(|r| − δ/2) beyond.

    So ∂J/∂r = clip(r, −δ, δ) / m, and ∇J = Xᵀ clip(r, −δ, δ) / m.
    """

    row_mean = True  # so the tuned modes may cut the rows into blocks

    def __init__(self, delta=1.0):
        self.delta = delta

    def loss(self, theta, X, y, *, xp):
        r = X @ theta - y
        size = xp.abs(r)
        return xp.mean(xp.where(size <= self.delta, r**2 / 2, self.delta * (size - self.delta / 2)))

    def gradient(self, theta, X, y):
        return X.T @ np.clip(X @ theta - y, -self.delta, self.delta) / len(y)
