"""lse: the logarithm of a sum of exponentials."""

from typing import Any

import numpy as np

from ...backends.adapters import adapter_of
from ...core.layout import Array
from .base import Inputs, StandardWorkload


class LogSumExp(StandardWorkload):
    """y = log Σᵢ exp(xᵢ) = a + log Σᵢ exp(xᵢ − a), for any a. With a = max x, nothing overflows.

    ∂y/∂xᵢ = exp(xᵢ − a) / Σⱼ exp(xⱼ − a), the softmax of x.

    Since y does not depend on a, no gradient needs to pass through the maximum.
    """

    name, title = "lse", "Log-sum-exp"
    sizes = ({"n": 10_000}, {"n": 160_000}, {"n": 1_280_000})

    def draw(self, rng: np.random.Generator, n: int) -> Inputs:
        return Inputs(rng.random(n))

    def value(self, x: Array, *, xp: Any) -> Array:
        return logsumexp(x, xp)

    def by_hand(self, x: np.ndarray) -> np.ndarray:
        return softmax(x)


def logsumexp(x: Array, xp: Any) -> Array:
    """Over the first axis."""
    a = xp.max(adapter_of(x).stop_gradient(x), axis=0)
    return a + xp.log(xp.sum(xp.exp(x - a), axis=0))


def softmax(x: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    weights = x - x.max(axis=0)
    np.exp(weights, out=weights)
    weights *= 1 / weights.sum(axis=0)
    return weights
