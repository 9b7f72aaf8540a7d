"""Faster spellings of `X @ theta` and `logaddexp`, for linear and logistic regression alone.

Only the forward pass is spelt differently: `jax.grad` still derives every gradient.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import groupby
from operator import add
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

from ...core.layout import Array


class Multiplier:
    """Stands in for X. It reads each panel in its order in memory, so XLA makes no copy.

    With `ones`, X has a first column of ones that is not stored.
    """

    def __init__(self, panels: list[Array], by_column: bool = False, ones: bool = False) -> None:
        row_axis, column_axis = (1, 0) if by_column else (0, 1)
        rows, self.dtype = panels[0].shape[row_axis], panels[0].dtype
        if ones:
            panels = [jnp.ones((1, rows) if by_column else (rows, 1), self.dtype), *panels]
        self._panels, self._by_column = panels, by_column
        self._widths = [panel.shape[column_axis] for panel in panels]
        self.shape = rows, sum(self._widths)

    def __matmul__(self, weights: Array) -> Array:
        if len(self._panels) == 1:
            return self._times([(self._panels[0], weights)])
        parts = _unfused(lambda weights: jax.lax.split(weights, self._widths), weights)
        pairs = zip(self._panels, parts, strict=True)
        products = [self._times(equal) for _, equal in groupby(pairs, lambda pair: pair[0].shape)]
        return _unfused(jnp.copy, reduce(add, products))  # the copy only fences off the next loop

    def _times(self, pairs: Iterable[tuple[Array, Array]]) -> Array:
        """Sum panel @ weights. Panels of one shape are read side by side, in a single loop."""
        if self._by_column:
            return reduce(add, (weights @ panel for panel, weights in pairs))
        return reduce(add, (panel * weights for panel, weights in pairs)).sum(axis=1)


def _unfused(function: Callable[[Array], Any], array: Array) -> Any:
    """Keep XLA from merging the loops on either side, which would then not be vectorised."""
    with set_xla_metadata(inlineable="false"):
        return jax.jit(function)(array)


def logaddexp(a: Array, b: Array) -> Array:
    """log(eᵃ + eᵇ). Its derivative takes one exp, where that of JAX's own also takes a log."""
    gap = a - b
    # `where` takes one side at a tie, so the derivatives there are the true ½ and ½.
    sign = jnp.where(gap > 0, -1, 1)
    value = jnp.where(gap > 0, a, b) + jnp.log1p(jnp.exp(sign * gap))
    return jnp.where(jnp.isnan(gap), a + b, value)


xp = SimpleNamespace(**vars(jnp) | {"logaddexp": logaddexp})
