"""A residual CNN with BatchNorm in training mode, ported to Flax linen, with channels last."""

import flax.linen as fl
import jax.numpy as jnp
import numpy as np
import torch
from torch import nn

from .common import copied, seeded

FAULTS = {
    "same padding": ("value", "stem"),
    "flipped kernel": ("value", "conv"),
    "swapped height and width": ("value", "conv"),
    "swapped channels": ("value", "conv"),
    "bgr": ("value", "stem"),
    "norm eps": ("value", "bn1"),
    "running average": ("value", "bn2"),
    "pool padding": ("value", "pool"),
    "average pool": ("value", "pool"),
    "flatten order": ("value", "head"),
    "no dilation": ("value", "conv"),
    "momentum": ("state", "bn1"),
    "biased variance": ("state", "bn1"),
}
TWINS = {"eval mode": (None, False)}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.bn1 = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8)
        self.conv, self.bn2 = nn.Conv2d(8, 8, 3, 1, 2, 2, bias=False), nn.BatchNorm2d(8)
        self.pool, self.head = nn.MaxPool2d(3, 2, 1), nn.Linear(8 * 4 * 4, 5)

    def forward(self, x):
        x = torch.relu_(self.bn1(self.stem(x)))
        y = self.bn2(self.conv(x))
        y += x
        return self.head(self.pool(y).flatten(1))


class Port(fl.Module):
    fault: str | None
    train: bool

    @fl.compact
    def __call__(self, x):
        fault, is_fixed = self.fault, not self.train
        x = x.transpose(0, 2, 3, 1)[..., :: -1 if fault == "bgr" else 1]
        x = fl.Conv(8, (3, 3), 2, "SAME" if fault == "same padding" else 1, name="stem")(x)
        momentum, eps = 0.99 if fault == "momentum" else 0.9, 1e-3 if fault == "norm eps" else 1e-5
        x = fl.relu(fl.BatchNorm(is_fixed, -1, momentum, eps, name="bn1")(x))
        dilation = 1 if fault == "no dilation" else 2
        y = fl.Conv(8, (3, 3), kernel_dilation=dilation, use_bias=False, name="conv")(x)
        y = fl.BatchNorm(is_fixed or fault == "running average", -1, 0.9, name="bn2")(y) + x
        pool = fl.avg_pool if fault == "average pool" else fl.max_pool
        y = pool(y, (3, 3), (2, 2), "SAME" if fault == "pool padding" else ((1, 1), (1, 1)))
        y = y if fault == "flatten order" else y.transpose(0, 3, 1, 2)
        return fl.Dense(5, name="head")(y.reshape(len(y), -1))


def build(fault, train=True):
    model = seeded(Net).train(train)
    orders = {"swapped height and width": (3, 2, 1, 0), "swapped channels": (2, 3, 0, 1)}
    kernel = copied(model.conv.weight).transpose(orders.get(fault, (2, 3, 1, 0)))
    params = {
        "stem": {
            "kernel": copied(model.stem.weight.permute(2, 3, 1, 0)),
            "bias": copied(model.stem.bias),
        },
        "conv": {"kernel": kernel[::-1, ::-1] if fault == "flipped kernel" else kernel},
        "head": {"kernel": copied(model.head.weight.T), "bias": copied(model.head.bias)},
    }
    params |= {name: {"scale": jnp.ones(8), "bias": jnp.zeros(8)} for name in ("bn1", "bn2")}
    stats = {name: {"mean": jnp.zeros(8), "var": jnp.ones(8)} for name in ("bn1", "bn2")}

    def port(params, stats, x):
        variables = {"params": params, "batch_stats": stats}
        y, changed = Port(fault, train).apply(variables, x, mutable="batch_stats")
        new, n = changed["batch_stats"], len(x) * 8 * 8
        for name in new if train and fault not in ("biased variance", "momentum") else ():
            new[name]["var"] += (new[name]["var"] - 0.9 * stats[name]["var"]) / (n - 1)
        return y, new

    x = np.random.default_rng(0).normal(size=(4, 3, 16, 16)).astype(np.float32)
    return {"a": model, "b": (port, params, stats), "inputs": (x,)}
