"""k-means clustering, by gradient descent on the centres."""

from typing import Any

import numpy as np

from ..model import Array, Model, Parts
from ..support.errors import whole_number
from ..support.model_base import Units


class KMeans(Model):
    """Half the mean squared distance to the nearest centre. X is (m, n), θ is C (k, n) flattened.

    J = 1/(2m) Σᵢ min_c ‖xᵢ − C_c‖²

    A small move changes no row's nearest centre, so only a centre's own rows pull on it:
    ∂J/∂C_c = Σ_{i in c} (C_c − xᵢ) / m = (count_c · C_c − Σ_{i in c} xᵢ) / m

    A row that is equally near to several centres is shared evenly, as autodiff's `min` does.
    """

    target = None
    takes_intercept = False
    row_mean = True

    def __init__(self, k: int = 3) -> None:
        self.k = whole_number("k", k, 1)

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        nearest = xp.min(self.relative_distances(theta, X), axis=0)
        return xp.mean(nearest + xp.sum((X - X[0]) ** 2, axis=1) / 2)

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        centers, distances = theta.reshape(self.k, -1), self.relative_distances(theta, X)
        is_nearest = distances == distances.min(axis=0)  # (k, m)
        member = is_nearest.astype(X.dtype)
        if np.count_nonzero(is_nearest) > len(X):  # a tie
            member /= member.sum(axis=0)
        counts, sums = member.sum(axis=1, keepdims=True), member.dot(X)
        return (counts * centers - sums).ravel() / len(X)

    def relative_distances(self, theta: Array, X: Array) -> Array:
        """Return (k, m): ½‖x − c‖² − ½‖x − o‖² = (o − c)·x − ½(o − c)·(o + c), where o is row 0.

        The second distance is the same for every centre c. Taking it away leaves one matrix
        product, and loses no digits on data that lies far from 0.
        """
        centers, origin = theta.reshape(self.k, -1), X[0]
        offsets = origin - centers
        return offsets @ X.T - (offsets * (origin + centers)).sum(axis=1, keepdims=True) / 2

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"centers": (self.k, columns)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Greedy k-means++: draw a few far-off rows, and keep the one that helps most."""
        centers = [X[rng.integers(len(X))]]
        offsets = X - centers[0]
        distance = squares = np.vecdot(offsets, offsets)
        while len(centers) < self.k:
            chance = distance / distance.sum() if distance.any() else None
            drawn = rng.choice(len(X), size=2 + int(np.log(self.k)), p=chance)
            to_drawn = squares[drawn, None] - 2 * offsets[drawn] @ offsets.T + squares
            options = np.minimum(distance, np.maximum(to_drawn, 0))
            best = options.sum(axis=1).argmin()
            centers.append(X[drawn[best]])
            distance = options[best]
        return np.ravel(centers)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return self.relative_distances(theta, X).argmin(axis=0) if len(X) else np.zeros(0, int)

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        return {"centers": units.scaling.restore(theta.reshape(self.k, -1))}
