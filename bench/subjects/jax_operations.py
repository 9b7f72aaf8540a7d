"""Each operation as JAX's manual gives it. x and the direction v are lists of arrays."""

import jax

from ...backends.adapters.base import Function
from ...core.layout import Nest


def value(f: Function, x: Nest, v: Nest) -> Nest:
    return f(x)


def gradient(f: Function, x: Nest, v: Nest) -> Nest:
    return jax.grad(f)(x)


def jvp(f: Function, x: Nest, v: Nest) -> Nest:
    return jax.jvp(f, (x,), (v,))[1]


def jacfwd(f: Function, x: Nest, v: Nest) -> Nest:
    return jax.jacfwd(f)(x)


def jacrev(f: Function, x: Nest, v: Nest) -> Nest:
    return jax.jacrev(f)(x)


def hvp(f: Function, x: Nest, v: Nest) -> Nest:
    return jax.jvp(jax.grad(f), (x,), (v,))[1]
