"""Between the user's structure (a number, an array, or a dict, list or tuple) and a flat vector."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.support.constants import EPS
from ...core.support.errors import InputError


class WrongShape(Exception):
    """A derivative whose shape cannot be right. That is a verdict, not bad input."""

    def __init__(self, sentence: str, *, transposed: bool = False) -> None:
        super().__init__(sentence)
        self.transposed = transposed


@dataclass(frozen=True)
class Part:
    """One array of a structure, and where it lies in the flat vector."""

    name: str
    shape: tuple[int, ...]
    span: range


class Layout:
    """The structure of one example, such as x or f(x)."""

    def __init__(self, example: Any, name: str, labels: Sequence[str] | None = None) -> None:
        self.example, self.name, self.labels = example, name, labels
        self.parts: list[Part] = []
        self.size = 0
        self.eps = EPS  # of the coarsest number format in the example
        for part, leaf in _leaves(example, example, name):
            array = real_array(leaf, part)
            self.parts.append(Part(part, array.shape, range(self.size, self.size + array.size)))
            self.size += array.size
            self.eps = max(self.eps, precision(array))
        self.shape = (self.size,) if is_branch(example) else self.parts[0].shape

    def leaves(self, tree: Any) -> list[Any]:
        """Return the arrays of a tree that has this structure."""
        return [leaf for _, leaf in _leaves(self.example, tree, self.name)]

    def flatten(self, tree: Any) -> np.ndarray:
        """Return a float64 copy, so that a buffer which the user's code reuses does no harm."""
        arrays = [real_array(leaf, self.name).ravel() for leaf in self.leaves(tree)]
        return np.concatenate(arrays, dtype=np.float64).reshape(self.size)

    def build(self, flat: Any, convert: Callable[[Any], Any] = lambda array: array) -> Any:
        """Return the structure, filled from a flat array of any library."""
        pieces = (flat[part.span.start : part.span.stop].reshape(part.shape) for part in self.parts)
        return _fill(self.example, map(convert, pieces))

    def locate(self, entry: int) -> tuple[str, tuple[int, ...]]:
        """Return an entry's label, such as `W[0, 2]`, and its index within its own array."""
        part = next(part for part in self.parts if entry in part.span)
        index = tuple(map(int, np.unravel_index(entry - part.span.start, part.shape)))
        label = part.name + (str(list(index)) if index else "")
        return self.labels[entry] if self.labels else label, index


def is_branch(tree: Any) -> bool:
    """Tell a container of arrays from an array. A plain list of numbers is an array."""
    if isinstance(tree, Mapping) or hasattr(tree, "_fields"):
        return True
    if not isinstance(tree, list | tuple):
        return False
    ragged = len({len(item) if isinstance(item, list | tuple) else None for item in tree}) > 1
    return ragged or any(is_branch(item) or getattr(item, "ndim", 0) for item in tree)


def _leaves(example: Any, tree: Any, name: str, top: bool = True) -> Iterator[tuple[str, Any]]:
    if not is_branch(example):
        yield name, tree
        return
    if isinstance(example, Mapping):
        keys, expected = list(example), f"a dict with the keys {list(example)}"
        fits = isinstance(tree, Mapping) and set(tree) == set(example)
    else:
        keys, expected = range(len(example)), f"a sequence of {len(example)} arrays"
        is_sequence = isinstance(tree, list | tuple) or getattr(tree, "ndim", 0)
        fits = is_sequence and len(tree) == len(example)
    if not fits:
        found = f"the keys {list(tree)}" if isinstance(tree, Mapping) else "another structure"
        raise WrongShape(f"The gradient has the wrong shape: {name} is {expected}, not {found}.")
    for key in keys:
        label = key if top and isinstance(key, str) else f"{name}[{key!r}]"
        yield from _leaves(example[key], tree[key], label, top=False)  # pyright: ignore


def _fill(example: Any, leaves: Iterator[Any]) -> Any:
    if not is_branch(example):
        return next(leaves)
    if isinstance(example, Mapping):
        return {key: _fill(item, leaves) for key, item in example.items()}
    items = [_fill(item, leaves) for item in example]
    return type(example)(*items) if hasattr(example, "_fields") else type(example)(items)


def real_array(value: Any, name: str) -> np.ndarray:
    """Return a number, a nested list or any library's array as a real NumPy array."""
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        value = [real_array(item, name) for item in value]
    elif hasattr(value, "detach"):
        value = value.detach().cpu()  # pyright: ignore[reportAttributeAccessIssue]
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be an array of real numbers, such as float64 or float32. {error}"
        ) from error
    if array.dtype.kind == "c":
        raise InputError(
            f"{name} is complex, and only real derivatives can be checked. "
            "Pass the real and imaginary parts as separate real numbers."
        )
    if array.dtype.kind not in "biuf":
        hint = " Is a `return` missing?" if value is None else ""
        raise InputError(f"{name} must be real numbers, but it is {value!r:.60}.{hint}")
    return array


def precision(array: np.ndarray) -> float:
    """Return the relative rounding of an array's number format, once it is held in float64."""
    return max(float(np.finfo(array.dtype).eps), EPS) if array.dtype.kind == "f" else EPS


def fit_shape(
    array: np.ndarray, leading: tuple[int, ...], shape: tuple[int, ...], name: str
) -> np.ndarray:
    """Return a derivative of `leading` outputs by `shape` inputs as a matrix, or say what's off."""
    m, n = math.prod(leading), math.prod(shape)
    accepted = [leading + shape, shape if m == 1 else (m, n)]
    if array.shape in accepted or (n == 1 and array.size == m):
        return array.reshape(m, n)
    transposed = array.shape[::-1] in accepted
    advice = (
        "it is transposed" if transposed else "look for a sum over the wrong axis, or broadcasting"
    )
    raise WrongShape(
        f"The derivative for {name} has the wrong shape, {array.shape} where "
        f"{accepted[0]} is needed: {advice}.",
        transposed=transposed,
    )
