"""Chapter 5: one small function in forward mode and in reverse, and what reverse mode stores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...backends.adapters import adapter
from ...core.layout import Array
from ..explain import explain
from ..explain.graph import Node, Pass

# It reads a twice, and its backward pass needs an input and a value from the middle, but not all.
FUNCTION, POINT = "log(a*b + sin(a))", {"a": 2.0, "b": 3.0}


@dataclass(frozen=True, eq=False)
class Modes:
    forward: list[Pass]  # one for each input
    reverse: Pass
    stored: list[Node]  # of the reverse pass: the values that PyTorch kept for going back


def step_through_modes() -> Modes:
    forward, reverse = (explain(FUNCTION, at=POINT, forward=it) for it in (True, False))
    (backward,), function = reverse.passes, reverse.subject.differentiated(1, {}, adapter("torch"))
    kept = stored_by(lambda point: function([*point]), reverse.subject.point)
    stored = [node for node in backward.nodes if node.value in kept]  # no two values are equal
    return Modes(forward.passes, backward, stored)


def stored_by(function: Callable[[Array], object], theta: np.ndarray) -> list[np.ndarray]:
    """Run a function of θ in PyTorch, and return each array saved for the backward pass."""
    from torch.autograd.graph import saved_tensors_hooks

    torch, saved = adapter("torch"), {}

    def keep(tensor: Array) -> int:
        saved[tensor.data_ptr()] = tensor  # two operations that save one array share it
        return tensor.data_ptr()

    with torch.settings(), saved_tensors_hooks(keep, saved.__getitem__):
        function(torch.tracked(torch.from_numpy(theta)))
    return [*map(torch.to_numpy, saved.values())]
