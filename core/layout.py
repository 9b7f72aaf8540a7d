"""Between the user's nest of arrays and θ, the one flat vector that a descent works on."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .support.errors import InputError

Array = Any  # a NumPy array, a torch tensor or a JAX array
Nest = Any  # an array, or dicts, lists and tuples of arrays, to any depth


class StructureError(InputError):
    """A nest whose keys, lengths or shapes are not those of the layout."""


class Part(NamedTuple):
    """One array of a nest, and its place in the flat vector."""

    name: str
    shape: tuple[int, ...]
    place: slice

    @property
    def indices(self) -> np.ndarray:
        return np.arange(self.place.start, self.place.stop).reshape(self.shape)


class Layout:
    """The structure of an example nest. `name` is what the nest itself is called."""

    def __init__(self, example: Nest, name: str = "θ") -> None:
        self.name, self._skeleton = name, _skeleton(example)
        self.parts: list[Part] = []
        self.size = 0
        for path, leaf in _named_leaves(self._skeleton, example, name):
            shape = tuple(np.shape(leaf))
            self.parts.append(Part(path, shape, slice(self.size, self.size + prod(shape))))
            self.size += prod(shape)

    @classmethod
    def of_shapes(cls, shapes: Mapping[str, tuple[int, ...]]) -> "Layout":
        return cls({name: np.broadcast_to(0.0, shape) for name, shape in shapes.items()})

    def split(self, theta: Array) -> list[Array]:
        """Cut a flat vector of any framework into its parts."""
        return [theta[part.place].reshape(part.shape) for part in self.parts]

    def unflatten(self, theta: Array) -> Nest:
        return self.nest(self.split(theta))

    def flatten(self, nest: Nest) -> np.ndarray:
        """Join a nest of NumPy arrays into a new vector, refusing any other structure."""
        leaves = self.leaves(nest)
        for part, leaf in zip(self.parts, leaves, strict=True):
            if leaf is None or np.shape(leaf) != part.shape:
                got = "is None" if leaf is None else f"has shape {np.shape(leaf)}"
                raise StructureError(f"{part.name} {got}, where shape {part.shape} is needed.")
        return np.concatenate(leaves, axis=None)

    def leaves(self, nest: Nest) -> list[Array]:
        return [leaf for _, leaf in _named_leaves(self._skeleton, nest, self.name)]

    def nest(self, leaves: list[Array]) -> Nest:
        return _filled(self._skeleton, iter(leaves))

    def locate(self, entry: int) -> tuple[Part, tuple[int, ...]]:
        """Return the part that an entry of θ belongs to, and its index there."""
        part = next(part for part in self.parts if entry < part.place.stop)
        return part, tuple(map(int, np.unravel_index(entry - part.place.start, part.shape)))

    def entry_name(self, entry: int) -> str:
        """Return a name such as `wave.height[1]`."""
        part, index = self.locate(entry)
        return f"{part.name}{list(index)}" if index else part.name


def is_container(nest: Nest) -> bool:
    """Tell a container of arrays from an array. A plain list of numbers is an array."""
    if isinstance(nest, Mapping) or hasattr(nest, "_fields"):
        return True
    if not isinstance(nest, list | tuple):
        return False
    ragged = len({len(item) if isinstance(item, list | tuple) else None for item in nest}) > 1
    return ragged or any(is_container(item) or _is_array(item) for item in nest)


def _is_array(item: Any) -> bool:
    """NumPy's single numbers count as plain numbers, and a framework's as arrays."""
    return item.ndim > 0 if isinstance(item, np.ndarray | np.generic) else hasattr(item, "ndim")


def rebuilt(container: Any, items: list[Any]) -> Any:
    """Return a container like this one, with other items in it."""
    if isinstance(container, Mapping):
        return dict(zip(container, items, strict=True))
    return type(container)(*items) if hasattr(container, "_fields") else type(container)(items)


def items_of(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, Mapping) else container)


def _skeleton(nest: Nest) -> Any:
    """Return the containers alone, with None in place of each array."""
    return rebuilt(nest, [*map(_skeleton, items_of(nest))]) if is_container(nest) else None


def _filled(skeleton: Any, leaves: Iterator[Array]) -> Nest:
    if skeleton is None:
        return next(leaves)
    return rebuilt(skeleton, [_filled(item, leaves) for item in items_of(skeleton)])


def _named_leaves(
    skeleton: Any, nest: Nest, name: str, is_top: bool = True
) -> Iterator[tuple[str, Array]]:
    if skeleton is None:
        yield name, nest
        return
    if isinstance(skeleton, Mapping):
        keys, wanted = list(skeleton), f"a dict with the keys {list(skeleton)}"
        fits = isinstance(nest, Mapping) and set(nest) == set(skeleton)
    else:
        keys, wanted = range(len(skeleton)), f"a sequence of {len(skeleton)} arrays"
        is_sequence = isinstance(nest, list | tuple) or getattr(nest, "ndim", 0)
        fits = is_sequence and len(nest) == len(skeleton)
    if not fits:
        found = f"the keys {list(nest)}" if isinstance(nest, Mapping) else "another structure"
        raise StructureError(f"{name} must be {wanted}, but has {found}.")
    for key, label in zip(keys, getattr(skeleton, "_fields", keys), strict=True):
        path = f"{name}[{label!r}]"
        if isinstance(label, str):
            path = label if is_top else f"{name}.{label}"
        yield from _named_leaves(skeleton[key], nest[key], path, is_top=False)
