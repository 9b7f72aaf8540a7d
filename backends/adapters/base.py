"""What an adapter offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...core.layout import Array

Function = Callable[..., Array]
OfArrays = Callable[[list[Array]], list[Array]]


class Storage(NamedTuple):
    """How an array's values are held."""

    dtype: str
    strides: tuple[int, ...] | None = None  # counted in entries; None if contiguous
    device: Any = None
    margins: tuple[int, int] = (0, 0)  # the entries of its memory before and after a strided view


class Contents(NamedTuple):
    """What a framework's own container holds, such as a module's parameters."""

    items: dict[Any, Any]
    rebuild: Callable[[dict[Any, Any]], Any]  # makes such a container of other items
    frozen: tuple[Array, ...] = ()  # the items that are never trained


class Adapter(ABC):
    """Call every method inside `with adapter.settings():`. Derivatives are of one flat array."""

    name: str
    xp: Any  # the framework's array API namespace
    # For a real f of complex z, whether the gradient is ∂f/∂re − i·∂f/∂im, not ∂f/∂re + i·∂f/∂im.
    conjugates_gradients = False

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

    def stop_gradient(self, x: Array) -> Array:
        """Return x as a constant."""
        return x

    def scan(
        self, step: Function, state: Array, over: int | tuple[Array, ...]
    ) -> tuple[Array, Array | None]:
        """Repeat state ← step(state), `over` times, or state ← step(state, *row) over arrays' rows.

        Return the last state and, for arrays, the state after each row.
        """
        if isinstance(over, int):
            for _ in range(over):
                state = step(state)
            return state, None
        states = [state := step(state, *row) for row in zip(*over, strict=True)]
        return state, self.xp.stack(states)

    def compile(self, function: Function) -> Function:
        """Return the function as the framework's compiler makes it, at its defaults."""
        return function

    def finished(self, result: Any) -> Any:
        """Return a nest of arrays once the work on them is done, so that it can be timed."""
        return result

    def require_usable(self) -> None:  # noqa: B027
        """Raise MissingFramework if the framework is installed but cannot run in this process."""

    # The rest runs a user's operation as it was given, and so outside `settings`.

    def user_settings(self, float64: bool) -> AbstractContextManager[Any]:
        """Leave the caller's settings alone, except to allow derivatives and, if asked, float64."""
        return nullcontext()

    @abstractmethod
    def storage_of(self, array: Array) -> Storage: ...

    @abstractmethod
    def store(self, values: np.ndarray, storage: Storage) -> Array:
        """Return a copy of the values, held as closely to `storage` as the framework allows."""

    def cast(self, array: Array, dtype: str | None) -> Array:
        """Return a constant argument, in `dtype` if the framework needs that."""
        return array

    def is_tracked(self, array: Array) -> bool:
        """Whether the user has marked an array as one to differentiate."""
        return False

    def tracked(self, array: Array) -> Array:
        """Return the array, so marked."""
        return array

    def writable(self, array: Array) -> Array:
        """Return a tracked array in a form that may be overwritten."""
        return array

    def backward(
        self, function: OfArrays, arrays: list[Array], *, differentiable: bool = False
    ) -> tuple[list[Array], OfArrays]:
        """Return the outputs, and a function from their upstream gradients to the inputs'."""
        raise NotImplementedError(f"{self.name} has no autodiff.")

    def forward(
        self, function: OfArrays, arrays: list[Array], tangents: list[Array]
    ) -> list[Array]:
        """Return the outputs' tangents, where `custom_rules` finds a rule for forward mode."""
        raise NotImplementedError

    def custom_rules(self, function: OfArrays, arrays: list[Array]) -> set[str]:
        """Return the modes, "reverse" and "forward", that the function has its own rule for."""
        return set()

    def contents(self, container: Any) -> Contents | None:
        """Open a container of the framework's own, or return None for anything else."""
        return None


def strided(values: np.ndarray, storage: Storage) -> tuple[np.ndarray, np.ndarray]:
    """Return new memory that holds the values at those strides, and the view that reads them.

    A stride of 0 makes entries share memory. If their values differ, the view is contiguous.
    """
    strides, (before, after) = storage.strides, storage.margins
    if strides and values.size:
        spans = [(n - 1) * stride for n, stride in zip(values.shape, strides, strict=True)]
        memory = np.zeros(before + sum(map(abs, spans)) + 1 + after, values.dtype)
        first = before - sum(span for span in spans if span < 0)
        start, *steps = (n * values.itemsize for n in (first, *strides))
        view = np.ndarray(values.shape, values.dtype, memory, start, steps)
        view[...] = values
        if (view == values).all():
            return memory, view
    view = np.array(values, order="C")
    return view.reshape(-1), view
