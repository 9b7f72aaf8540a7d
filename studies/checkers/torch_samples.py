"""PyTorch's own test samples, `op_db`. Importing it needs expecttest."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map

from .operations import Sample

PER_OPERATION = 3  # samples: the first, the last and one between
MOST_ENTRIES = 700  # beyond which gradcheck takes too long

OPERATIONS = {op.full_name: op for op in op_db if op.supports_autograd}


def names() -> list[str]:
    return list(OPERATIONS)


def samples(name: str, dtype: str = "float64") -> Iterator[Sample]:
    op, given = OPERATIONS[name], getattr(torch, dtype)
    double = torch.complex128 if given.is_complex else torch.float64
    if not {given, double} <= set(op.supported_backward_dtypes("cpu")):
        return
    torch.manual_seed(0)
    found = list(op.sample_inputs("cpu", double, requires_grad=True))
    last = len(found) - 1
    for index in sorted({round(i * last / (PER_OPERATION - 1)) for i in range(PER_OPERATION)}):
        if found and (sample := _sample(op, found[index], f"{name} #{index}", given)):
            yield sample


def _sample(op: Any, sample: Any, name: str, given: torch.dtype) -> Sample | None:
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, leaf in enumerate(leaves) if torch.is_tensor(leaf) and leaf.requires_grad]
    x = tuple(leaves[i] for i in places)
    if (
        not x
        or sum(map(torch.numel, x)) > MOST_ENTRIES
        or any(t.layout != torch.strided for t in x)
    ):
        return None

    def f(*inputs: torch.Tensor) -> Any:
        new = dict(zip(places, inputs, strict=True))
        filled = [new[i] if i in new else _like(inputs[0], leaf) for i, leaf in enumerate(leaves)]
        first, args, keywords = structure.unflatten(filled)
        return sample.output_process_fn_grad(op.gradcheck_wrapper(op.op, first, *args, **keywords))

    def peer_passes(order: int) -> bool:
        try:
            return all(check(f, x) for check in [gradcheck, gradgradcheck][:order])
        except Exception:
            return False

    def has_gradient() -> bool:
        outputs = [y for y in tree_leaves(f(*x)) if torch.is_tensor(y) and y.requires_grad]
        upstream = [torch.randn_like(y) for y in outputs]
        gradients = torch.autograd.grad(outputs, x, upstream, allow_unused=True) if outputs else ()
        return any(g is not None and bool((g.to_dense().abs() > 1e-9).any()) for g in gradients)

    def spoiled(*inputs: torch.Tensor) -> Any:
        return f(*tree_map(_Scaled.apply, inputs))

    cast = tuple(map(partial(_cast, given), x))
    return Sample(name, f, cast, spoiled, has_gradient, peer_passes)


def _cast(given: torch.dtype, tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to(given) if tensor.is_complex() == given.is_complex else tensor.detach()


def _like(first: torch.Tensor, leaf: Any) -> Any:
    """A sample's constants follow its inputs' dtype, and are copied in case it writes to them."""
    is_double = torch.is_tensor(leaf) and leaf.dtype == torch.float64
    return leaf.to(first.real.dtype, copy=True) if is_double else leaf


class _Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> torch.Tensor:
        return 1.01 * upstream[0]
