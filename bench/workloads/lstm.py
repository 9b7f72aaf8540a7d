"""lstm: predict the next character's bits, with an LSTM whose weight matrices are diagonal."""

from math import log
from typing import Any

import numpy as np

from ...backends.adapters import adapter_of
from ...core.layout import Array, Nest
from .base import Inputs, StandardWorkload
from .lse import logsumexp


class DiagonalLSTM(StandardWorkload):
    """Every product is entry by entry. A layer turns inputs uₜ into outputs hₜ:

    fₜ = σ(w₀ uₜ + b₀)    iₜ = σ(w₁ hₜ₋₁ + b₁)    oₜ = σ(w₂ uₜ + b₂)    gₜ = tanh(w₃ hₜ₋₁ + b₃)
    cₜ = fₜ cₜ₋₁ + iₜ gₜ        hₜ = oₜ tanh(cₜ)

    The first layer reads e₀ xₜ, the last gives the scores yₜ = e₁ hₜ + e₂, and
    J = −mean(xₜ₊₁ · (yₜ − Lₜ)), with Lₜ = log(2 + Σ exp(yₜ)).

    ∂J/∂yₜ = (exp(yₜ − Lₜ) Σ xₜ₊₁ − xₜ₊₁) / count

    Back through time, with d for ∂J/∂ and F, I, O, G for what goes into each gate:

    dhₜ = (from the layer above) + w₁ dIₜ₊₁ + w₃ dGₜ₊₁
    dcₜ = dhₜ oₜ (1 − tanh²cₜ) + fₜ₊₁ dcₜ₊₁
    dFₜ = dcₜ cₜ₋₁ fₜ(1 − fₜ)      dIₜ = dcₜ gₜ iₜ(1 − iₜ)
    dOₜ = dhₜ tanh(cₜ) oₜ(1 − oₜ)    dGₜ = dcₜ iₜ (1 − gₜ²)
    duₜ = w₀ dFₜ + w₂ dOₜ

    Only dh and dc depend on later times. All the rest is done for every t at once.
    """

    name, title = "lstm", "Diagonal LSTM"
    sizes = ({"l": 2, "c": 1024}, {"l": 4, "c": 4096})
    is_sequential = True

    def draw(self, rng: np.random.Generator, l: int, c: int, bits: int = 7) -> Inputs:  # noqa: E741
        params = {"main": rng.random((l, 2, 4, bits)), "extra": rng.random((3, bits))}
        return Inputs(params, (rng.random((l, 2, bits)), rng.integers(2, size=(c, bits)) * 1.0))

    def value(self, params: Nest, starts: Array, x: Array, *, xp: Any) -> Array:
        e = params["extra"]
        u = e[0] * x[:-1]
        for (w, b), start in zip(params["main"], starts, strict=True):
            u = layer(w, b, start, u, xp)[:, 0]
        return -xp.mean(x[1:] * log_probabilities(e[1] * u + e[2], xp))

    def by_hand(self, params: Nest, starts: np.ndarray, x: np.ndarray) -> Nest:
        e, tape = params["extra"], []
        u = e[0] * x[:-1]
        for (w, b), start in zip(params["main"], starts, strict=True):
            states = np.concat([start[None], layer(w, b, start, u, np)])
            tape.append((w, b, u, states))
            u = states[1:, 0]

        probabilities = np.exp(log_probabilities(e[1] * u + e[2], np))
        dy = (probabilities * x[1:].sum(axis=1, keepdims=True) - x[1:]) / x[1:].size
        du, dmain = e[1] * dy, []
        for w, b, inputs, states in reversed(tape):
            du, dw, db = layer_backward(w, b, inputs, states, du)
            dmain.insert(0, (dw, db))
        return {"main": np.array(dmain), "extra": np.sum([du * x[:-1], dy * u, dy], axis=1)}


def layer(w: Array, b: Array, start: Array, u: Array, xp: Any) -> Array:
    """Return (hₜ, cₜ) for each t. The gates f and o need no earlier state."""
    w1, b1, w3, b3 = w[1], b[1], w[3], b[3]

    def step(state: Array, f: Array, o: Array) -> Array:
        h, c = state
        c = f * c + sigmoid(w1 * h + b1, xp) * xp.tanh(w3 * h + b3)
        return xp.stack([o * xp.tanh(c), c])

    f, o = sigmoid(w[0] * u + b[0], xp), sigmoid(w[2] * u + b[2], xp)
    return adapter_of(f).scan(step, start, (f, o))[1]


def layer_backward(
    w: np.ndarray, b: np.ndarray, u: np.ndarray, states: np.ndarray, from_above: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return du, dw and db. `states` begins with the start."""
    h_before, c_before, tanh_c = states[:-1, 0], states[:-1, 1], np.tanh(states[1:, 1])
    gate_inputs = np.array([u, h_before, u, h_before])
    F, I, O, G = w[:, None] * gate_inputs + b[:, None]  # noqa: E741
    f, i, o, g = sigmoid(F, np), sigmoid(I, np), sigmoid(O, np), np.tanh(G)

    c_by_I, c_by_G = g * i * (1 - i), i * (1 - g**2)
    c_by_h_before, h_by_c = w[1] * c_by_I + w[3] * c_by_G, o * (1 - tanh_c**2)
    dh, dc = from_above.copy(), np.zeros_like(from_above)
    for t in reversed(range(len(u))):
        dc[t] += dh[t] * h_by_c[t]
        if t:
            dh[t - 1] += dc[t] * c_by_h_before[t]
            dc[t - 1] = dc[t] * f[t]

    dF, dO = dc * c_before * f * (1 - f), dh * tanh_c * o * (1 - o)
    dgates = np.array([dF, dc * c_by_I, dO, dc * c_by_G])
    return w[0] * dF + w[2] * dO, (dgates * gate_inputs).sum(axis=1), dgates.sum(axis=1)


def log_probabilities(y: Array, xp: Any) -> Array:
    """Return yₜ − Lₜ. The 2 in Lₜ is one more score, of log 2."""
    return y - logsumexp(xp.concat([y, xp.full_like(y[:, :1], log(2))], axis=1).T, xp)[:, None]


def sigmoid(z: Array, xp: Any) -> Array:
    return (1 + xp.tanh(z / 2)) / 2  # cannot overflow
