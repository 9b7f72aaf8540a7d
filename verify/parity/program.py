"""A call, recorded as a flat list of operations that can be run again in float64."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ...core.layout import Array
from ...core.support.nests import map_leaves, named_leaves

_LIBRARIES = {"torch", "jax", "jaxlib", "flax", "equinox", "numpy", "einops", "jaxtyping"}
_OUR_FOLDER = str(Path(__file__).parent)
_PLUMBING = ("contextlib.py", "functools.py", "<string>")


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def library(self) -> str | None:
        """The framework that this code belongs to, or None if it is the user's."""
        parts = Path(self.file).parts
        pairs = pairwise(parts)
        installed = next((name for folder, name in pairs if folder.endswith("-packages")), None)
        if self.file.endswith(_PLUMBING) and self.function != "<lambda>":
            return "python"
        return installed if installed in _LIBRARIES else None

    @property
    def is_ours(self) -> bool:
        return self.file.startswith(_OUR_FOLDER)


class Site(NamedTuple):
    """Where an operation was written."""

    module: str
    stack: tuple[Frame, ...]  # innermost first
    step: int | None = None  # of the scan that it is in

    @property
    def frame(self) -> Frame | None:
        """The user's line or, in a model made of library layers alone, the layer's."""
        own = (frame for frame in self.stack if frame.library is None)
        layers = (frame for frame in self.stack if frame.function.endswith(("forward", "__call__")))
        return next(own, None) or next(layers, None)


@dataclass(frozen=True, eq=False)
class Slot:
    """Stands for one array of a program."""

    size: int
    dtype: str

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype


@dataclass(eq=False)
class Operation:
    name: str
    call: Callable[[dict[Any, Any], bool], list[Array]]  # (arguments, in float64?) → results
    arguments: dict[Any, Any]  # with a Slot in place of each array
    results: list[Slot]
    site: Site
    kind: str = "arithmetic"  # or "layout", "selection", "random", or "stop" for a detach
    overwrites: tuple[Any, ...] = ()  # the keys of arguments that it changes in place
    parents: list[Slot] = field(default_factory=list)
    is_untracked: bool = False  # whether it ran under `no_grad`

    def __post_init__(self) -> None:
        self.parents = [*slots_in(self.arguments), *self.parents]

    @property
    def stops_gradients(self) -> bool:
        return self.kind == "stop" or self.is_untracked

    def with_argument(self, key: Any, value: Any) -> "Operation":
        return replace(self, arguments=self.arguments | {key: value})


@dataclass
class Program:
    operations: list[Operation] = field(default_factory=list)
    sources: dict[Slot, Any] = field(default_factory=dict)  # the arrays that it starts from
    leaves: list[Slot] = field(default_factory=list)  # the sources that are the side's leaves
    seeds: list[Slot] = field(default_factory=list)  # those that are the outputs' gradients
    results: list[Slot] = field(default_factory=list)

    def run(
        self,
        arrays: dict[Slot, Array],
        wide: bool = True,
        adjust: Callable[[Operation, dict[Any, Any]], None] | None = None,
        watch: Callable[[Operation, Slot, Array], None] | None = None,
    ) -> list[Array]:
        """Run from the sources in `arrays`, dropping each array after its last use."""
        for operation, finished in self._lifetimes():
            arguments = map_leaves(
                lambda item: arrays[item] if isinstance(item, Slot) else item, operation.arguments
            )
            if adjust:
                adjust(operation, arguments)
            for slot, array in zip(operation.results, operation.call(arguments, wide), strict=True):
                arrays[slot] = array
                if watch:
                    watch(operation, slot, array)
            for slot in finished:
                del arrays[slot]
        return [arrays[slot] for slot in self.results]

    def peak_entries(self) -> int:
        held = peak = sum(slot.size for slot in self.sources)
        for operation, finished in self._lifetimes():
            held += sum(slot.size for slot in operation.results)
            peak = max(peak, held)
            held -= sum(slot.size for slot in finished)
        return peak

    def descendants(self, slots: Iterable[Slot]) -> set[Slot]:
        found = set(slots)
        for operation in self.operations:
            if not found.isdisjoint(operation.parents):
                found.update(operation.results)
        return found

    def ancestors(self, slots: Iterable[Slot]) -> set[Slot]:
        found = set(slots)
        for operation in reversed(self.operations):
            if not found.isdisjoint(operation.results):
                found.update(operation.parents)
        return found

    def _lifetimes(self) -> Iterator[tuple[Operation, list[Slot]]]:
        """Yield each operation, with the arrays that are not needed after it."""
        last_use = {slot: op for op in self.operations for slot in (*op.results, *op.parents)}
        kept = set(self.results)
        for op in self.operations:
            yield op, [s for s in {*op.parents, *op.results} if last_use[s] is op and s not in kept]


def slots_in(arguments: Any) -> list[Slot]:
    return [item for _, item in named_leaves(arguments, "") if isinstance(item, Slot)]
