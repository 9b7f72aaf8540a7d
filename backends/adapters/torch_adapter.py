"""PyTorch, recording in full precision whatever the caller's own settings are."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import array_api_compat.torch
import numpy as np
import torch

from ...core.layout import Array
from .base import Adapter, Function
from .torch_precision import in_precision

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
        return np.array(array.numpy(force=True) if torch.is_tensor(array) else array)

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

    def compile(self, function: Function) -> Function:
        # Without fullgraph, a function that it cannot compile would silently run uncompiled.
        return torch.compile(function, fullgraph=True, dynamic=False)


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
