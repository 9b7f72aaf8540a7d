"""A PyTorch CNN with BatchNorm, ported to Flax linen for inference and to JAX for training."""

import flax.linen as linen
import jax
import jax.numpy as jnp
import torch
from torch import nn
from torch.nn import functional as F


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.bn1 = nn.Conv2d(3, 4, 3, 2, 1, bias=False), nn.BatchNorm2d(4)
        self.conv, self.bn2 = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.up, self.head = nn.ConvTranspose2d(4, 2, 2, 2), nn.Linear(32, 3)

    def forward(self, x):
        h = self.stem(x)  # stem
        h = self.bn1(h)  # bn1
        h = F.relu(h, inplace=True)  # relu
        z = self.conv(h)  # conv
        z = self.bn2(z)  # bn2
        z += h  # skip
        h = F.avg_pool2d(z, 3, 2, 1)  # pool
        h = self.up(h)  # up
        return self.head(h.flatten(1))  # head


def trained():
    model = Network()
    sgd = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(3):
        sgd.zero_grad()
        F.cross_entropy(model(torch.randn(6, 3, 8, 8)), torch.arange(6) % 3).backward()
        sgd.step()
    return model, {name: jnp.array(w.numpy()) for name, w in model.state_dict().items()}


class LinenNetwork(linen.Module):
    fault: str

    @linen.compact
    def __call__(self, x):
        fault = self.fault
        x = x.transpose(0, 2, 3, 1)
        if fault == "BGR input":
            x = x[..., ::-1]  # stem
        padding = "SAME" if fault == "SAME at stride 2" else 1
        h = linen.Conv(4, (3, 3), 2, padding, use_bias=False, name="stem")(x)  # stem
        h = linen.BatchNorm(True, name="bn1")(h)  # bn1
        h = linen.relu(h)  # relu
        z = linen.Conv(4, (3, 3), name="conv")(h)  # conv
        eps = 1e-3 if fault == "Keras's eps" else 1e-5
        z = linen.BatchNorm(True, epsilon=eps, name="bn2")(z)  # bn2
        z = z + h  # skip
        counted = fault != "padding not counted"
        h = linen.avg_pool(z, (3, 3), (2, 2), [(1, 1)] * 2, count_include_pad=counted)  # pool
        h = linen.ConvTranspose(2, (2, 2), (2, 2), "VALID", name="up")(h)  # up
        if fault != "flattened channels last":
            h = h.transpose(0, 3, 1, 2)
        return linen.Dense(3, name="head")(h.reshape(len(h), -1))  # head


def to_linen(fault):
    model, w = trained()
    up = w["up.weight"].transpose(2, 3, 0, 1)
    params = {
        "stem": {"kernel": w["stem.weight"].transpose(2, 3, 1, 0)},
        "conv": {"kernel": w["conv.weight"].transpose(2, 3, 1, 0), "bias": w["conv.bias"]},
        "up": {"kernel": up if fault == "unflipped" else up[::-1, ::-1], "bias": w["up.bias"]},
        "head": {"kernel": w["head.weight"].T, "bias": w["head.bias"]},
    }
    stats = {}
    for bn in ("bn1", "bn2"):
        params[bn] = {"scale": w[f"{bn}.weight"], "bias": w[f"{bn}.bias"]}
        stats[bn] = {"mean": w[f"{bn}.running_mean"], "var": w[f"{bn}.running_var"]}
    if fault == "statistics not copied":
        stats["bn2"] = {"mean": jnp.zeros(4), "var": jnp.ones(4)}
    if fault == "height and width swapped":
        params["conv"]["kernel"] = w["conv.weight"].T
    if fault == "saved in half precision":
        params["head"]["kernel"] = w["head.weight"].T.astype("float16").astype("float32")
    port = (LinenNetwork(fault).apply, {"params": params, "batch_stats": stats})
    return {"a": model.eval(), "b": port, "inputs": (torch.randn(2, 3, 8, 8),)}


def to_jax(fault):
    model, w = trained()
    params = {name: w[name] for name, _ in model.named_parameters()}
    state = {name: value for name, value in w.items() if "running" in name}

    def batch_norm(p, state, name, x, fault):
        mean, var = x.mean((0, 2, 3)), x.var((0, 2, 3))  # bn2
        n = x.size // len(mean)
        unbiased = var if fault == "biased running variance" else var * n / (n - 1)
        keep = 0.1 if fault == "momentum read backwards" else 0.9
        for key, new in ((f"{name}.running_mean", mean), (f"{name}.running_var", unbiased)):
            if fault != "statistics never updated":
                state[key] = keep * state[key] + (1 - keep) * new
        if fault == "batch statistics detached":
            mean, var = jax.lax.stop_gradient((mean, var))  # bn2
        x = (x - mean[:, None, None]) * jax.lax.rsqrt(var + 1e-5)[:, None, None]  # bn2
        return x * p[f"{name}.weight"][:, None, None] + p[f"{name}.bias"][:, None, None]  # bn2

    @jax.jit
    def port(p, state, x):
        state = dict(state)
        h = jax.lax.conv_with_general_padding(x, p["stem.weight"], (2, 2), [(1, 1)] * 2, None, None)
        h = jnp.maximum(batch_norm(p, state, "bn1", h, ""), 0)  # relu
        z = jax.lax.conv(h, p["conv.weight"], (1, 1), "SAME") + p["conv.bias"][:, None, None]
        z = batch_norm(p, state, "bn2", z, fault) + h  # skip
        padding = [(0, 0), (0, 0), (1, 1), (1, 1)]
        h = jax.lax.reduce_window(z, 0.0, jax.lax.add, (1, 1, 3, 3), (1, 1, 2, 2), padding) / 9
        h = jnp.einsum("nchw,coij->nohiwj", h, p["up.weight"]).reshape(-1, 2, 16)  # up
        h = (h + p["up.bias"][:, None]).reshape(-1, 32)  # up
        return h @ p["head.weight"].T + p["head.bias"], state  # head

    return {"a": model, "b": (port, params, state), "inputs": (torch.randn(4, 3, 8, 8),)}


FAULTS = {
    to_linen: {
        "BGR input": ("value", "stem"),
        "SAME at stride 2": ("value", "stem"),
        "height and width swapped": ("value", "conv"),
        "Keras's eps": ("value", "bn2"),
        "statistics not copied": ("value", "bn2"),
        "padding not counted": ("value", "pool"),
        "unflipped": ("value", "up"),
        "flattened channels last": ("value", "head"),
        "saved in half precision": ("parameters", "head.weight"),
    },
    to_jax: {
        "batch statistics detached": ("gradient", "bn2"),
        "biased running variance": ("state", "bn2.running_var"),
        "momentum read backwards": ("state", "bn2"),
        "statistics never updated": ("state", "bn2"),
    },
}
