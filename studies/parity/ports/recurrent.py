"""A fused LSTM under a fused GRU, ported with `scan` and `vmap`, and the LSTM's biases added up."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid
from torch import nn

from .common import copied, dense, dense_of, seeded

FAULTS = {
    "one bias": ("parameters", "lstm"),
    "gate order": ("value", "lstm"),
    "forget bias": ("value", "lstm"),
    "hard sigmoid": ("value", "lstm"),
    "swapped carry": ("value", "lstm"),
    "reset before": ("value", "gru"),
    "update gate": ("value", "gru"),
    "reversed": ("value", "gru"),
    "first step": ("value", "head"),
    "truncated": ("gradient", "gru"),
}
TWINS = {"100 steps": (None, 100)}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(5, 12, batch_first=True), nn.GRU(12, 9, batch_first=True)
        self.head = nn.Linear(9, 3)

    def forward(self, x):
        states, _ = self.gru(self.lstm(x)[0])
        return self.head(states[:, -1]), states


def build(fault, length=6):
    model = seeded(Net)
    (wi, wh, bi, bh), gru = (map(copied, layer.parameters()) for layer in (model.lstm, model.gru))
    p = {"lstm": {"w": jnp.hstack([wi, wh]).T, "b": bi if fault == "one bias" else bi + bh}}
    p |= {"gru": [*gru], "head": dense_of(model.head)}

    def port(p, xs):
        def lstm(carry, x):
            h, c = carry[::-1] if fault == "swapped carry" else carry
            i, f, g, o = jnp.split(dense(p["lstm"], jnp.concatenate([x, h])), 4)
            f, g = (g, f) if fault == "gate order" else (f, g)
            c = sigmoid(f + (fault == "forget bias")) * c + sigmoid(i) * jnp.tanh(g)
            h = (jax.nn.hard_sigmoid if fault == "hard sigmoid" else sigmoid)(o) * jnp.tanh(c)
            return (h, c), h

        def gru(h, x):
            h = jax.lax.stop_gradient(h) if fault == "truncated" else h
            wi, wh, bi, bh = p["gru"]
            (ir, iz, in_), (hr, hz, hn) = jnp.split(wi @ x + bi, 3), jnp.split(wh @ h + bh, 3)
            r, z = sigmoid(ir + hr), sigmoid(iz + hz)
            n = jnp.tanh(in_ + (wh[18:] @ (r * h) + bh[18:] if fault == "reset before" else r * hn))
            h = z * n + (1 - z) * h if fault == "update gate" else (1 - z) * n + z * h
            return h, h

        _, hs = jax.lax.scan(lstm, (jnp.zeros(12, jnp.float32),) * 2, xs)
        _, states = jax.lax.scan(gru, jnp.zeros(9), hs, reverse=fault == "reversed")
        return dense(p["head"], states[0 if fault == "first step" else -1]), states

    x = np.random.default_rng(0).normal(size=(3, length, 5)).astype(np.float32)
    return {"a": model, "b": (jax.vmap(port, (None, 0)), p), "inputs": (x,)}
