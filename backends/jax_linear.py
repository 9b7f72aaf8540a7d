"""Faster spellings of `X @ theta` and `logaddexp`, for a loss that sees X only through Xθ.

Only the forward pass is spelt differently: `jax.grad` still derives every gradient.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core.design import Design
from ..core.model import Array
from ..core.objective import Objective


class Multiplier:
    """Stands in for X. It reads the rows in their order in memory, so XLA makes no copy."""

    def __init__(self, X: Array, by_column: bool) -> None:
        self._stored, self._by_column = X, by_column
        self.shape, self.dtype = X.shape[::-1] if by_column else X.shape, X.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, weights: Array) -> Array:
        return self._product(weights) if weights.shape == self.shape[1:] else NotImplemented

    def _product(self, weights: Array) -> Array:
        return weights @ self._stored if self._by_column else (self._stored * weights).sum(axis=1)


def logaddexp(a: Array, b: Array) -> Array:
    """log(eᵃ + eᵇ). Its derivative takes one exp, where that of JAX's own also takes a log."""
    gap = a - b
    # `where` takes one side at a tie, so the slopes there are the true ½ and ½.
    sign = jnp.where(gap > 0, -1, 1)
    value = jnp.where(gap > 0, a, b) + jnp.log1p(jnp.exp(sign * gap))
    return jnp.where(jnp.isnan(gap), a + b, value)


xp = SimpleNamespace(**vars(jnp) | {"logaddexp": logaddexp})


class _Probe(Multiplier):
    def _product(self, weights: Array) -> Array:
        return self._stored @ weights


def only_multiplies(objective: Objective, design: Design) -> bool:
    """Say whether the loss takes the same path with stand-ins for X and xp. Nothing is computed."""

    def program(wrap: Callable[[Array], Any], xp: Any) -> str:
        traced = jax.make_jaxpr(lambda theta, X, y: objective.loss(theta, wrap(X), y, xp=xp))
        return str(traced(np.zeros(objective.size(design), design.dtype), *rows))

    rows = design.sample(512).whole()
    try:
        stood_in = program(partial(_Probe, by_column=False), SimpleNamespace(**vars(jnp)))
        return stood_in == program(lambda X: X, jnp)
    except Exception:  # the loss does something else with X, and gets a real array
        return False
