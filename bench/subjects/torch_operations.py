"""Each operation as PyTorch's manual gives it. x and the direction v are lists of tensors.

Uncompiled, autograd is several times quicker than `torch.func`, so the plain mode uses it.
"""

import torch

from ...backends.adapters.base import Function
from ...core.layout import Nest


def value(f: Function, x: Nest, v: Nest) -> Nest:
    return f(x)


def gradient(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.func.grad(f)(x)


def plain_gradient(f: Function, x: Nest, v: Nest) -> Nest:
    x = [part.detach().requires_grad_() for part in x]
    return torch.autograd.grad(f(x), x, materialize_grads=True)


def jvp(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.func.jvp(f, (x,), (v,))[1]


def jacfwd(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.func.jacfwd(f)(x)


def jacrev(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.func.jacrev(f)(x)


def hvp(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.func.jvp(torch.func.grad(f), (x,), (v,))[1]


def plain_hvp(f: Function, x: Nest, v: Nest) -> Nest:
    return torch.autograd.functional.vhp(lambda *x: f([*x]), tuple(x), tuple(v))[1]  # H = Hᵀ
