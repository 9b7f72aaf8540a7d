"""PyTorch, recording in full precision whatever the caller's own settings are."""

import copy
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import array_api_compat.torch
import numpy as np
import torch
from torch.autograd import forward_ad

from ...core.layout import Array
from .base import Adapter, Contents, Function, OfArrays, Storage, strided
from .torch_precision import in_precision

_CPU = torch.device("cpu")
_setting_threads = threading.RLock()


class TorchAdapter(Adapter):
    name, xp = "torch", array_api_compat.torch

    @contextmanager
    def settings(self, threads: int | None = None) -> Iterator[None]:
        """These hold in this thread only."""
        found = use_threads(threads)
        try:
            with (
                torch.inference_mode(False),
                torch.enable_grad(),
                torch.autocast("cpu", enabled=False),
            ):
                yield
        finally:
            use_threads(found)

    def from_numpy(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.asarray(array))

    def to_numpy(self, array: Array) -> np.ndarray:
        if not isinstance(array, torch.Tensor):
            return np.array(array)
        array = array if array.layout == torch.strided else array.to_dense()
        return np.array(
            (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
        )

    def in_precision(self, function: Function, dtype: np.dtype) -> Function:
        return in_precision(function, getattr(torch, dtype.name))

    def vjp(self, function: Function, x: Array) -> tuple[Array, Function]:
        x = x.detach().requires_grad_()
        value = function(x)

        def pull_back(u: torch.Tensor) -> torch.Tensor:
            if not value.requires_grad:  # the function is cut off from x, as by `detach`
                return torch.zeros_like(x)
            return torch.autograd.grad(value, x, u, retain_graph=True, materialize_grads=True)[0]

        return value.detach(), pull_back

    def jvp(self, function: Function, x: Array, v: Array) -> tuple[Array, Array]:
        value, tangent, *_ = torch.func.jvp(function, (x,), (v,))
        return value, tangent

    def stop_gradient(self, x: torch.Tensor) -> torch.Tensor:
        return x.detach()

    def compile(self, function: Function) -> Function:
        # Without fullgraph, a function that it cannot compile would silently run uncompiled.
        return torch.compile(function, fullgraph=True, dynamic=False)

    def user_settings(self, float64: bool) -> AbstractContextManager[Any]:
        # Leaving inference mode also turns recording on.
        is_recording = torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
        return nullcontext() if is_recording else torch.inference_mode(False)

    def storage_of(self, array: torch.Tensor) -> Storage:
        dtype = str(array.dtype).removeprefix("torch.")
        if array.layout != torch.strided or (array.is_contiguous() and not array.storage_offset()):
            return Storage(dtype, None, array.device)
        before = int(array.storage_offset())
        last = before + sum((n - 1) * s for n, s in zip(array.shape, array.stride(), strict=True))
        after = array.untyped_storage().nbytes() // array.itemsize - last - 1
        return Storage(dtype, array.stride(), array.device, (before, min(after, 1024)))

    def store(self, values: np.ndarray, storage: Storage) -> torch.Tensor:
        how = storage.device or _CPU, getattr(torch, storage.dtype)
        if not storage.strides:
            return torch.from_numpy(values.copy()).to(*how)
        memory, view = strided(values, storage)
        if view.base is not memory or min(view.strides) < 0:  # PyTorch has no negative strides
            return torch.from_numpy(np.asarray(view, order="C")).to(*how)
        strides = [stride // view.itemsize for stride in view.strides]
        held = torch.from_numpy(memory).to(*how)
        return held.as_strided(view.shape, strides, storage.margins[0]).detach()

    def cast(self, array: torch.Tensor, dtype: str | None) -> torch.Tensor:
        """A copy, since operations such as batch_norm write to their constant arguments."""
        return array.detach().to(getattr(torch, dtype) if dtype else array.dtype, copy=True)

    def is_tracked(self, array: torch.Tensor) -> bool:
        return array.requires_grad

    def tracked(self, array: torch.Tensor) -> torch.Tensor:
        return array.requires_grad_()

    def writable(self, array: torch.Tensor) -> torch.Tensor:
        if array.is_contiguous() or 0 in array.stride():
            return array.clone()
        return array.new_empty_strided(array.shape, array.stride()).copy_(array)

    def backward(
        self, function: OfArrays, arrays: list[Array], *, differentiable: bool = False
    ) -> tuple[list[Array], OfArrays]:
        outputs = function([*map(self.tracked, arrays)])

        def pull_back(upstream: list[Array]) -> list[Array]:
            # An output may be cut off from the inputs, as by `detach`.
            pairs = [(y, u) for y, u in zip(outputs, upstream, strict=True) if y.requires_grad]
            if not pairs:
                return [torch.zeros_like(array) for array in arrays]
            ys, us = zip(*pairs, strict=True)
            options = {"create_graph": differentiable, "materialize_grads": True}
            return list(torch.autograd.grad(ys, arrays, us, **options))

        return outputs, pull_back

    def forward(
        self, function: OfArrays, arrays: list[Array], tangents: list[Array]
    ) -> list[Array]:
        with forward_ad.dual_level():
            outputs = function([*map(forward_ad.make_dual, arrays, tangents)])
            duals = [*map(forward_ad.unpack_dual, outputs)]
            return [torch.zeros_like(y) if tangent is None else tangent for y, tangent in duals]

    def custom_rules(self, function: OfArrays, arrays: list[Array]) -> set[str]:
        seen, waiting = set(), [y.grad_fn for y in self.backward(function, arrays)[0]]
        while waiting:
            node = waiting.pop()
            if node is not None and node not in seen:
                seen.add(node)
                waiting += [parent for parent, _ in node.next_functions]
        classes = [node._forward_cls for node in seen if hasattr(node, "_forward_cls")]
        has_jvp = any(own.jvp is not torch.autograd.Function.jvp for own in classes)
        has_backward = classes or any("CppNode" in node.name() for node in seen)
        return {"reverse", "forward"} if has_jvp else {"reverse"} if has_backward else set()

    def contents(self, container: Any) -> Contents | None:
        return _module_contents(container) if isinstance(container, torch.nn.Module) else None


def _module_contents(module: torch.nn.Module) -> Contents:
    """Every rebuilt module is the same private copy, with other tensors put into it."""
    # deepcopy refuses a tensor that is part of a graph, such as weight_norm leaves behind.
    attributes = (value for part in module.modules() for value in vars(part).values())
    detached = {id(t): t.detach().clone() for t in attributes if torch.is_tensor(t)}
    twin = copy.deepcopy(module, detached)
    items = dict(twin.named_parameters()) | dict(twin.named_buffers())
    names = {id(tensor): name for name, tensor in items.items()}  # a tied weight has one name
    places = [
        (holder, key, names[id(tensor)])
        for part in twin.modules()
        for holder in (part._parameters, part._buffers)
        for key, tensor in holder.items()
        if tensor is not None
    ]

    def rebuild(tensors: dict[Any, Any]) -> torch.nn.Module:
        for holder, key, name in places:
            holder[key] = tensors[name]
        return twin

    return Contents(items, rebuild, tuple(t for t in items.values() if not t.requires_grad))


def use_threads(count: int | None) -> int:
    """Set the calling thread's count of threads, and return the count that it had.

    PyTorch keeps a count per thread, but `set_num_threads` also sets the one with which new
    threads begin. A thread of our own puts that back.
    """
    with _setting_threads:
        found = torch.get_num_threads()
        if count not in (None, found):
            with ThreadPoolExecutor(1) as new_thread:
                default = new_thread.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                new_thread.submit(torch.set_num_threads, default).result()
    return found


ADAPTER = TorchAdapter()
