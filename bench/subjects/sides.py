"""The two sides of a parity, as they were given: the output, and the parameters' gradient.

Parity has held the sides' records to each other. Here each timed call is held to its record.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...backends.adapters import adapter
from ...core.layout import Nest
from ...core.support.nests import map_arrays
from ...verify.parity.noise import Runner
from ...verify.parity.sides import read_side
from ...verify.parity.sides.base import Side, UserCall, named_arrays, output_gradients
from .base import Calls, Candidate, Subject, Task, disagreement, flat
from .copying import pickled


@dataclass(frozen=True)
class GivenSide:
    """A side without its record, which is large and holds other frameworks' objects."""

    framework: str
    dtype: str
    call: bytes
    trained: dict[str, int]  # the names of what is differentiated, and their places as leaves
    seeds: dict[str, np.ndarray]  # the gradient of each output, from which the reverse pass starts

    @classmethod
    def of(cls, side: Side) -> "GivenSide":
        trained = side.with_role("parameter") or side.with_role("input")
        is_double = all(leaf.values.dtype == np.float64 for leaf in trained)
        seeds = dict(zip(side.outputs, output_gradients(side.outputs), strict=True))
        return cls(
            side.adapter.name,
            "float64" if is_double else "float32",
            pickled(side.call),
            {leaf.name: side.leaves.index(leaf) for leaf in trained},
            {name: seed for name, seed in seeds.items() if seed.any()},
        )


@dataclass
class Sides(Subject):
    sides: dict[str, GivenSide]  # by the candidates' name
    activation_bytes: int

    def cell_bytes(self, operation: str) -> int:
        return self.activation_bytes + 4 * sum(len(side.call) for side in self.sides.values())

    @contextmanager
    def settings(self, candidate: Candidate) -> Iterator[None]:
        side = self.sides[candidate.name]
        with adapter(side.framework).user_settings(side.dtype == "float64"):
            yield

    def task(self, candidate: Candidate, operation: str) -> Task:
        side = self.sides[candidate.name]
        call = pickle.loads(side.call)
        inputs = map_arrays(
            lambda x: x.astype(side.dtype) if x.dtype.kind == "f" else x, call.inputs
        )
        bind = {"numpy": numpy_call, "torch": torch_call, "jax": jax_call}[side.framework]
        compiled = candidate.mode == "compiled"
        return Calls(bind(side, call._replace(inputs=inputs), operation, compiled))

    def mismatch(self, candidate: Candidate, operation: str, answer: Any) -> str | None:
        given = self.sides[candidate.name]
        with self.settings(candidate):
            label, function, params, state, inputs, loss = pickle.loads(given.call)
        side = read_side(label, (function, params, *state), inputs, loss)
        program, kept = side.forward, range(len(side.outputs))
        if operation == "gradient":
            program = side.backward
            kept = [i for i, leaf in enumerate(side.differentiated) if leaf.name in given.trained]

        def chosen(results: list[np.ndarray]) -> np.ndarray:
            return flat([results[place] for place in kept])

        runner = Runner(side, np.dtype(given.dtype))
        probes = (chosen(runner.probed(program, {}, seed, 8, moves_all=True)) for seed in range(4))
        fault = disagreement(answer, chosen(runner.exact(program, {})), probes, given.dtype, 0)
        return fault and f"It differs from the call that parity recorded. {fault}"


def numpy_call(side: GivenSide, call: UserCall, operation: str, compiled: bool) -> Callable:
    return lambda: [*call.outputs(call.params, call.state, call.inputs)[0].values()]


def torch_call(side: GivenSide, call: UserCall, operation: str, compiled: bool) -> Callable:
    import torch

    params, state, inputs = map_arrays(_as_tensor, (call.params, call.state, call.inputs))
    held = dict(named_arrays(params, "")) | dict(named_arrays(inputs, "inputs"))
    for prefix, module in [*held.items()]:
        held |= module.named_parameters(prefix) if isinstance(module, torch.nn.Module) else {}
    trained = [held.get(name, params).requires_grad_() for name in side.trained]
    seeds = {name: _as_tensor(seed.astype(side.dtype)) for name, seed in side.seeds.items()}
    if compiled:
        loss = call.loss and torch.compile(call.loss)
        call = call._replace(function=torch.compile(call.function), loss=loss)

    @torch.no_grad()
    def value() -> Nest:
        return [*call.outputs(params, state, inputs)[0].values()]

    def gradient() -> Nest:
        outputs = call.outputs(params, state, inputs)[0]
        live = {outputs[name]: seed for name, seed in seeds.items() if outputs[name].requires_grad}
        return torch.autograd.grad([*live], trained, [*live.values()], materialize_grads=True)

    return value if operation == "value" else gradient


def jax_call(side: GivenSide, call: UserCall, operation: str, compiled: bool) -> Callable:
    import jax

    params, merge = _without_nnx(call.params)
    items, structure = jax.tree.flatten((params, call.state, call.inputs))
    arrays = {place: jax.numpy.asarray(x) for place, x in enumerate(items) if hasattr(x, "dtype")}
    floating = [p for p, x in arrays.items() if jax.numpy.issubdtype(x.dtype, np.inexact)]
    arrays |= {place: arrays[place].astype(side.dtype) for place in floating}
    trained = {floating[leaf]: arrays.pop(floating[leaf]) for leaf in side.trained.values()}

    def outputs(trained: Nest, others: Nest) -> dict[str, Any]:
        params, state, inputs = structure.unflatten(
            (dict(enumerate(items)) | trained | others).values()
        )
        return call.outputs(merge(params), state, inputs)[0]

    def value(trained: Nest, others: Nest, seeds: Nest) -> Nest:
        return [*outputs(trained, others).values()]

    def gradient(trained: Nest, others: Nest, seeds: Nest) -> Nest:
        named, pull_back = jax.vjp(lambda x: seeded(outputs(x, others)), trained)
        return [*pull_back({k: seeds[k].astype(named[k].dtype) for k in named})[0].values()]

    def seeded(named: dict[str, Any]) -> dict[str, Any]:
        return {name: named[name] for name in side.seeds}

    work = value if operation == "value" else gradient
    run = partial(jax.jit(work) if compiled else work, trained, arrays, jax.device_put(side.seeds))
    return lambda: jax.block_until_ready(run())


def _as_tensor(array: np.ndarray) -> Any:
    return adapter("torch").from_numpy(
        array.astype(np.int64 if array.dtype.kind == "i" else array.dtype)
    )


def _without_nnx(params: Nest) -> tuple[Nest, Callable[[Nest], Nest]]:
    """Return the parameters as a plain pytree, and the way back to any NNX model among them."""
    import jax

    nnx: Any = sys.modules.get("flax.nnx")
    parts = nnx and jax.tree.leaves(params, is_leaf=lambda item: isinstance(item, nnx.Module))
    if not any(isinstance(part, nnx.Module) for part in parts or ()):
        return params, lambda params: params
    graph, state = nnx.split(params)
    return state, partial(nnx.merge, graph, copy=True)
