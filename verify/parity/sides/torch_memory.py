"""Work out the size of a PyTorch call's activations before it is made."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from ....core.support.memory import available_memory, require_memory
from ....core.support.nests import map_leaves, named_leaves

_BYTES_PER_ENTRY = 12  # saved for the backward pass: once as given, and once in float64


class ActivationCount:
    def __init__(self) -> None:
        self.size, self.room = 0, available_memory()

    def add(self, entries: int) -> None:
        self.size += _BYTES_PER_ENTRY * entries
        if self.size > self.room:
            require_memory(self.size, "The call's first part alone", "Use a smaller batch.")


class DryRun(TorchDispatchMode):
    """Skip all work on `unknown` and on what follows from it, and leave those results unfilled.

    Masks and tables are worked out as usual, since the user's code may read them or cache them.
    """

    def __init__(self, unknown: Iterable[torch.Tensor]) -> None:
        super().__init__()
        self.unknown, self.count = set(map(memory_of, unknown)), ActivationCount()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_view = func.is_view or torch.Tag.inplace_view in func.tags
        if is_view or self.unknown.isdisjoint(map(memory_of, tensors_in([args, kwargs]))):
            return func(*args, **kwargs)
        if func._schema.is_mutable:
            result = args[0]
        else:
            args, kwargs = _unfilled((args, kwargs), "meta")
            shapes = func(*args, **kwargs)
            if func is not torch.ops.aten._unsafe_view.default:
                self.count.add(tensors_in(shapes)[0].numel())
            result = _unfilled(shapes, "cpu")  # memory is free until it is written to
        self.unknown.update(map(memory_of, tensors_in(result)))
        return result


def _unfilled(nest: Any, device: str) -> Any:
    def like(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device)

    return map_leaves(lambda item: like(item) if torch.is_tensor(item) else item, nest)


def memory_of(tensor: torch.Tensor) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())


def tensors_in(nest: Any) -> list[torch.Tensor]:
    return [item for _, item in named_leaves(nest, "") if torch.is_tensor(item)]
