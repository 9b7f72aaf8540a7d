"""What an adapter offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ...core.layout import Array

Function = Callable[..., Array]


class Adapter(ABC):
    """Call every method inside `with adapter.settings():`. Derivatives are of one flat array."""

    name: str
    xp: Any  # the framework's array API namespace

    @abstractmethod
    def settings(self, threads: int | None = None) -> AbstractContextManager[Any]:
        """Hold the settings that trigrad needs, then restore the caller's."""

    @abstractmethod
    def from_numpy(self, array: np.ndarray) -> Array:
        """Return the framework's array, which may share the memory of this one."""

    def to_numpy(self, array: Array) -> np.ndarray:
        """Return a NumPy copy, waiting for any work that is still under way."""
        return np.array(array)

    def in_precision(self, function: Function, dtype: np.dtype) -> Function:
        """Return the function, made to keep Python's numbers as precise as `dtype`."""
        return function

    def vjp(self, function: Function, x: Array) -> tuple[Array, Function]:
        """Return f(x), and the function u ↦ uᵀJ."""
        raise NotImplementedError(f"{self.name} has no autodiff.")

    def jvp(self, function: Function, x: Array, v: Array) -> tuple[Array, Array]:
        """Return f(x) and Jv."""
        raise NotImplementedError(f"{self.name} has no autodiff.")

    def gradient(self, function: Function, x: Array) -> Array:
        value, pull_back = self.vjp(function, x)
        return pull_back(self.xp.ones_like(value))

    def compile(self, function: Function) -> Function:
        """Return the function as the framework's compiler makes it, at its defaults."""
        return function

    def require_usable(self) -> None:  # noqa: B027
        """Raise MissingFramework if the framework is installed but cannot run in this process."""
