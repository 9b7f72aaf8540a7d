"""Write down each operation that PyTorch performs during a call, the backward pass included.

`make_fx` does the same, but it first imports PyTorch's whole compiler, which takes most of a
second and 70 MB.
"""

import threading
from collections.abc import Callable
from operator import getitem
from typing import Any

import torch
from torch import fx
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ..adapters.torch_precision import READS_MEMORY

_tracing = threading.Lock()  # entering a mode sets flags that all threads share


def gradient_function(loss: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """Return the function (θ, *data) ↦ ∇J(θ)."""

    def gradient(theta: torch.Tensor, *data: Any) -> torch.Tensor:
        theta = theta.detach().requires_grad_()
        return torch.autograd.grad(loss(theta, *data), theta)[0]

    return gradient


def trace(function: Callable[..., torch.Tensor], theta: torch.Tensor, *data: Any) -> fx.GraphModule:
    """Return the operations of function(θ, *data). Any other tensor becomes a constant."""
    tracer = _Tracer()
    for number, argument in enumerate([theta, *data]):
        tracer.note(argument, tracer.graph.placeholder(f"input{number}"))
    with _tracing, tracer, _RefuseMemoryReads():
        result = function(theta, *data)
    tracer.graph.output(tracer.node_for(result))
    module = fx.GraphModule(tracer.constants, tracer.graph)
    del tracer  # it holds every value

    # A number can still slip past into Python, as in a custom `backward`, and be frozen there.
    moved = theta + (theta.abs() + 1) * torch.arange(1, len(theta) + 1).sin() / 100
    replayed, fresh = module(moved, *data).nan_to_num(), function(moved, *data).nan_to_num()
    if (replayed - fresh).abs().max() > 64 * torch.finfo(fresh.dtype).eps * fresh.abs().max():
        raise DependsOnValues
    return module


def operation_of(node: Any) -> Any:
    """Return what a node does, such as `aten.add`, whatever the types of its arguments."""
    return getattr(getattr(node, "target", None), "overloadpacket", None)


class DependsOnValues(RuntimeError):
    def __init__(self) -> None:
        super().__init__("Python reads a tensor's value, so another θ may take another path.")


class _RefuseMemoryReads(TorchFunctionMode):
    """These read a tensor's memory with no operation that the tracer could see."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in READS_MEMORY:
            raise DependsOnValues
        return func(*args, **kwargs or {})


class _Tracer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.graph = fx.Graph()
        self.constants: dict[str, torch.Tensor] = {}
        self._nodes: dict[torch.Tensor, fx.Node] = {}  # tensors hash by identity

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it is what imports it

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.data_dependent_output in func.tags:
            raise DependsOnValues
        result = func(*args, **kwargs or {})
        given: Any = map_aggregate((args, kwargs or {}), self.node_for)
        self.note(result, self.graph.call_function(func, *given))
        return result

    def note(self, value: Any, node: fx.Node) -> None:
        if isinstance(value, torch.Tensor):
            self._nodes[value] = node
        elif isinstance(value, tuple | list):
            for number, part in enumerate(value):
                self.note(part, self.graph.call_function(getitem, (node, number)))

    def node_for(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if value not in self._nodes:
            name = f"constant{len(self.constants)}"
            self.constants[name], self._nodes[value] = value, self.graph.get_attr(name)
        return self._nodes[value]
