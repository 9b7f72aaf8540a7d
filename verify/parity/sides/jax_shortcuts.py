"""The plainest JAX primitives, done by NumPy: XLA would compile each one for every new shape."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _broadcast(p: Any, x: np.ndarray) -> np.ndarray:
    new_axes = [axis for axis in range(len(p["shape"])) if axis not in p["broadcast_dimensions"]]
    return np.broadcast_to(np.expand_dims(x, new_axes), p["shape"])


def _slice(p: Any, x: np.ndarray) -> np.ndarray:
    strides = p["strides"] or [1] * x.ndim
    return x[tuple(map(slice, p["start_indices"], p["limit_indices"], strides))]


# Each takes the primitive's parameters, then its operands; those must be floating.
SHORTCUTS: dict[str, Callable[..., Any]] = {
    "add": lambda _, x, y: x + y,
    "add_any": lambda _, x, y: x + y,
    "sub": lambda _, x, y: x - y,
    "mul": lambda _, x, y: x * y,
    "div": lambda _, x, y: x / y,
    "neg": lambda _, x: -x,
    "square": lambda _, x: x * x,
    "sqrt": lambda _, x: np.sqrt(x),
    "stop_gradient": lambda _, x: x,
    "convert_element_type": lambda p, x: x.astype(p["new_dtype"], copy=False),
    "reduce_sum": lambda p, x: x.sum(p["axes"]),
    "reshape": lambda p, x: x.transpose(p["dimensions"] or range(x.ndim)).reshape(p["new_sizes"]),
    "transpose": lambda p, x: x.transpose(p["permutation"]),
    "squeeze": lambda p, x: x.squeeze(p["dimensions"]),
    "concatenate": lambda p, *parts: np.concatenate(parts, p["dimension"]),
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
}
