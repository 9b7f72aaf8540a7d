"""ode: differentiate through the steps of a Runge-Kutta solver."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...backends.adapters import Adapter, adapter_of
from ...core.layout import Array
from .base import Inputs, StandardWorkload, gradient

END = 2.0  # of the time interval
ORDER = 4
BEFORE = (0, 0, 0, 1)  # y₋₄ to y₋₁, which stand before y₀


class RungeKutta(StandardWorkload):
    """Solve yᵢ' = xᵢ yᵢ₋₁ from y(0) = 0, with y₋₁ = 1, in s steps of the classical method. The
    value is y(2), and the derivative is the gradient of its last entry.

    The system is linear, y' = Ay, so a step of length h is y ← Σⱼ (hA)ʲ/j! y for j up to 4.
    A only shifts and scales, so that matrix has five bands:

    yᵢ ← Σⱼ cⱼᵢ yᵢ₋ⱼ, where c₀ᵢ = 1 and cⱼᵢ = h/j · xᵢ · cⱼ₋₁,ᵢ₋₁

    The adjoint λ = ∂f/∂y goes back through the same bands, transposed, and each step adds its
    share of ∂f/∂c. The products that made c are then undone, last first:

    λᵢ ← Σⱼ cⱼ,ᵢ₊ⱼ λᵢ₊ⱼ        ∂f/∂cⱼᵢ = Σ_steps λᵢ yᵢ₋ⱼ
    """

    name, title = "ode", "Runge-Kutta steps"
    sizes = ({"n": 24, "s": 100}, {"n": 10_000, "s": 100}, {"n": 100_000, "s": 10})
    is_sequential = True

    def draw(self, rng: np.random.Generator, n: int, s: int) -> Inputs:
        return Inputs(rng.random(n), (s,))

    def value(self, x: Array, s: int, *, xp: Any) -> Array:
        c, before = bands(x, s, xp), xp.asarray(BEFORE, dtype=x.dtype)

        def step(y: Array) -> Array:
            terms = (c[j] * y[ORDER - j : -j] for j in range(1, ORDER + 1))
            return xp.concat([before, sum(terms, y[ORDER:])])

        y, _ = adapter_of(x).scan(step, xp.concat([before, xp.zeros_like(x)]), s)
        return y[ORDER:]

    def by_autodiff(self, framework: Adapter, x: Array, s: int) -> Array:
        return gradient(framework, lambda x: self.value(x, s, xp=framework.xp)[-1], x)

    def by_hand(self, x: np.ndarray, s: int) -> np.ndarray:
        n, c = len(x), np.array(bands(x, s, np))
        y, adjoint = np.zeros((2, s, n + ORDER), x.dtype)  # before step t, and after it
        behind = sliding_window_view(y, n, axis=1)[:, ::-1]  # [t, j, i] is yᵢ₋ⱼ
        ahead = sliding_window_view(adjoint, n, axis=1)  # [t, j, i] is λᵢ₊ⱼ
        transposed = np.array([np.roll(band, -j) for j, band in enumerate(c)])  # cⱼ,ᵢ₊ⱼ

        y[:, :ORDER] = BEFORE
        for t in range(s - 1):
            np.einsum("ji,ji->i", c, behind[t], out=y[t + 1, ORDER:])
        adjoint[-1, n - 1] = 1
        for t in range(s - 1, 0, -1):
            np.einsum("ji,ji->i", transposed, ahead[t], out=adjoint[t - 1, :n])
        dc = np.einsum("ti,tji->ji", adjoint[:, :n], behind)

        dx = np.zeros_like(x)
        for j in range(ORDER, 0, -1):
            scaled = END / s / j * dc[j]
            dx += scaled * delayed(c[j - 1], np)
            dc[j - 1, :-1] += (scaled * x)[1:]
        return dx


def bands(x: Array, s: int, xp: Any) -> list[Array]:
    c = [xp.ones_like(x)]
    for j in range(1, ORDER + 1):
        c.append(END / s / j * x * delayed(c[-1], xp))
    return c


def delayed(v: Array, xp: Any) -> Array:
    """Return vᵢ₋₁, with v₋₁ = 1."""
    return xp.concat([xp.ones_like(v[:1]), v[:-1]])
