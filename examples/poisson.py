"""Poisson regression, for counts.

trigrad compare --model examples/poisson.py:Poisson --target bedrooms --features area,age
"""

import numpy as np

import trigrad


class Poisson(trigrad.Model):
    """The count has mean e^z, with z = Xθ. Up to a constant, −log p(y) = e^z − yz.

    So ∂J/∂z = (e^z − y) / m, and ∇J = Xᵀ(e^z − y) / m.
    """

    row_mean = True  # so the tuned modes may cut the rows into blocks

    def loss(self, theta, X, y, *, xp):
        z = X @ theta
        return xp.mean(xp.exp(z) - y * z)

    def gradient(self, theta, X, y):
        return X.T @ (np.exp(X @ theta) - y) / len(y)

    def predict(self, theta, X):
        return np.exp(X @ theta)
