"""The abstract trainer, and the one update that every backend runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from ..fitting.scaling.design import Design, Rows
from .model import Array
from .objective import Objective
from .support.cached import cached_property
from .support.errors import InputError
from .support.threads import available_cores


def update(theta: Array, lr: Array, gradient: Array) -> Array:
    """θ ← θ − α∇J(θ). The gradient is complete before θ changes, so every entry moves at once."""
    return theta - lr * gradient


class Trainer(ABC):
    """Batch gradient descent on fixed data. A backend supplies `loss` and `gradient`.

    Both take θ as a NumPy vector. They have `self.X`, `self.y` and `self.model`, whose own
    `loss(theta, X, y, xp=...)` and `gradient(theta, X, y)` include any penalty.
    """

    name = "trainer"
    mode = "plain"

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(
        self,
        model: Objective,
        design: Design,
        threads: int | None = None,
        start: np.ndarray | None = None,
    ) -> None:
        self.model = model.converted(lambda array: array.astype(design.dtype, copy=False))
        self.design = design
        self.dtype = design.dtype
        self.threads = threads  # None leaves each library's own setting
        self.workers = threads or available_cores()
        self.size = model.size(design)
        self.longest_sum = design.rows  # the cross-check allows rounding in proportion to this
        self._start = np.zeros(self.size) if start is None else start
        with self.settings():
            self.prepare()

    @abstractmethod
    def loss(self, theta: np.ndarray) -> float:
        """Return J(θ) over all rows."""

    @abstractmethod
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        """Return ∇J(θ) over all rows, with θ's shape and dtype."""

    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        """Return θ after `steps` updates. Override this only to go faster."""
        theta = self.as_theta(theta)
        for _ in range(steps):
            theta = update(theta, float(lr), np.asarray(self.gradient(theta), self.dtype))
        return theta

    def prepare(self) -> None:
        """Do once whatever need not be done at each step, such as converting the data."""
        self._rows  # noqa: B018 (copied now, in case the caller's arrays change)

    def settings(self) -> AbstractContextManager[Any]:
        """Hold the framework's global settings as this backend needs them, then restore them."""
        return nullcontext()

    def initial_theta(self) -> np.ndarray:
        return self.as_theta(self._start)

    def as_theta(self, theta: Any) -> np.ndarray:
        """Return a copy of θ in the trainer's dtype, refusing any other shape."""
        theta = np.array(theta, dtype=self.dtype)
        if theta.shape != (self.size,):
            raise InputError(f"θ must be a vector of {self.size} numbers, not shape {theta.shape}.")
        return theta

    @property
    def X(self) -> np.ndarray:
        return self._rows[0]

    @property
    def y(self) -> Any:
        return self._rows[1]

    @cached_property
    def _rows(self) -> Rows:
        return self.design.whole()


Method = TypeVar("Method", bound=Callable[..., Any])


def with_settings(method: Method) -> Method:
    """Run a trainer's method under its `settings`, on a checked copy of θ."""

    @wraps(method)
    def wrapper(self: Trainer, theta: Any, *args: Any, **kwargs: Any) -> Any:
        with self.settings():
            return method(self, self.as_theta(theta), *args, **kwargs)

    return cast(Method, wrapper)
