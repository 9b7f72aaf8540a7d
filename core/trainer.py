"""The abstract trainer, and the one loop that every backend runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .layout import Array, Nest
from .objective import Objective
from .optimizers import PLAIN_DESCENT, Optimizer
from .support.cached import cached_property
from .support.errors import InputError
from .support.nests import as_arrays
from .support.table_objective import TableArguments

Update = Callable[..., tuple[Array, Nest]]  # an optimizer's `update`


class Trainer(TableArguments, ABC):
    """Full-batch gradient descent on an objective. A backend supplies `loss` and `gradient`.

    θ goes in and comes out as a NumPy vector. In between, the `native_` methods work on the
    framework's own arrays: `native_loop` and `native_step` are the whole of the descent.
    """

    name = "trainer"
    mode = "plain"
    xp: Any = np

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, objective: Objective, threads: int | None = None) -> None:
        self.objective, self.threads = objective, threads
        self.size, self.dtype = objective.layout.size, objective.dtype
        with self.settings():
            self.prepare()

    @abstractmethod
    def loss(self, theta: np.ndarray) -> float:
        """Return J(θ)."""

    @abstractmethod
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        """Return ∇J(θ), with θ's shape and dtype."""

    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        """Return θ after `steps` of plain descent. Override this only to go faster."""
        return self.run_with(PLAIN_DESCENT, theta, (), lr, steps)[0]

    def run_with(
        self, optimizer: Optimizer, theta: np.ndarray, state: Nest, lr: float, steps: int
    ) -> tuple[np.ndarray, Nest]:
        """Return θ and the optimizer's state after `steps` of its update."""
        with self.settings():
            theta, state, lr = self.to_native((self.as_theta(theta), state, lr))
            return self.to_numpy(self.native_loop(optimizer.update, theta, state, lr, steps))

    def native_loop(
        self, update: Update, theta: Array, state: Nest, lr: Array, steps: int
    ) -> tuple[Array, Nest]:
        for _ in range(steps):
            theta, state = self.native_step(update, theta, state, lr)
        return theta, state

    def native_step(
        self, update: Update, theta: Array, state: Nest, lr: Array
    ) -> tuple[Array, Nest]:
        return update(theta, self.native_gradient(theta), state, lr, xp=self.xp)

    def native_gradient(self, theta: Array) -> Array:
        return np.asarray(self.gradient(theta), self.dtype)

    def prepare(self) -> None:
        """Do once whatever need not be done at each step."""
        _ = self.args  # copied now, in case the caller's arrays change

    def settings(self) -> AbstractContextManager[Any]:
        """Hold the framework's global settings as this backend needs them, then restore them."""
        return nullcontext()

    @cached_property
    def args(self) -> tuple[Any, ...]:
        """The objective's other arguments."""
        return self.objective.arguments()

    def to_native(self, nest: Nest) -> Nest:
        """Copy numbers into the framework's arrays. `to_numpy` copies them back."""
        return as_arrays(nest, self.dtype)

    def to_numpy(self, nest: Nest) -> Nest:
        return as_arrays(nest, self.dtype)

    def initial_theta(self) -> np.ndarray:
        return self.as_theta(self.objective.initial_theta())

    def as_theta(self, theta: Any) -> np.ndarray:
        """Return a copy of θ in the trainer's dtype, refusing any other shape."""
        theta = np.array(theta, dtype=self.dtype)
        if theta.shape != (self.size,):
            raise InputError(f"θ must be a vector of {self.size} numbers, not shape {theta.shape}.")
        return theta
