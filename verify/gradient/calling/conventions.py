"""The ways in which arrays can be handed to the user's code, and the search for one that works."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from ....backends.adapters import Adapter, Storage, adapter_of, load_adapter
from ....core.layout import Array
from .nests import as_numpy, dtype_of, is_floating, is_framework_array

Result = TypeVar("Result")
Strides = Literal["contiguous", "given", "scattered", "expanded"]
Tracking = Literal["none", "leaf", "writable"]

_COMPLEX = {"float64": "complex128", "float32": "complex64"}
# Python's or a framework's way to say that a tuple cannot stand for several arguments.
_WANTS_PARTS = re.compile(
    r"missing \d+ required|'tuple'|not tuple|\(tuple[,)]|got tuple|tuple index out of range"
)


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


class Convention(NamedTuple):
    """One way to hand arrays to a function."""

    adapter: Adapter
    dtype: str | None = "float64"  # None leaves each array in its own
    strides: Strides = "contiguous"
    tracking: Tracking = "none"  # whether PyTorch is to record operations on the arrays
    converts_constants: bool = True

    def settings(self, float64: bool) -> AbstractContextManager[Any]:
        """A function that is given NumPy's arrays may use either framework on them."""
        if self.adapter.name != "numpy":
            return self.adapter.user_settings(float64)
        stack = ExitStack()
        for adapter in frameworks(self.adapter):
            stack.enter_context(adapter.user_settings(float64))
        return stack

    def array(self, values: np.ndarray, given: Storage, owner: Adapter) -> Array:
        """Return a new array, which the function is free to overwrite."""
        storage = self.storage(values.shape, given, owner)
        return guarded(self.adapter.store, np.asarray(values), storage)

    def storage(self, shape: tuple[int, ...], given: Storage, owner: Adapter) -> Storage:
        """Say how to hold an array that the user's framework, `owner`, held as `given`."""
        strides, margins = None, (0, 0)
        if self.strides == "given":
            strides, margins = given.strides, given.margins
        elif self.strides != "contiguous":
            strides = _scattered(shape) if self.strides == "scattered" else (0,) * len(shape)
        device = given.device if owner is self.adapter else None
        return Storage(self._dtype_for(given.dtype), strides, device, margins)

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
    adapter: Adapter, dtypes: list[str | None], strides: list[Strides], trackings: list[Tracking]
) -> Iterator[Convention]:
    """List one framework's conventions, best first."""
    # Only PyTorch tracks arrays, and only it may want its constants left in their own dtype.
    extras = product((True, False), trackings) if adapter.name == "torch" else [(True, "none")]
    for dtype, (converts, tracking), each in product(dtypes, extras, strides):
        yield Convention(adapter, dtype, each, tracking, converts)  # pyright: ignore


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
            if (not about_types and "type" not in str(failure)) or _WANTS_PARTS.search(
                str(failure)
            ):
                break
    raise most_telling(failures)


def most_telling(failures: Sequence[Exception]) -> Exception:
    """A complaint about our own way of calling it would hide the function's real trouble."""
    ours = ("ndarray", "tuple", "leaf Variable")
    return next((f for f in failures if not any(word in str(f) for word in ours)), failures[0])
