"""Keep Python's numbers in the run's dtype.

Where no array settles a result's dtype, as in `where(c, 0.9, 0.1)` or `0.9 * mask`, PyTorch uses
its default, float32. That default belongs to the whole process, so it is not ours to change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

# With these, Python gets at a tensor's values, and may take another path at another θ.
READS_VALUES = {"__bool__", "__float__", "__int__", "__index__", "item"}
READS_MEMORY = {"tolist", "numpy", "__array__", "__dlpack__"}


def in_precision(function: Callable[..., Any], dtype: torch.dtype) -> Callable[..., Any]:
    """Return the function with `dtype` as its default. If it needs none, later calls are direct."""
    is_needed = True

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_needed
        if not is_needed:
            return function(*args, **kwargs)
        mode = _DefaultDtype(dtype)
        with mode:
            result = function(*args, **kwargs)
        is_needed = mode.is_needed
        return result

    return call


class _DefaultDtype(TorchFunctionMode):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype, self.is_needed = dtype, False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        self.is_needed |= name in READS_VALUES or name in READS_MEMORY
        result = func(*args, **kwargs)
        is_default = torch.is_tensor(result) and result.dtype == torch.get_default_dtype()
        if not is_default or result.dtype == self.dtype or name in ("float", "type"):
            return result
        if _sets_dtype([*args, *kwargs.values()]):
            return result

        self.is_needed = True
        if name == "where":
            condition, *choices = args
            return func(condition, *(torch.as_tensor(c, dtype=self.dtype) for c in choices))
        if any(map(torch.is_tensor, args)):  # of integers or booleans
            return func(*(a.to(self.dtype) if torch.is_tensor(a) else a for a in args), **kwargs)
        return func(*args, **kwargs | {"dtype": self.dtype})


def _sets_dtype(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return any(map(_sets_dtype, argument))
    if torch.is_tensor(argument):
        return argument.is_floating_point() or argument.is_complex()
    return isinstance(argument, torch.dtype | np.ndarray | np.floating) and not isinstance(
        argument, float
    )
