"""A model on the rows of a table, as an objective."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from ..layout import Array
from ..model import Model
from ..objective import Objective
from .errors import InputError
from .nests import numpy_copy


class Rows(Protocol):
    """X and y as a model sees them. They are made on demand, so a trainer holds the only copy."""

    @property
    def dtype(self) -> np.dtype: ...
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def row_bytes(self) -> int: ...
    @property
    def one_hot(self) -> int: ...
    @property
    def intercept(self) -> bool: ...
    @property
    def target_shape(self) -> tuple[int, ...] | None: ...
    def whole(self) -> tuple[np.ndarray, Any]: ...
    def write(self, rows: slice, X: np.ndarray, y: np.ndarray | None) -> None: ...
    def sample(self, rows: int) -> Self: ...
    def astype(self, dtype: DTypeLike) -> Self: ...
    def without_intercept(self) -> Self: ...


class ModelLoss(NamedTuple):
    """J(φ) = loss(θ) + ½ Σ penalty · θ², where θ = offset + scale · Pφ. Usually θ is simply φ.

    The penalty is the same for any rows, so if the loss is a mean over rows, so is J.
    """

    model: Model
    penalty: Array = None
    preconditioner: Array = None  # P: (n, n), acting on θ's first part as an (n, width) matrix
    scale: Array = None
    offset: Array = None
    width: int = 1

    def loss(self, phi: Array, X: Array, y: Array, *, xp: Any) -> Array:
        theta = self.model_theta(phi, xp)
        loss = self.model.loss(theta, X, y, xp=xp)
        return loss if self.penalty is None else loss + xp.sum(self.penalty * theta**2) / 2

    def gradient(self, phi: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
        theta = self.model_theta(phi, np)
        gradient = self.model.gradient(theta, X, y)
        if self.penalty is not None:
            gradient = gradient + self.penalty * theta
        return self.pull_back(gradient)

    def model_theta(self, phi: Array, xp: Any) -> Array:
        if self.preconditioner is not None:
            phi = self.times_first_part(self.preconditioner, phi, xp)
        if self.scale is not None:
            phi = phi * self.scale
        return phi if self.offset is None else self.offset + phi

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        """Turn ∂J/∂θ into ∂J/∂φ, by hand."""
        if self.scale is not None:
            gradient = gradient * self.scale
        if self.preconditioner is None:
            return gradient
        return self.times_first_part(self.preconditioner.T, gradient, np)

    def times_first_part(self, matrix: Array, theta: Array, xp: Any) -> Array:
        size = matrix.shape[1] * self.width
        first = (matrix @ theta[:size].reshape(-1, self.width)).reshape(-1)
        return first if size == theta.shape[0] else xp.concat([first, theta[size:]])

    @property
    def of_theta(self) -> "ModelLoss":
        """J as a function of the model's own θ."""
        return ModelLoss(self.model, self.penalty)

    @property
    def shortest(self) -> "Model | ModelLoss":
        """The model itself where nothing is added to it, which saves a few calls per step."""
        return self if any(isinstance(field, np.ndarray) for field in self) else self.model


class TableObjective(Objective):
    """Its parameters are one flat vector, and its arguments are X, y and a `ModelLoss`."""

    def __init__(self, model_loss: ModelLoss, design: Rows, start: np.ndarray) -> None:
        has_gradient = model_loss.model.has_gradient
        super().__init__(self.loss, start, self.hand_gradient if has_gradient else None)
        self.model_loss, self.design = model_loss, design
        self.name, self.dtype = model_loss.model.name, design.dtype

    @staticmethod
    def loss(theta: Array, X: Array, y: Array, model: ModelLoss, *, xp: Any) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return model.loss(theta, X, y, xp=xp)

    @staticmethod
    def hand_gradient(theta: np.ndarray, X: np.ndarray, y: Any, model: ModelLoss) -> np.ndarray:  # pyright: ignore[reportIncompatibleMethodOverride]
        return model.gradient(theta, X, y)

    @property
    def model(self) -> Model:
        return self.model_loss.model

    def arguments(self) -> tuple[Any, ...]:
        return *self.design.whole(), self.model_argument()

    def model_argument(self) -> ModelLoss:
        return ModelLoss(self.model, *numpy_copy(self.model_loss[1:], self.dtype))

    def astype(self, dtype: DTypeLike) -> Self:
        return self.on(self.design.astype(dtype))

    def on(self, design: Rows) -> Self:
        """Return the same function of other rows."""
        return self.replace(design=design, dtype=design.dtype)


def is_row_mean(objective: Objective) -> TypeGuard[TableObjective]:
    return isinstance(objective, TableObjective) and objective.model.row_mean


def is_built_in(objective: Objective) -> bool:
    """Say whether every line of the loss is trigrad's own, and so tested in every mode."""
    return isinstance(objective, TableObjective) and objective.model.is_built_in


class TableArguments:
    """On a table, a trainer's arguments have names."""

    objective: Objective
    if TYPE_CHECKING:
        args: Any

    @property
    def X(self) -> np.ndarray:
        return self._table_argument(0)

    @property
    def y(self) -> Any:
        return self._table_argument(1)

    @property
    def model(self) -> ModelLoss:
        """Its `loss(theta, X, y, xp=...)` and `gradient(theta, X, y)` include any penalty."""
        return self._table_argument(2)

    def _table_argument(self, place: int) -> Any:
        if not isinstance(self.objective, TableObjective):
            raise InputError(
                f"{type(self).__name__} uses self.X, self.y or self.model, but "
                f"{self.objective.name} has no table. For any objective, write "
                "self.objective.loss(theta, *self.args, xp=...)."
            )
        return self.args[place]
