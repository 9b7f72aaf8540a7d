"""The function that is minimised: a model's loss, with its penalty and change of parameters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..fitting.scaling.design import Design
from .model import Array, Model


@dataclass(frozen=True, eq=False)
class Objective:
    """J(φ) = loss(θ) + ½ Σ penalty · θ², where θ = offset + scale · Pφ. Usually θ is simply φ.

    It has a model's `loss` and `gradient`. The penalty is the same for any rows, so a mean of J
    over blocks of rows is still J.
    """

    model: Model
    penalty: Array = None
    mixing: Array = None  # P: (n, n), acting on the first part of θ as an (n, width) matrix
    scale: Array = None
    offset: Array = None
    width: int = 1

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        theta = self.model_theta(theta, xp)
        loss = self.model.loss(theta, X, y, xp=xp)
        return loss if self.penalty is None else loss + xp.sum(self.penalty * theta**2) / 2

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
        theta = self.model_theta(theta, np)
        gradient = self.model.gradient(theta, X, y)
        if self.penalty is not None:
            gradient = gradient + self.penalty * theta
        return self.pull_back(gradient)

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        """Turn ∂J/∂θ into ∂J/∂φ, by hand."""
        if self.scale is not None:
            gradient = gradient * self.scale
        return gradient if self.mixing is None else self.mix(self.mixing.T, gradient, np)

    def model_theta(self, theta: Array, xp: Any) -> Array:
        if self.mixing is not None:
            theta = self.mix(self.mixing, theta, xp)
        if self.scale is not None:
            theta = theta * self.scale
        return theta if self.offset is None else self.offset + theta

    def size(self, design: Design) -> int:
        return self.model.size(design.columns, design.outputs)

    @property
    def of_theta(self) -> "Objective":
        """J as a function of θ. Blocks of rows take this, so that P is applied once per step."""
        return Objective(self.model, self.penalty)

    @property
    def bare(self) -> "Model | Objective":
        """The model itself where nothing is added to it, which saves a call per step."""
        return self if self.constants else self.model

    @property
    def constants(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in ("penalty", "mixing", "scale", "offset")}
        return {name: array for name, array in arrays.items() if array is not None}

    def converted(self, convert: Any) -> "Objective":
        """Return this objective with `convert` applied to its arrays, say to make them tensors."""
        return replace(self, **{name: convert(array) for name, array in self.constants.items()})

    def mix(self, matrix: Array, theta: Array, xp: Any) -> Array:
        """Apply a matrix to the first part of θ."""
        size = matrix.shape[1] * self.width
        mixed = (matrix @ theta[:size].reshape(-1, self.width)).reshape(-1)
        return mixed if size == theta.shape[0] else xp.concat([mixed, theta[size:]])
