"""An MLP, ported as a plain function. The optimisers' faults are here too."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from torch import nn, optim

from .common import copied, dense, dense_of, layer_norm, norm_of, seeded

# The PyTorch optimiser, its right twin, and a faulty one.
OPTIMIZERS = {
    "adamw decay": (optim.AdamW, optax.adamw(1e-3, weight_decay=1e-2), optax.adamw(1e-3)),
    "adam eps": (optim.Adam, optax.adam(1e-3), optax.adam(1e-3, eps=1e-7)),
    "adam l2": (
        lambda p: optim.Adam(p, weight_decay=0.1),
        optax.chain(optax.add_decayed_weights(0.1), optax.adam(1e-3)),
        optax.adamw(1e-3, weight_decay=0.1),
    ),
    "rmsprop root": (
        optim.RMSprop,
        optax.rmsprop(1e-2, 0.99, eps_in_sqrt=False),
        optax.rmsprop(1e-2, 0.99),
    ),
    "nesterov": (
        lambda p: optim.SGD(p, 0.1, 0.9, nesterov=True),
        optax.sgd(0.1, 0.9, nesterov=True),
        optax.sgd(0.1, 0.9),
    ),
    "decayed biases": (
        lambda p: optim.AdamW(
            [
                {"params": [x for x in p if x.ndim > 1]},
                {"params": [x for x in p if x.ndim == 1], "weight_decay": 0},
            ]
        ),
        optax.adamw(1e-3, weight_decay=1e-2, mask=lambda p: jax.tree.map(lambda x: x.ndim > 1, p)),
        optax.adamw(1e-3, weight_decay=1e-2),
    ),
    "late schedule": (
        lambda p: optim.lr_scheduler.StepLR(optim.SGD(p, 0.1), 3, 0.5),
        optax.sgd(optax.exponential_decay(0.1, 3, 0.5, staircase=True)),
        optax.sgd(optax.exponential_decay(0.1, 4, 0.5, staircase=True)),
    ),
}
FAULTS = {
    "not copied": ("parameters", "fc1"),
    "one not copied": ("parameters", "fc2"),
    "no bias": ("parameters", "fc1"),
    "no gain": ("parameters", "norm"),
    "untransposed": ("value", "fc2"),
    "tanh gelu": ("value", "act1"),
    "leak": ("value", "act2"),
    "norm eps": ("value", "norm"),
    "n - 1": ("value", "norm"),
    "shift before gain": ("value", "norm"),
    "softmax axis": ("value", "softmax"),
    "bfloat16": ("value", "head"),
    "stop gradient": ("gradient", "fc2"),
    "custom backward": ("gradient", "act2"),
    "nan in where": ("gradient", "act2"),
} | dict.fromkeys(OPTIMIZERS, ("update", "torch.optim"))


class Net(nn.Sequential):
    def __init__(self):
        super().__init__()
        self.fc1, self.act1, self.norm = nn.Linear(12, 32), nn.GELU(), nn.LayerNorm(32)
        self.fc2, self.act2 = nn.Linear(32, 32), nn.LeakyReLU(0.2, inplace=True)
        self.head, self.softmax = nn.Linear(32, 6), nn.LogSoftmax(-1)


@jax.custom_vjp
def leaky(x, backward_slope):
    return jnp.where(x > 0, x, 0.2 * x)


leaky.defvjp(
    lambda x, slope: (leaky(x, slope), (x, slope)),
    lambda saved, g: (jnp.where(saved[0] > 0, g, saved[1] * g), None),
)


def build(fault, optimizers=None):
    model = seeded(Net)
    p = {name: dense_of(getattr(model, name)) for name in ("fc1", "fc2", "head")}
    p["norm"] = norm_of(model.norm)
    if fault == "not copied":
        p = jax.tree.map(lambda x: x * 0.9, p)
    if fault == "one not copied":
        p["fc2"]["w"] *= 0.9
    if fault == "no bias":
        del p["fc1"]["b"]
    if fault == "no gain":
        del p["norm"]["gain"]
    if fault == "untransposed":
        p["fc2"]["w"] = copied(model.fc2.weight)

    def port(p, x):
        h = dense({"b": 0} | p["fc1"], x)
        h = jax.nn.gelu(h, approximate=fault == "tanh gelu")
        if fault == "shift before gain":
            h = (jax.nn.standardize(h, epsilon=1e-5) + p["norm"]["shift"]) * p["norm"]["gain"]
        else:
            eps = 1e-6 if fault == "norm eps" else 1e-5
            h = layer_norm({"gain": 1} | p["norm"], h, eps, fault == "n - 1")
        h = dense(p["fc2"], jax.lax.stop_gradient(h) if fault == "stop gradient" else h)
        if fault == "nan in where":
            h = jnp.where(h > 0, jnp.sqrt(h) ** 2, 0.2 * h)
        elif fault == "leak":
            h = jax.nn.leaky_relu(h)
        else:
            h = leaky(h, 0.0 if fault == "custom backward" else 0.2)
        h = dense(p["head"], h.astype(jnp.bfloat16) if fault == "bfloat16" else h)
        return jax.nn.log_softmax(h, 0 if fault == "softmax axis" else -1)

    if fault in OPTIMIZERS:
        optimizers = OPTIMIZERS[fault][::2]
    x = torch.tensor(np.random.default_rng(0).normal(size=(10, 12)), dtype=torch.float32)
    return {"a": model, "b": (port, p), "inputs": (x,), "optimizers": optimizers}


TWINS = {name: (None, pair[:2]) for name, pair in OPTIMIZERS.items()}
