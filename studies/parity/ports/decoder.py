"""A decoder with RMSNorm, rotary positions and shared key heads, ported with `scan` over layers."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .common import copied, seeded

FAULTS = {
    "interleaved rotation": ("value", "blocks.0.attention"),
    "rotation base": ("value", "blocks.0.attention"),
    "tiled key heads": ("value", "blocks.0.attention"),
    "swapped gate": ("value", "blocks.0.mlp"),
    "norm eps": ("value", "blocks.0.norm1"),
    "reversed layers": ("value", "blocks.0"),
}
TWINS = {}


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(32, 64, bias=False), nn.Linear(32, 32, bias=False)
        self.register_buffer("rates", 1 / 1e4 ** (torch.arange(0, 8, 2).float() / 8))

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        angles = torch.outer(torch.arange(x.shape[1]), self.rates).repeat(1, 2)
        q, k = (
            y * angles.cos() + torch.cat([-y[..., 4:], y[..., :4]], -1) * angles.sin()
            for y in (q, k)
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(32, 96, bias=False), nn.Linear(48, 32, bias=False)

    def forward(self, x):
        gate, value = self.up(x).chunk(2, -1)
        return self.down(functional.silu(gate) * value)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.attention = nn.RMSNorm(32), Attention()
        self.norm2, self.mlp = nn.RMSNorm(32), Gated()

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block(), Block())

    def forward(self, x):
        hidden = self.blocks(x)
        return {"last": hidden[:, -1], "hidden": hidden}


def build(fault):
    model = seeded(Net)
    names = dict(model.blocks[0].named_parameters())
    p = {n: jnp.stack([copied(b.get_parameter(n)).T for b in model.blocks]) for n in names}

    def norm(gain, x):
        eps = 1e-5 if fault == "norm eps" else jnp.finfo(x.dtype).eps
        return (
            x * jax.lax.rsqrt(jnp.mean(x.astype(jnp.float32) ** 2, -1, keepdims=True) + eps) * gain
        )

    def rotate(y):
        base = 5e5 if fault == "rotation base" else 1e4
        angles = jnp.arange(y.shape[1])[:, None, None] * base ** (-jnp.arange(0, 8, 2) / 8)
        re, im = (
            (y[..., ::2], y[..., 1::2]) if fault == "interleaved rotation" else jnp.split(y, 2, -1)
        )
        turned = (re + 1j * im) * jnp.exp(1j * angles)
        return jnp.concatenate([turned.real, turned.imag], -1)

    @jax.checkpoint
    def block(x, p):
        heads = (norm(p["norm1.weight"], x) @ p["attention.qkv.weight"]).reshape(2, -1, 8, 8)
        q, k, v = jnp.split(heads, [4, 6], 2)
        k, v = (jnp.tile(y, (2, 1)) if fault == "tiled key heads" else y for y in (k, v))
        mixed = jax.nn.dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        x = x + mixed.reshape(x.shape) @ p["attention.out.weight"]
        halves = jnp.split(norm(p["norm2.weight"], x) @ p["mlp.up.weight"], 2, -1)
        gate, value = halves[:: -1 if fault == "swapped gate" else 1]
        return x + (jax.nn.silu(gate) * value) @ p["mlp.down.weight"], None

    def port(p, x):
        hidden, _ = jax.lax.scan(block, x, p, reverse=fault == "reversed layers")
        return {"hidden": hidden, "last": hidden[:, -1]}

    x = np.random.default_rng(0).normal(size=(2, 12, 32)).astype(np.float32)
    return {"a": model, "b": (port, p), "inputs": (x,)}
