"""Between whatever the user's code takes and returns, and flat vectors of real numbers."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from ....backends.adapters import adapter_of, load_adapter
from ....backends.adapters.base import Contents
from ....core.layout import Array, Layout, Nest, StructureError, items_of, rebuilt
from ....core.support.constants import EPS
from ....core.support.errors import InputError

_EPS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "complex32": 2.0**-10}
_EPS |= {"float32": 2.0**-23, "complex64": 2.0**-23}


def eps_of(dtype: str) -> float:
    """Return the relative rounding of a number format, once its values are held in float64."""
    return _EPS.get(dtype, EPS)


def is_array(value: Any) -> bool:
    return _library_of(type(value)) is not None


def is_framework_array(value: Any) -> bool:
    return _library_of(type(value)) not in (None, "numpy")


@lru_cache(256)
def _library_of(kind: type) -> str | None:
    """Name the library whose array this class is, if it is one."""
    name = adapter_of(kind).name
    is_one = issubclass(kind, np.ndarray | np.generic) if name == "numpy" else hasattr(kind, "ndim")
    return name if is_one else None


def dtype_of(value: Any) -> str:
    """Name the dtype of any library's array, or of numbers alone or in lists."""
    return _name_of((value if is_array(value) else np.asarray(value)).dtype)


@lru_cache(256)
def _name_of(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


def is_floating(value: Any) -> bool:
    """Whether this is an array of real or complex floating-point numbers."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc":
        return True
    return is_array(value) and dtype_of(value).startswith(("float", "bfloat", "complex"))


def as_numpy(value: Any, name: str) -> np.ndarray:
    """Return a number, a nested list or any library's array as a NumPy array of numbers."""
    if isinstance(value, list | tuple) and value and not isinstance(value[0], Number):
        value = [as_numpy(item, name) for item in value]
    library = _library_of(type(value)) or "numpy"
    try:
        array = np.asarray(value) if library == "numpy" else load_adapter(library).to_numpy(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers. {error}") from error
    if array.dtype.kind in "biufc":
        return array
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    hint = " Is a `return` missing?" if value is None else ""
    raise InputError(f"{name} must be real numbers, or complex, but it is {value!r:.60}.{hint}")


def contents_of(value: Any) -> Contents | None:
    """Open a PyTorch module or a registered JAX pytree, such as an Equinox module."""
    if is_array(value) or isinstance(value, Number | str | list | tuple | Mapping | type):
        return None
    frameworks = (load_adapter(name) for name in ("torch", "jax") if sys.modules.get(name))
    return next(filter(None, (framework.contents(value) for framework in frameworks)), None)


def opened(value: Any, found: list[Contents] | None = None) -> tuple[Nest, Callable[[Nest], Any]]:
    """Return the value with a dict in place of each module or pytree, and how to undo that."""
    contents = contents_of(value)
    nest = contents.items if contents else value
    if contents and found is not None:
        found.append(contents)
    if not isinstance(nest, Mapping | list | tuple) or all(
        isinstance(item, Number) for item in items_of(nest)
    ):
        return nest, contents.rebuild if contents else lambda same: same
    items, closers = zip(*(opened(item, found) for item in items_of(nest)), strict=True)

    def close(new: Nest) -> Any:
        if is_array(new):  # lists of numbers have become one array
            return new
        whole = rebuilt(
            new, [shut(item) for shut, item in zip(closers, items_of(new), strict=True)]
        )
        return contents.rebuild(whole) if contents else whole

    return rebuilt(nest, list(items)), close


class RealLayout(Layout):
    """Arrays end to end, as one real vector. A complex z is the two parts z.real and z.imag."""

    def __init__(self, names: Sequence[str], arrays: Sequence[np.ndarray]) -> None:
        self.is_complex = [array.dtype.kind == "c" for array in arrays]
        self._is_real = not any(self.is_complex)
        self.array_of: dict[str, int] = {}  # the array that each part belongs to
        for i, name in enumerate(names):
            for part in [f"{name}.real", f"{name}.imag"] if self.is_complex[i] else [name]:
                while part in self.array_of:
                    part += "′"
                self.array_of[part] = i
        super().__init__({part: arrays[i] for part, i in self.array_of.items()})
        self.names, self.shapes = list(names), [array.shape for array in arrays]

    def arrays(self, flat: np.ndarray) -> list[np.ndarray]:
        if self._is_real:
            return self.split(flat)
        parts = iter(self.split(flat))
        return [
            np.asarray(next(parts) + 1j * next(parts)) if z else next(parts)
            for z in self.is_complex
        ]

    def join(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Lay arrays of shape (..., size) side by side, in new memory."""
        parts = []
        for name, array, is_complex in zip(self.names, arrays, self.is_complex, strict=True):
            if not is_complex and array.dtype.kind == "c" and np.imag(array).any():
                raise StructureError(f"{name} is real, but its values have come back complex.")
            parts += [np.real(array), np.imag(array)] if is_complex else [np.real(array)]
        return np.concatenate(parts or [[]], axis=-1, dtype=np.float64)

    def conjugate(self, flat: np.ndarray) -> np.ndarray:
        if self._is_real:
            return flat
        return self.join([np.conj(array).ravel() for array in self.arrays(flat)])


class Outputs:
    """The structure of what f returns."""

    def __init__(self, example: Any, *, floating_only: bool, tracked_only: bool = False) -> None:
        nest, self._close = opened(example)
        self._structure, self._is_one_array = Layout(nest, "f"), is_array(example)
        leaves = self._structure.leaves(nest)
        self.adapter = adapter_of(next(filter(is_framework_array, leaves), None))
        # A backward pass takes no gradient for an output such as the indices of a maximum.
        is_selective = floating_only and any(
            is_floating(leaf) or is_framework_array(leaf) for leaf in leaves
        )
        self._kept = [i for i, leaf in enumerate(leaves) if is_floating(leaf) or not is_selective]
        # As in PyTorch itself: beside outputs that carry a gradient, the others are left out.
        tracked = [i for i in self._kept if adapter_of(leaves[i]).is_tracked(leaves[i])]
        untracked = [i for i in self._kept if tracked_only and tracked and i not in tracked]
        self.is_tracked = bool(tracked)
        self.left_out = [self._structure.parts[i].name for i in untracked]
        self._kept = [i for i in self._kept if i not in untracked]
        names = [self._structure.parts[i].name for i in self._kept]
        arrays = [as_numpy(leaves[i], name) for i, name in zip(self._kept, names, strict=True)]
        self.layout = RealLayout(names, arrays)
        self.eps = max((eps_of(dtype_of(leaves[i])) for i in self._kept), default=EPS)
        self.shape = self.layout.shapes[0] if len(self.layout.parts) == 1 else (self.layout.size,)

    def leaves(self, value: Any) -> list[Array]:
        if self._is_one_array and self._kept and is_array(value):  # the usual case, on every call
            return [value]
        leaves = self._structure.leaves(opened(value)[0])
        return [leaves[i] for i in self._kept]

    def flatten(self, value: Any) -> np.ndarray:
        flat = self.layout.join([as_numpy(leaf, "f").ravel() for leaf in self.leaves(value)])
        if flat.size != self.layout.size:
            raise StructureError(
                f"f has {self.layout.size:,} outputs, but {flat.size:,} came back."
            )
        return flat

    def nest(self, arrays: list[Array]) -> Any:
        """Return arrays in the outputs' structure, with None for an output that has no gradient."""
        kept = dict(zip(self._kept, arrays, strict=True))
        return self._close(
            self._structure.nest([*map(kept.get, range(len(self._structure.parts)))])
        )
