"""Work on every leaf of a nest of dicts, lists and tuples."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..layout import Array, Nest, is_container, items_of, rebuilt
from .errors import InputError


def map_leaves(function: Callable[[Any], Any], nest: Nest) -> Nest:
    if isinstance(nest, dict | list | tuple):
        return rebuilt(nest, [map_leaves(function, item) for item in items_of(nest)])
    return function(nest)


def map_arrays(function: Callable[[np.ndarray], Any], nest: Nest) -> Nest:
    """Apply the function to each NumPy array of numbers, and keep whatever else is there."""
    return map_leaves(lambda leaf: function(leaf) if _is_numeric(leaf) else leaf, nest)


def named_leaves(nest: Nest, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each leaf with its path. A dict's keys come in one order, however it was built."""
    if isinstance(nest, dict):
        for key in sorted(nest, key=str):
            yield from named_leaves(nest[key], f"{name}.{key}")
    elif isinstance(nest, list | tuple):
        for place, item in enumerate(nest):
            yield from named_leaves(item, f"{name}[{place}]")
    elif nest is not None:
        yield name, nest


def as_arrays(nest: Nest, dtype: np.dtype) -> Nest:
    """Copy every number and array into a NumPy array of this dtype."""
    return map_leaves(lambda leaf: None if leaf is None else np.array(leaf, dtype), nest)


def take_arrays(
    nest: Nest, convert: Callable[[np.ndarray], Array]
) -> tuple[list[Array], Callable[[list[Array]], Nest]]:
    """Return a nest's arrays, converted, and a function that puts others in their places.

    A compiler takes the arrays as its arguments, and all else as part of the program. That
    includes masks, because x[mask] has a shape only if the mask is known.
    """
    arrays, gap = [], object()

    def take(array: np.ndarray) -> Any:
        if array.dtype == bool:
            return convert(array)
        arrays.append(convert(array))
        return gap

    def put(arrays: list[Array]) -> Nest:
        remaining = iter(arrays)
        return map_leaves(lambda leaf: next(remaining) if leaf is gap else leaf, rest)

    rest = map_arrays(take, nest)
    return arrays, put


def numpy_copy(nest: Nest, dtype: np.dtype) -> Nest:
    """Copy the arrays of any library into NumPy, with the floating ones in this dtype."""

    def copied(leaf: Any) -> Any:
        if isinstance(leaf, np.generic):  # a NumPy scalar would impose its dtype
            return leaf.item()
        if np.ma.is_masked(leaf) or hasattr(leaf, "columns"):
            raise InputError(
                f"`args` holds a {type(leaf).__name__}, which PyTorch and JAX cannot take. Pass "
                "plain arrays: its values and its mask, or a dict of its columns."
            )
        is_key = "key" in str(getattr(leaf, "dtype", ""))  # one of JAX's random keys
        array = _to_numpy(leaf) if hasattr(leaf, "__array__") and not is_key else None
        if array is None or not _is_numeric(array):
            return leaf
        wanted = dtype if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
        # JAX divides short integers in float32. A uint32 may be a random key, and stays.
        if array.dtype.kind in "iu" and array.dtype.name not in ("uint32", "uint64"):
            wanted = np.dtype(np.int64)
        return np.array(array, wanted, order="C")

    return map_leaves(copied, nest)


def read_start(start: Nest) -> Nest:
    """Return a start as float64 NumPy arrays in the same containers."""
    if is_container(start):
        found = rebuilt(start, [read_start(item) for item in items_of(start)])
        if isinstance(start, Mapping) and not found:
            raise InputError("The start has an empty dict. Give at least one parameter.")
        return found
    try:
        array = _to_numpy(start)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "iuf" or not array.size or not np.isfinite(array).all():
        raise InputError(
            "The start must be finite real numbers, as an array or in dicts, lists and tuples of "
            f"arrays, but it holds {start!r:.60}."
        )
    return array.astype(np.float64)


def _to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"
