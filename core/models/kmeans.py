"""k-means clustering, by gradient descent on the centres."""

from typing import Any

import numpy as np

from ...fitting.scaling.design import Design
from ...fitting.scaling.units import Units
from ..model import Array, Model, Parts, Traits
from ..support.errors import InputError, whole_number
from .sums import constant


class KMeans(Model):
    """Half the mean squared distance to the nearest centre. X is (m, n), θ is C (k, n) flattened.

    J = 1/(2m) Σᵢ min_c ‖xᵢ − C_c‖²

    A small move changes no row's nearest centre, so only a centre's own rows pull on it:
    ∂J/∂C_c = Σ_{i in c} (C_c − xᵢ) / m = (count_c · C_c − Σ_{i in c} xᵢ) / m

    A row that is equally near to several centres is shared evenly, as autodiff's `min` does.
    """

    target = None
    takes_intercept = False
    traits = Traits(auto="distances", splits=True, transposed=True, starts=20)

    def __init__(self, k: int = 3) -> None:
        self.k = whole_number("k", k, 1)

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        nearest = xp.min(self.remoteness(theta, X), axis=0)
        return xp.mean(nearest + xp.sum((X - X[0]) ** 2, axis=1) / 2)

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        (m, n), dtype = X.shape, theta.dtype
        # This is `self.remoteness`, in the calls that cost least on small data.
        centers, origin = theta.reshape(-1, n), X[:1].repeat(self.k, 0)
        back = origin - centers
        remoteness = back.dot(X.T)
        remoteness -= (back * (origin + centers)).dot(constant(0.5, (n, 1), dtype))

        member = np.equal(remoteness, np.minimum.reduce(remoteness), remoteness)  # (k, m)
        counts = member.dot(constant(1, m, dtype))
        if sum(counts.tolist()) != m:  # a tie
            member /= member.sum(axis=0)
            counts = member.sum(axis=1)
        return (counts.repeat(n) * theta - member.dot(X).ravel()) / float(m)

    def remoteness(self, theta: Array, X: Array) -> Array:
        """Return (k, m): ½‖x − c‖² less ½‖x − o‖², which is the same for every centre.

        That takes one matrix product. With a row as the origin o, data far from 0 loses no digits.
        """
        centers, origin = theta.reshape(self.k, -1), X[0]
        back = origin - centers
        return back @ X.T - (back * (origin + centers)).sum(axis=1, keepdims=True) / 2

    def parts(self, columns: int, outputs: int) -> Parts:
        return {"centers": (self.k, columns)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Greedy k-means++: draw a few far-off rows, and keep the one that helps most."""
        centers = [X[rng.integers(len(X))]]
        distance = ((X - centers[0]) ** 2).sum(axis=1)
        while len(centers) < self.k:
            chance = distance / distance.sum() if distance.any() else None
            drawn = X[rng.choice(len(X), size=2 + int(np.log(self.k)), p=chance)]
            options = [np.minimum(distance, ((X - row) ** 2).sum(axis=1)) for row in drawn]
            best = np.argmin(np.sum(options, axis=1))
            centers.append(drawn[best])
            distance = options[best]
        return np.ravel(centers)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return self.remoteness(theta, X).argmin(axis=0) if len(X) else np.zeros(0, int)

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        return {"centers": units.scaling.restore(theta.reshape(self.k, -1))}

    def coefficients(self, params: dict[str, np.ndarray]) -> np.ndarray:
        return params["centers"].T

    def curvatures(self, theta: np.ndarray, design: Design) -> np.ndarray:
        """A centre's curvature is its share of the rows."""
        counts = sum(np.bincount(self.predict(theta, X), minlength=self.k) for X in design.pieces())
        return np.repeat(np.maximum(counts, 1) / design.rows, design.columns)

    def safe_rate(self, units: Units) -> float:
        return 1.0

    def check(self, rows: int, columns: int) -> None:
        if self.k > rows:
            raise InputError(f"k = {self.k} is more than the {rows} rows. Choose a smaller k.")
