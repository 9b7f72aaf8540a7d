"""PyTorch's bidirectional GRU ported to `scan`, and its LSTM ported to Flax linen's."""

import flax.linen as linen
import jax
import jax.numpy as jnp
import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self, rnn, width):
        super().__init__()
        self.rnn, self.head = rnn, nn.Linear(width, 3)

    def forward(self, x):
        h, _ = self.rnn(x)  # cell
        return self.head(h)  # head


def to_scan(fault):
    model = Tagger(nn.GRU(4, 5, batch_first=True, bidirectional=True), 10)
    params = {name: jnp.array(w.numpy()) for name, w in model.state_dict().items()}

    def run(p, x, suffix, reverse):
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        wi, wh, bi, bh = (p[f"rnn.{name}_l0{suffix}"] for name in names)

        def step(h, projected):
            if fault == "carry detached":
                h = jax.lax.stop_gradient(h)  # cell
            xr, xz, xn = jnp.split(projected, 3, -1)  # cell
            hr, hz, hn = jnp.split(h @ wh.T + bh, 3, -1)  # cell
            r, z = jax.nn.sigmoid(xr + hr), jax.nn.sigmoid(xz + hz)  # cell
            if fault == "reset before the product":
                n = jnp.tanh(xn + (r * h) @ wh[10:].T + bh[10:])  # cell
            else:
                n = jnp.tanh(xn + r * hn)  # cell
            z = 1 - z if fault == "update gate inverted" else z  # cell
            h = (1 - z) * n + z * h  # cell
            return h, h

        projected = x.swapaxes(0, 1) @ wi.T + bi  # cell
        return jax.lax.scan(step, jnp.zeros((len(x), 5)), projected, reverse=reverse)[1]  # cell

    def port(p, x):
        both = [run(p, x, "", False), run(p, x, "_reverse", fault != "second pass runs forwards")]
        h = jnp.concatenate(both[::-1] if fault == "directions swapped" else both, -1)  # head
        return h.swapaxes(0, 1) @ p["head.weight"].T + p["head.bias"]  # head

    return {"a": model, "b": (port, params), "inputs": (torch.randn(2, 4, 4),)}


class LinenTagger(linen.Module):
    fault: str

    @linen.compact
    def __call__(self, x):
        gate = linen.hard_sigmoid if self.fault == "hard sigmoid" else linen.sigmoid
        h = linen.RNN(linen.OptimizedLSTMCell(5, gate_fn=gate, name="lstm"))(x)  # cell
        return linen.Dense(3, name="head")(h)  # head


def to_linen(fault):
    model = Tagger(nn.LSTM(4, 5, batch_first=True), 5)
    w = {name: jnp.array(w.numpy()) for name, w in model.state_dict().items()}
    bias = w["rnn.bias_hh_l0"] + (0 if fault == "one of two biases" else w["rnn.bias_ih_l0"])
    cell = {}
    for k, gate in enumerate("igfo" if fault == "gate order" else "ifgo"):
        rows = slice(5 * k, 5 * k + 5)
        cell[f"i{gate}"] = {"kernel": w["rnn.weight_ih_l0"][rows].T}
        cell[f"h{gate}"] = {"kernel": w["rnn.weight_hh_l0"][rows].T, "bias": bias[rows]}
    params = {"lstm": cell, "head": {"kernel": w["head.weight"].T, "bias": w["head.bias"]}}
    port = (LinenTagger(fault).apply, {"params": params})
    return {"a": model, "b": port, "inputs": (torch.randn(2, 4, 4),)}


FAULTS = {
    to_scan: {
        "reset before the product": ("value", "cell"),
        "update gate inverted": ("value", "cell"),
        "second pass runs forwards": ("value", "cell"),
        "directions swapped": ("value", "head"),
        "carry detached": ("gradient", "cell"),
    },
    to_linen: {
        "one of two biases": ("parameters", "bias_ih"),
        "gate order": ("value", "cell"),
        "hard sigmoid": ("value", "cell"),
    },
}
