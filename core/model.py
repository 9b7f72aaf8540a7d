"""What a model is: a loss written once, and optionally its gradient derived by hand."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np

from .layout import Array
from .support.model_base import ModelBase, Parts, reset_if_loss_is_new

__all__ = ["Array", "Model", "Parts", "is_supervised"]


class Model(ModelBase, ABC):
    """Subclass this and write `loss`. Everything else has a default.

    X is (m, n), and its first column is ones unless intercept=False. θ is one flat vector.
    """

    # What y holds: numbers (two text labels become 0 and 1), 0s and 1s, one-hot rows, or nothing.
    target: Literal["number", "binary", "classes"] | None = "number"
    takes_intercept = True
    # True declares that the loss is a mean over rows, plus a penalty that ignores the rows.
    row_mean = False

    def __init_subclass__(cls) -> None:
        """What is known of the parent's loss, its gradient included, is not known of a new one."""
        reset_if_loss_is_new(cls, Model, "row_mean", "gradient")

    @abstractmethod
    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        """Return the cost J(θ), using only operators and the array namespace `xp`."""

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
        """Return ∇J(θ) in NumPy, derived by hand. Without it, only autodiff backends run."""
        raise NotImplementedError

    def parts(self, columns: int, outputs: int) -> Parts:
        """Name and shape the pieces of θ, which `self.split(theta, columns)` cuts out."""
        return {"weights": (columns,)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the first θ. X is a sample of the rows."""
        return np.zeros(size)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Return a prediction per row; for a classifier, a probability per row and class."""
        return X @ self.split(theta, X.shape[1])[0]

    @property
    def has_gradient(self) -> bool:
        return getattr(self.gradient, "__func__", None) is not Model.gradient


def is_supervised(model: Model | None) -> bool:
    """Say whether a table's target is needed. With no model, it is what chooses one."""
    return model is None or model.target is not None
