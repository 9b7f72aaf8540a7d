"""One problem, in the arrays that a user would hold."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

PeerLoop = Callable[[float, int], Sequence[Any]]


class Task(NamedTuple):
    model: str
    X: np.ndarray  # row-major; with a target, its first column is ones
    y: np.ndarray | None  # numbers, or for softmax the class numbers
    start: list[np.ndarray]

    @classmethod
    def load(cls, model: str, X: np.ndarray, y: np.ndarray | None, theta: np.ndarray) -> "Task":
        """Prepare X as the model needs it, and cut a flat θ into the model's own parameters."""
        X = X.copy() if y is None else np.column_stack([np.ones(len(X)), X])
        if model == "pca":
            X -= X.mean(axis=0)
        y = y if y is None or model == "softmax" else y.astype(X.dtype)
        return cls(model, X, y, _parameters(model, theta, X.shape[1]))

    def one_hot(self) -> "Task":
        """Return the task with any class numbers as one-hot rows."""
        if self.model != "softmax":
            return self
        return self._replace(y=np.eye(self.start[0].shape[1])[self.y])


def _parameters(model: str, theta: np.ndarray, n: int) -> list[np.ndarray]:
    match model:
        case "softmax":
            return [theta.reshape(n, -1)]
        case "mlp":  # one hidden layer: its weights, the output's bias, the output's weights
            units = (len(theta) - 1) // (n + 1)
            W, b, v = np.split(theta, [n * units, n * units + 1])
            return [W.reshape(n, units), b, v]
        case "kmeans":
            return [theta.reshape(-1, n)]
        case "gaussian":
            return list(theta.reshape(2, n))
        case "pca":
            return list(theta.reshape(2, n, -1))
    return [theta]
