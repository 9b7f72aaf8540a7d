"""A NumPy side. It cannot be recorded for certain, so it is called again each time."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from traceback import walk_stack
from typing import Any

import numpy as np

from ....backends.adapters import adapter
from ....core.layout import Array, Nest
from ....core.support.nests import map_arrays, map_leaves
from ..program import Frame, Operation, Program, Site, Slot
from .base import Inconclusive, Leaf, Move, Side, UserCall, Watch, make_leaf, named_arrays


class NumpySide(Side):
    has_autodiff = False

    def __init__(self, call: UserCall) -> None:
        super().__init__(call)
        self.adapter, self.differentiated = adapter("numpy"), []
        self._leaf_of: dict[int, Leaf] = {}
        parts = [("", call.params, "parameter"), ("inputs", call.inputs, "input")]
        for prefix, nest, role in [*parts, *(("state", state, "buffer") for state in call.state)]:
            for name, array in named_arrays(nest, prefix):
                if isinstance(array, np.ndarray) and array.dtype.kind == "f":
                    self._leaf_of.setdefault(id(array), make_leaf(name, array.copy(), role))
        self.leaves = list(self._leaf_of.values())
        self.forward = Program(leaves=[Slot(leaf.values.size, "float64") for leaf in self.leaves])
        with _random_state_kept():
            (outputs, state), (again, _) = (
                self._call(lambda leaf: leaf.values.copy()) for _ in "12"
            )
        self.returned = list(outputs.values())
        if any(type(y).__module__.startswith(("jax", "torch")) for y in self.returned):
            return  # it only looked like a NumPy side
        self.outputs = {name: np.asarray(output) for name, output in outputs.items()}
        if not all(np.array_equal(y, again[name], equal_nan=True) for name, y in outputs.items()):
            raise Inconclusive.from_randomness(f"Side {self.label} changes from call to call")
        self.state = {leaf.name: leaf for leaf in self.with_role("buffer") if leaf.name in state}

    def _call(self, array_for: Callable[[Leaf], np.ndarray]) -> tuple[Nest, Nest]:
        def replaced(array: np.ndarray) -> np.ndarray:
            leaf = self._leaf_of.get(id(array))
            return array_for(leaf) if leaf else array.copy()

        given = self.call.params, self.call.state, self.call.inputs
        with self.adapter.settings(), self.blaming_the_user():
            outputs, state = self.call.outputs(*map_arrays(replaced, given))
        return outputs, dict(named_arrays(state, "state"))

    def run(
        self,
        program: Program,
        point: Callable[[Leaf], np.ndarray],
        move: Move | None = None,
        watch: Watch | None = None,
        wide: bool = True,
    ) -> list[np.ndarray]:
        kind = self._watched_array(watch) if watch else np.ndarray
        with _random_state_kept():
            outputs, state = self._call(lambda leaf: np.array(point(leaf), float).view(kind))
        return [*map(np.asarray, [*outputs.values(), *(state[name] for name in self.state)])]

    def _watched_array(self, watch: Watch) -> type[np.ndarray]:
        """Return a kind of array that adds each operation to `forward`, as one link of a chain."""
        program, counter = self.forward, count()

        def record(name: str, function: Any, args: Any, kwargs: Any) -> Any:
            args, kwargs = map_leaves(
                lambda x: np.asarray(x) if isinstance(x, Watched) else x, (args, kwargs)
            )
            result = function(*args, **kwargs)
            if not isinstance(result, np.ndarray) or result.dtype.kind != "f":
                return result
            if (number := next(counter)) == len(program.operations):
                before = program.operations[-1].results if number else program.leaves
                frames = (
                    Frame(f.f_code.co_filename, line, f.f_code.co_qualname)
                    for f, line in walk_stack(sys._getframe(2))
                )
                site = Site("", tuple(takewhile(lambda frame: not frame.is_ours, frames)))
                program.results = [Slot(result.size, "float64")]
                program.operations.append(
                    Operation(name, function, {}, program.results, site, parents=before)
                )
            watch(program.operations[number], program.operations[number].results[0], result)
            return result.view(Watched)

        class Watched(np.ndarray):
            def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
                return record(ufunc.__name__, getattr(ufunc, method), args, kwargs)

            def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
                return record(func.__name__, func, args, kwargs)

        return Watched

    def load(self, slot: Slot, source: Any, wide: bool) -> Array:
        return source

    def trained_nest(self, arrays: dict[Leaf, Array]) -> Nest:
        return {leaf.name: array for leaf, array in arrays.items()}


@contextmanager
def _random_state_kept() -> Iterator[None]:
    found = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(found[0])
        random.setstate(found[1])
