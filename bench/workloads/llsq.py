"""llsq: fit a polynomial to the sign function."""

from math import ceil, isqrt
from typing import Any

import numpy as np

from ...core.layout import Array
from .base import Inputs, StandardWorkload


class LeastSquares(StandardWorkload):
    """y = ½ Σᵢ rᵢ², with rᵢ = Σⱼ xⱼ tᵢʲ − sign(tᵢ), at n points tᵢ from −1 to 1.

    ∂y/∂xⱼ = Σᵢ rᵢ tᵢʲ

    Write j = aB + b with B near √m, so that tʲ = (tᴮ)ᵃ · tᵇ. Two small tables of powers then stand
    in for all m of them, and with x folded into a matrix X[a, b] both sums are matrix products:

    rᵢ = Σₐ (tᵢᴮ)ᵃ Σ_b X[a, b] tᵢᵇ − sign(tᵢ)        ∂y/∂X[a, b] = Σᵢ rᵢ (tᵢᴮ)ᵃ tᵢᵇ
    """

    name, title = "llsq", "Polynomial least squares"
    sizes = ({"n": 256, "m": 128}, {"n": 4096, "m": 128}, {"n": 16392, "m": 128})

    def draw(self, rng: np.random.Generator, n: int, m: int) -> Inputs:
        return Inputs(rng.random(m), (n,))

    def value(self, x: Array, n: int, *, xp: Any) -> Array:
        r, _, _ = residuals(x, n, xp)
        return r @ r / 2

    def by_hand(self, x: np.ndarray, n: int) -> np.ndarray:
        r, high, low = residuals(x, n, np)
        return ((r * high) @ low.T).ravel()[: len(x)]


def residuals(x: Array, n: int, xp: Any) -> tuple[Array, Array, Array]:
    """Return r (n,), and the tables (tᴮ)ᵃ (A, n) and tᵇ (B, n)."""
    t = xp.arange(1 - n, n, 2, dtype=x.dtype) / (n - 1)  # so that a middle point is exactly 0
    B = 2 ** isqrt(len(x)).bit_length()
    A = ceil(len(x) / B)
    low = powers(t, B, xp)
    high = powers(low[-1] * t, A, xp)
    X = xp.concat([x, xp.zeros(A * B - len(x), dtype=x.dtype)]).reshape(A, B)
    return xp.sum(high * (X @ low), axis=0) - xp.sign(t), high, low


def powers(t: Array, count: int, xp: Any) -> Array:
    """Return the rows t⁰, t¹, …, by doubling: the first k rows times tᵏ are the next k."""
    rows = xp.ones_like(t)[None]
    while len(rows) < count:
        rows, t = xp.concat([rows, rows * t]), t * t
    return rows[:count]
