"""A PyTorch side: a module, or a function of tensors and modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ....backends.adapters import adapter
from ....core.layout import Array, Nest
from ....core.support.errors import TooLarge
from ....core.support.nests import map_arrays, map_leaves
from ..program import Slot
from .base import (
    Inconclusive,
    Leaf,
    Side,
    UserCall,
    make_leaf,
    named_arrays,
    output_gradients,
    require_full_precision,
)
from .torch_memory import DryRun, tensors_in
from .torch_recorder import TorchRecorder, widened

_FEW_ENTRIES = 1000  # with smaller inputs, a dry run would take longer than it could save


class TorchSide(Side):
    def __init__(self, call: UserCall) -> None:
        super().__init__(call)
        self.adapter = adapter("torch")
        with self.adapter.settings(), self.blaming_the_user():
            self._params, state = _with_gradients(call.params), map_arrays(torch.tensor, call.state)
            self._modules = {
                id(part): (name, part)
                for prefix, item in named_arrays(self._params, "")
                if isinstance(item, torch.nn.Module)
                for name, part in item.named_modules(prefix=prefix)
            }
            self.can_change_state |= bool(self._modules)
            self.tensors: dict[Leaf, torch.Tensor] = {}
            for name, tensor, role in _held(self._params, state):
                self._add(name, tensor, role)
            dtype = next((t.dtype for t in self.tensors.values()), None)
            inputs = map_arrays(lambda array: _as_input(array, dtype), call.inputs)
            for name, tensor in named_arrays(inputs, "inputs"):
                if torch.is_tensor(tensor):
                    self._add(name, tensor, "input")
            self.leaves = list(self.tensors)
            recorder = TorchRecorder({key: name for key, (name, _) in self._modules.items()})
            with self._left_as_found(recorder):
                self._refuse_if_too_large(state, inputs)
                self._record(recorder, state, inputs)

    def _refuse_if_too_large(self, state: Nest, inputs: Nest) -> None:
        """The dry run is of a copy, as a call may change a module, so plain functions get none."""
        if not self._modules or sum(x.numel() for x in tensors_in(inputs)) < _FEW_ENTRIES:
            return
        weights = [self.tensors[x] for x in self.with_role("parameter", "frozen")]
        try:
            shared = {id(x): x for x in weights}
            params, state, inputs = deepcopy((self._params, state, inputs), shared)
            data = [x for x in tensors_in(inputs) if x.requires_grad]
            with torch.no_grad(), DryRun([*weights, *data]):
                self.call.outputs(params, state, inputs)
        except TooLarge:
            raise
        except Exception:  # as for `item()`: the real call will count its own activations
            return

    def _add(self, name: str, tensor: torch.Tensor, role: str) -> None:
        is_tied = any(tensor is other for other in self.tensors.values())
        if (tensor.is_floating_point() or tensor.is_complex()) and not is_tied:
            require_full_precision(name, tensor.dtype)
            is_declared = isinstance(tensor, torch.nn.Parameter)
            leaf = make_leaf(name, self.adapter.to_numpy(tensor), role, is_declared)
            self.tensors[leaf] = tensor.requires_grad_() if leaf.role == "input" else tensor

    def _record(self, recorder: TorchRecorder, state: Nest, inputs: Nest) -> None:
        program = recorder.program
        program.leaves = [*map(recorder.slot, self.tensors.values())]
        self.differentiated = self.with_role("parameter", "input")
        with recorder:  # the side may overwrite its inputs, which autograd allows of a copy only
            copies = map_leaves(lambda x: x.clone() if torch.is_tensor(x) else x, inputs)
            named, new_state = self.call.outputs(self._params, state, copies)
            outputs = [*map(torch.as_tensor, named.values())]
        self.outputs = {name: self.view(y).copy() for name, y in zip(named, outputs, strict=True)}
        after = {name: t for name, t, _ in _held(self._params, (new_state,))}
        self.state = {leaf.name: leaf for leaf in self.with_role("buffer") if leaf.name in after}
        program.results = [*map(recorder.slot, [*outputs, *(after[name] for name in self.state)])]
        self.forward = replace(
            program, operations=[*program.operations], sources=copy(program.sources)
        )

        needed = program.ancestors(program.results)
        if drawn := [
            op for op in program.operations if op.kind == "random" and needed & {*op.results}
        ]:
            where = drawn[0].site.module or drawn[0].name
            raise Inconclusive.from_randomness(f"Side {self.label} draws random numbers in {where}")
        trained = program.descendants(self.slots(program, "parameter", "frozen"))
        self.branches_on_values = not trained.isdisjoint(recorder.reads)

        seeds = zip(outputs, output_gradients(self.outputs), strict=True)
        live = {y: torch.tensor(seed, dtype=y.dtype) for y, seed in seeds if y.requires_grad}
        wanted = [self.tensors[leaf] for leaf in self.differentiated]
        slots = [*map(recorder.slot, live.values())]
        with recorder, self.blaming_the_user(" in its backward pass"):
            gradients = [torch.zeros_like(tensor) for tensor in wanted if not live]
            if live and wanted:
                gradients = torch.autograd.grad(
                    [*live], wanted, [*live.values()], materialize_grads=True
                )
        self.backward = replace(program, seeds=slots, results=[*map(recorder.slot, gradients)])

    @contextmanager
    def _left_as_found(self, recorder: TorchRecorder) -> Iterator[None]:
        """Also avoid the fused kernels that have no float64 form."""
        holders = [
            held for _, part in self._modules.values() for held in (vars(part), part._buffers)
        ]
        contents = [dict(holder) for holder in holders]
        settings = torch.backends.mha.get_fastpath_enabled(), torch._C._get_mkldnn_enabled()
        try:
            torch.backends.mha.set_fastpath_enabled(False)
            torch._C._set_mkldnn_enabled(False)
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(settings[0])
            torch._C._set_mkldnn_enabled(settings[1])
            for holder, content in zip(holders, contents, strict=True):
                holder.clear()
                holder.update(content)
            for tensor, before in reversed(recorder.found):
                if tensor.shape == before.shape and not torch.equal(tensor, before):
                    tensor.data.copy_(before)

    def load(self, slot: Slot, source: Any, wide: bool) -> Array:
        dtype = widened(getattr(torch, slot.dtype)) if wide else getattr(torch, slot.dtype)
        return torch.as_tensor(source).to(dtype, copy=True)

    def view(self, array: Array) -> np.ndarray:
        return (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)

    def trained_nest(self, arrays: dict[Leaf, Array]) -> Nest:
        return {leaf.name: array for leaf, array in arrays.items()}


def _with_gradients(params: Nest) -> Nest:
    """Treat plain tensors as parameters, unless the user has marked some and not others."""
    params = map_arrays(torch.tensor, params)
    tensors = {name: t for name, t in named_arrays(params, "") if torch.is_tensor(t)}
    if any(tensor.requires_grad for tensor in tensors.values()):
        return params
    copies = {
        id(tensor): tensor.clone().requires_grad_()
        for name, tensor in tensors.items()
        if tensor.is_floating_point() and not name.endswith(("running_mean", "running_var"))
    }
    return map_leaves(lambda item: copies.get(id(item), item), params)


def _held(params: Nest, state: tuple[Nest, ...]) -> Iterator[tuple[str, torch.Tensor, str]]:
    """Yield the name, tensor and role of all that a side holds."""
    for name, item in named_arrays(params, ""):
        if isinstance(item, torch.nn.Module):
            for path, tensor in item.named_parameters(name):
                yield path, tensor, "parameter" if tensor.requires_grad else "frozen"
            yield from ((path, tensor, "buffer") for path, tensor in item.named_buffers(name))
        elif torch.is_tensor(item):
            idle = "frozen" if isinstance(item, torch.nn.Parameter) else "buffer"
            yield name, item, "parameter" if item.requires_grad else idle
    for name, item in named_arrays(state[0] if state else None, "state"):
        if torch.is_tensor(item):
            yield name, item, "buffer"


def _as_input(array: np.ndarray, dtype: torch.dtype | None) -> torch.Tensor:
    """Labels and tokens become int64, which is all that some of PyTorch's operations take."""
    wanted = {"f": dtype, "i": torch.int64}.get(array.dtype.kind)
    return torch.tensor(array, dtype=wanted)
