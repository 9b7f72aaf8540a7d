"""A JAX side: any pytree of arrays, which may be or hold a Flax or Equinox model."""

import sys
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ....backends.adapters import adapter
from ....core.layout import Array, Nest
from ....core.support.memory import require_memory
from ..program import Program, Slot
from . import jax_recorder
from .base import Leaf, Side, UserCall, make_leaf, output_gradients, require_full_precision


class JaxSide(Side):
    _nnx: Any  # flax.nnx, if the user has imported it
    _output_names: list[str]

    def __init__(self, call: UserCall) -> None:
        super().__init__(call)
        self.adapter = adapter("jax")
        self._nnx, self._graph, params = sys.modules.get("flax.nnx"), None, call.params
        if self._nnx and any(isinstance(x, self._nnx.Module) for x in self._nnx_parts(params)):
            self._graph, params = self._nnx.split(params)
            self.can_change_state = True
        nest = (params, call.state, call.inputs)
        pairs, self._structure = jax.tree.flatten_with_path(nest)
        self._items = [item for _, item in pairs]
        self._places: dict[Leaf, int] = {}  # each leaf's position among the items
        for place, (path, item) in enumerate(pairs):
            if hasattr(item, "dtype") and jnp.issubdtype(item.dtype, jnp.inexact):
                require_full_precision(_name(path), item.dtype)
                leaf = make_leaf(_name(path), np.array(item), *self._role(nest, path))
                self._places[leaf] = place
        self.leaves = list(self._places)
        self.differentiated = self.with_role("parameter", "input")
        held = {leaf.values.dtype.name for leaf in self.with_role("parameter") or self.leaves}
        self._dtype = "float64" if held == {"float64"} else "float32"
        with (
            self.adapter.settings(),
            jax.enable_x64(self._dtype == "float64"),
            jax.disable_jit(False),
            self.blaming_the_user(),
        ):
            self._record()
        require_memory(
            8 * self.backward.peak_entries(), f"Side {self.label}", "Use a smaller batch."
        )
        as_given = self.run(self.forward, lambda leaf: leaf.values, wide=False)
        self.outputs = dict(zip(self._output_names, as_given, strict=False))

    def _nnx_parts(self, params: Nest) -> list[Any]:
        return jax.tree.leaves(params, is_leaf=lambda item: isinstance(item, self._nnx.Module))

    def _role(self, nest: Nest, path: Any) -> tuple[str, bool]:
        if path[0].idx:
            return "buffer" if path[0].idx == 1 else "input", False
        params = nest[0]
        if self._graph is not None:
            for key in path[1:-1]:
                params = params[_key(key)]
            return ("parameter", True) if isinstance(params, self._nnx.Param) else ("buffer", False)
        is_linen = isinstance(params, Mapping) and "params" in params
        if is_linen and _key(path[1]) in ("batch_stats", "cache", "constants"):
            return "buffer", False
        return "parameter", False

    def _call(self, arrays: list[Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the outputs and the new state, by name."""
        items = [jnp.asarray(x) if isinstance(x, np.ndarray) else x for x in self._items]
        for place, array in zip(self._places.values(), arrays, strict=True):
            items[place] = array
        params, state, inputs = self._structure.unflatten(items)
        if self._graph is not None:
            params = self._nnx.merge(self._graph, params, copy=True)
        outputs, new_state = self.call.outputs(params, state, inputs)
        after = None if self._graph is None else self._nnx.state(params)
        state = {_name(path): x for path, x in jax.tree.leaves_with_path((after, (new_state,)))}
        return {name: jnp.asarray(y) for name, y in outputs.items()}, state

    def _record(self) -> None:
        shapes = [jax.ShapeDtypeStruct(leaf.values.shape, self._dtype) for leaf in self.leaves]

        def forward(arrays: list[Array]) -> list[Array]:
            outputs, state = self._call(arrays)
            self._output_names = list(outputs)
            self.state = {
                leaf.name: leaf for leaf in self.with_role("buffer") if leaf.name in state
            }
            return [*outputs.values(), *(state[name] for name in self.state)]

        closed = jax.make_jaxpr(forward)(shapes)
        self.forward = self._program(closed, [])
        avals = dict(zip(self._output_names, closed.out_avals, strict=False))
        live = [name for name, aval in avals.items() if jnp.issubdtype(aval.dtype, jnp.floating)]
        seeds = dict(zip(avals, output_gradients(avals), strict=True))
        seeds = [seeds[name].astype(avals[name].dtype) for name in live]

        def backward(arrays: list[Array], seeds: list[Array]) -> list[Array]:
            given = dict(zip(self.leaves, arrays, strict=True))

            def outputs(*chosen: Array) -> list[Array]:
                moved = given | dict(zip(self.differentiated, chosen, strict=True))
                named = self._call([*moved.values()])[0]
                return [named[name] for name in live]

            return jax.vjp(outputs, *(given[leaf] for leaf in self.differentiated))[1](seeds)

        with self.blaming_the_user(" in its backward pass"):
            self.backward = self._program(jax.make_jaxpr(backward)(shapes, seeds), seeds)

    def _program(self, closed: Any, seeds: list[np.ndarray]) -> Program:
        program, slots = jax_recorder.flatten(closed)
        program.leaves, program.seeds = slots[: len(self.leaves)], slots[len(self.leaves) :]
        program.sources |= zip(slots, [leaf.values for leaf in self.leaves] + seeds, strict=True)
        return program

    def load(self, slot: Slot, source: Any, wide: bool) -> Array:
        return jax_recorder.load(slot, source, wide)

    def trained_nest(self, arrays: dict[Leaf, Array]) -> Nest:
        """This is the structure that was given, with None for all that is not trained."""
        by_place = {self._places[leaf]: array for leaf, array in arrays.items()}
        params = self._structure.unflatten(map(by_place.get, range(len(self._items))))[0]
        return params if self._graph is None else self._nnx.filter_state(params, self._nnx.Param)


def _key(key: Any) -> Any:
    return next((getattr(key, name) for name in ("name", "key", "idx") if hasattr(key, name)), key)


def _name(path: Any) -> str:
    """Name a leaf of (params, (state,), inputs)."""
    part, *keys = map(_key, path)
    if keys and keys[-1] == "value" and hasattr(path[-1], "name"):  # NNX wraps each array
        keys.pop()
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys[part == 1 :])
    return (("", "state", "inputs")[part] + "".join(steps)).lstrip(".")
