"""What the built-in backends share: NumPy at the edges, and the framework's own arrays inside."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from ..core.layout import Array, Nest
from ..core.objective import Objective
from ..core.support.nests import map_arrays, map_leaves
from ..core.support.user_rule import UserRule
from ..core.trainer import Trainer, Update
from .adapters import Adapter


class FrameworkTrainer(Trainer):
    """A subclass supplies `native_loss` and `native_gradient`, from J(θ, *args)."""

    adapter: Adapter
    longest_sum: int | None = None  # if it sums the rows in shorter runs than the reference
    is_traced = False  # the loss's Python code runs once, and a record of it runs at each step

    def __init__(self, objective: Objective, threads: int | None = None) -> None:
        self.xp = self.adapter.xp
        loss = partial(objective.for_framework(self.adapter.name).loss, xp=self.xp)
        self.J = self.adapter.in_precision(loss, objective.dtype)
        super().__init__(objective, threads)

    @abstractmethod
    def native_loss(self, theta: Array) -> Array: ...

    def loss(self, theta: np.ndarray) -> float:
        with self.settings():
            return float(self.to_numpy(self.native_loss(self.to_native(self.as_theta(theta)))))

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        with self.settings():
            return self.to_numpy(self.native_gradient(self.to_native(self.as_theta(theta))))

    def native_loop(self, update: Update, theta: Array, state: Nest, lr: Array, steps: int) -> Nest:
        if isinstance(getattr(update, "__self__", None), UserRule):
            update = self.adapter.in_precision(update, self.dtype)
        return super().native_loop(update, theta, state, lr, steps)

    def settings(self) -> AbstractContextManager[Any]:
        return self.adapter.settings(self.threads)

    def to_native(self, nest: Nest) -> Nest:
        return map_arrays(self.adapter.from_numpy, super().to_native(nest))

    def to_numpy(self, nest: Nest) -> Nest:
        convert = self.adapter.to_numpy
        return super().to_numpy(map_leaves(lambda a: a if a is None else convert(a), nest))
