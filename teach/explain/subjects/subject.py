"""What is differentiated, at which point, and what calculus says of it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ....backends.adapters import Adapter
from ....core.layout import Array, Layout
from ....core.support.errors import InputError

Scope = dict[str, Array]


class Worked(NamedTuple):
    """One line of a derivation, with its numbers."""

    name: str
    formula: str
    value: np.ndarray
    is_one_step: bool = False  # the graph draws it as one node, however many calls it takes


@dataclass(frozen=True)
class Derivation:
    """The derivatives by calculus, with no autodiff."""

    text: str
    # By order: the Jacobian, with a row per output, then the Hessian. Either may be missing.
    matrices: dict[int, np.ndarray] = field(default_factory=dict)
    work: Callable[[np.ndarray], list[Worked]] = lambda _: []  # at any point
    tex: list[str] = field(default_factory=list)  # the text again, where SymPy wrote it
    code: str = ""
    notes: list[str] = field(default_factory=list)
    trouble: str = ""  # why a formula has no value at this point
    is_built_in: bool = False  # its names then win over those in the code


@dataclass(frozen=True)
class Subject:
    title: str
    outputs: list[str]  # J, or f, or f₁ and f₂
    # (variables, constants, framework) → a number per output. It may name parts in `variables`.
    function: Callable[[Scope, Scope, Adapter], list[Array]]
    variables: dict[str, np.ndarray]
    constants: Scope
    entries: list[str]  # a name for each entry of the flat point
    hand: Derivation
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # a model's rows, for display
    notes: list[str] = field(default_factory=list)
    source: str | None = None  # where the rows came from

    @property
    def point(self) -> np.ndarray:
        return flat([*self.variables.values()])

    @property
    def layout(self) -> Layout:
        return Layout(self.variables)

    def at(self, point: np.ndarray) -> "Subject":
        return replace(self, variables=self.layout.unflatten(point))

    def differentiated(
        self, order: int, constants: Scope, framework: Adapter
    ) -> Callable[[list[Array]], list[Array]]:
        """Return the function whose Jacobian is wanted: this one, or for order 2 its gradient."""

        def outputs(arrays: list[Array]) -> list[Array]:
            scope = dict(zip(self.variables, arrays, strict=True))
            return self.function(scope, constants, framework)

        def gradient(arrays: list[Array]) -> list[Array]:
            (value,), pull_back = framework.backward(outputs, arrays, differentiable=True)
            return pull_back([framework.xp.ones_like(value)])

        return framework.in_precision(outputs if order == 1 else gradient, np.dtype(np.float64))


def flat(arrays: list[Any]) -> np.ndarray:
    return np.concatenate(arrays, axis=None)


def cut(vector: np.ndarray, like: list[Any]) -> list[np.ndarray]:
    """Undo `flat`: return copies of a vector's pieces, in the shapes of these arrays."""
    layout = Layout.of_shapes({str(place): np.shape(array) for place, array in enumerate(like)})
    return [np.array(piece) for piece in layout.split(vector)]


def read_vector(given: Any, entries: list[str], flag: str) -> np.ndarray:
    """Return a number per entry, from 0.5,-1 or x=0.5,y=-1, as text or as Python."""
    with suppress(TypeError, ValueError, KeyError, OverflowError):
        items = given.split(",") if isinstance(given, str) else given
        if isinstance(given, str) and "=" in given and len(items) == len(entries):
            items = {name.strip(): value for name, value in (item.split("=") for item in items)}
        if isinstance(items, Mapping) and len(items) == len(entries):
            items = [items[name] for name in entries]
        vector = np.array(items, float).ravel()
        if len(vector) == len(entries) and np.isfinite(vector).all():
            return vector
    names = ", ".join(entries[:6]) + ", …" * (len(entries) > 6)
    count = f"{len(entries)} numbers between commas" if len(entries) > 1 else "one number"
    raise InputError(f"{flag} must give {count} ({names}), but is {given!r:.80}.")
