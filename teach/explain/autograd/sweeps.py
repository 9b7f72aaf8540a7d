"""Both modes of autodiff, slowed down to one use of a value at a time.

Each step is PyTorch's own rule for one call. Only the order of the steps is ours.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ....backends.adapters.torch_adapter import ADAPTER
from .recorder import Call, Value


class Flow(NamedTuple):
    value: Value
    position: int  # of the operand, in the call that made the value
    sent: Tensor
    total: Tensor


def forward(values: list[Value], seeds: dict[Value, Tensor]) -> Iterator[Flow]:
    """Oldest first: by a value's turn, all that it reads have their tangents."""
    tangents = dict(seeds)
    for value in values:
        for position, operand in value.inputs.items():
            term = push_forward(value.call, position, tangents[operand])
            tangents[value] = tangents.get(value, 0) + term
            yield Flow(value, position, term, tangents[value])


def backward(values: list[Value], seeds: dict[Value, Tensor]) -> Iterator[Flow]:
    """Newest first: by a value's turn, all that used it have sent it their share."""
    gradients = dict(seeds)
    for value in reversed(values):
        for position, operand in value.inputs.items() if value in gradients else ():
            share = pull_back(value.call, position, gradients[value]).detach()
            gradients[operand] = gradients.get(operand, 0) + share
            yield Flow(value, position, share, gradients[operand])


def push_forward(call: Call, position: int, tangent: Tensor) -> Tensor:
    """Return ∂call/∂argument · tangent, by making the call on a dual number."""
    at = call.operands[position].snapshot.clone()
    return ADAPTER.forward(lambda dual: [call.repeat({position: dual[0]})], [at], [tangent])[0]


def pull_back(
    call: Call, position: int, gradient: Tensor, arguments: dict[int, Tensor] | None = None
) -> Tensor:
    """Return gradientᵀ · ∂call/∂argument, itself recorded so that it can be differentiated."""
    arguments = {position: call.operands[position].snapshot} | (arguments or {})
    at = arguments[position].clone().requires_grad_()
    result = call.repeat(arguments | {position: at})
    if not result.requires_grad:  # only its shape was read, as by `expand_as`
        return torch.zeros_like(at)
    return torch.autograd.grad(result, at, gradient, create_graph=True, materialize_grads=True)[0]
