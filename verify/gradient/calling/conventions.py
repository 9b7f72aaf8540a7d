"""The ways in which arrays can be handed to the user's code, and the search for one that works."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, TypeVar

import numpy as np

from ....backends.adapters import Adapter, Storage, adapter_of, load_adapter
from ....core.layout import Array
from .nests import as_numpy, dtype_of, is_floating, is_framework_array

Result = TypeVar("Result")
Strides = Literal["contiguous", "given", "scattered", "expanded"]
Tracking = Literal["none", "leaf", "writable"]

_COMPLEX = {"float64": "complex128", "float32": "complex64"}


class OutOfCalls(Exception):
    """The budget of calls to f is spent."""


class CallFailed(Exception):
    """The user's code, or their framework, raised. No other error is ever caught."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(str(error))
        self.error = error


@dataclass
class Budget:
    limit: float = np.inf
    spent: int = 0
    reserved: int = 0

    def spend(self) -> None:
        if self.spent + self.reserved >= self.limit:
            raise OutOfCalls
        self.spent += 1


def guarded(function: Callable[..., Result], *args: Any, **keywords: Any) -> Result:
    """Call the user's code. SystemExit is caught too, since its status would pass for a verdict."""
    try:
        return function(*args, **keywords)
    except CallFailed:
        raise
    except (Exception, SystemExit) as error:
        raise CallFailed(error) from error


@dataclass(frozen=True)
class Convention:
    """One way to hand arrays to a function."""

    adapter: Adapter
    dtype: str | None = "float64"  # None leaves each array in its own
    strides: Strides = "contiguous"
    tracking: Tracking = "none"  # whether PyTorch is to record operations on the arrays
    converts_constants: bool = True

    def settings(self, float64: bool) -> ExitStack:
        """JAX cuts float64 to float32 unless told otherwise, even on being given NumPy arrays."""
        stack = ExitStack()
        for name in ("torch", "jax"):
            if sys.modules.get(name):
                stack.enter_context(load_adapter(name).user_settings(float64))
        return stack

    def array(self, values: np.ndarray, given: Storage, owner: Adapter) -> Array:
        """Return a new array, which the function is free to overwrite."""
        strides = {
            "contiguous": None,
            "given": given.strides,
            "scattered": _scattered(values.shape),
            "expanded": (0,) * values.ndim,
        }[self.strides]
        device = given.device if owner is self.adapter else None
        margins = given.margins if self.strides == "given" else (0, 0)
        storage = Storage(self._dtype_for(given.dtype), strides, device, margins)
        return guarded(self.adapter.store, np.asarray(values), storage)

    def constant(self, value: Any) -> Any:
        """Bring an array that is not differentiated into this framework and dtype."""
        is_data = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
        if not self.converts_constants or not (is_data or is_framework_array(value)):
            return value
        dtype = self._dtype_for(dtype_of(value)) if is_floating(value) else None
        if adapter_of(value) is self.adapter:
            return guarded(self.adapter.cast, value, dtype)
        values = as_numpy(value, "An argument")
        native = values.astype(values.dtype.name, copy=False)
        return guarded(self.adapter.store, native, Storage(dtype or values.dtype.name))

    def _dtype_for(self, given: str) -> str:
        if self.dtype is None:
            return given
        return _COMPLEX[self.dtype] if given.startswith("complex") else self.dtype


def _scattered(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the strides of a transposed array with a gap after every entry."""
    return tuple(2 * prod(shape[:axis]) for axis in range(len(shape)))


def frameworks(first: Adapter) -> list[Adapter]:
    """Nobody's function wants the arrays of a framework that has not been imported."""
    others = (load_adapter(name) for name in ("numpy", "torch", "jax") if sys.modules.get(name))
    return list(dict.fromkeys([first, *others]))


def conventions(
    adapter: Adapter, dtypes: Iterable[str | None], trackings: Iterable[Tracking]
) -> Iterator[Convention]:
    """List one framework's conventions, best first."""
    for dtype in dtypes:
        if adapter.name != "torch":
            yield Convention(adapter, dtype)
            continue
        for converts in (True, False):
            yield from (Convention(adapter, dtype, "contiguous", t, converts) for t in trackings)


def first_that_works(
    attempt: Callable[[Convention], Result], candidates: Iterable[Convention]
) -> tuple[Convention, Result]:
    """Make a call in each convention until one works, or until another could not help."""
    failures: list[CallFailed] = []
    for convention in candidates:
        try:
            return convention, attempt(convention)
        except CallFailed as failure:
            failures.append(failure)
            about_types = isinstance(failure.error, TypeError | AttributeError | RuntimeError)
            if not about_types and "type" not in str(failure):
                break
    raise most_telling(failures)


def most_telling(failures: list[CallFailed]) -> CallFailed:
    """A complaint about our own way of calling it would hide the function's real trouble."""
    ours = ("ndarray", "tuple", "leaf Variable")
    return next((f for f in failures if not any(word in str(f) for word in ours)), failures[0])
