"""An encoder of PyTorch's own fused layers, ported with separate Q, K and V under `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import nn

from .common import copied, dense, dense_of, layer_norm, norm_of, seeded

HEADS = 4
# All but the first three are in the last layer.
FAULTS = {
    "embedding scale": ("value", ""),
    "positions": ("value", ""),
    "untied": ("gradient", "embed"),
    "no attention scale": ("value", "layers.1.self_attn"),
    "scale by width": ("value", "layers.1.self_attn"),
    "head split": ("value", "layers.1.self_attn"),
    "swapped k and v": ("value", "layers.1.self_attn"),
    "no mask": ("value", "layers.1.self_attn"),
    "mask off by one": ("value", "layers.1.self_attn"),
    "untransposed": ("value", "layers.1.self_attn"),
    "norm eps": ("value", "layers.1.norm2"),
    "tanh gelu": ("value", "layers.1"),
    "residual from the norm": ("value", "layers.1"),
    "detached keys": ("gradient", "layers.1.self_attn"),
}
TWINS = {"24 layers": (None, 24)}


class Net(nn.Module):
    def __init__(self, depth, width, length, words):
        super().__init__()
        self.embed = nn.Embedding(words, width)
        nn.init.normal_(self.embed.weight, std=width**-0.5)
        options = {"activation": "gelu", "batch_first": True, "norm_first": True}
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, HEADS, 4 * width, **options) for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)
        rates = torch.exp(torch.arange(0, width, 2) * -np.log(1e4) / width)
        angles = torch.arange(length)[:, None] * rates
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))

    def forward(self, tokens):
        x = self.embed(tokens) * self.embed.embedding_dim**0.5 + self.positions
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
        for layer in self.layers:
            x = layer(x, mask)
        return self.norm(x) @ self.embed.weight.T


def weights_of(layer):
    attention = layer.self_attn
    fused = zip(
        "qkv", attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True
    )
    return {name: {"w": copied(w.T), "b": copied(b)} for name, w, b in fused} | {
        "out": dense_of(attention.out_proj),
        "up": dense_of(layer.linear1),
        "down": dense_of(layer.linear2),
        "norm1": norm_of(layer.norm1),
        "norm2": norm_of(layer.norm2),
    }


def attend(p, x, fault):
    batch, length, width = x.shape
    q, k, v = (dense(p[name], x) for name in ("qvk" if fault == "swapped k and v" else "qkv"))
    k = jax.lax.stop_gradient(k) if fault == "detached keys" else k
    if fault == "head split":
        q, k, v = (y.reshape(batch, HEADS, length, -1) for y in (q, k, v))
    else:
        q, k, v = (y.reshape(batch, length, HEADS, -1).swapaxes(1, 2) for y in (q, k, v))
    size = {"no attention scale": 1, "scale by width": width}.get(fault, width // HEADS)
    scores = jnp.einsum("bhqd,bhkd->bhqk", q, k) / np.sqrt(size)
    seen = jnp.tri(length, k={"no mask": length, "mask off by one": 1}.get(fault, 0), dtype=bool)
    mixed = jax.nn.softmax(jnp.where(seen, scores, -1e9)) @ v
    out = p["out"] | {"w": p["out"]["w"].T} if fault == "untransposed" else p["out"]
    return dense(out, mixed.swapaxes(1, 2).reshape(x.shape))


def block(p, x, fault):
    x = x + attend(p, layer_norm(p["norm1"], x), fault)
    normed = layer_norm(p["norm2"], x, 1e-6 if fault == "norm eps" else 1e-5)
    h = jax.nn.gelu(dense(p["up"], normed), approximate=fault == "tanh gelu")
    return (normed if fault == "residual from the norm" else x) + dense(p["down"], h)


def build(fault, depth=2, width=32, batch=2, length=10, words=50):
    model = seeded(Net, depth, width, length, words).eval()
    p = {"embed": copied(model.embed.weight), "norm": norm_of(model.norm)}
    p["layers"] = [*map(weights_of, model.layers)]
    if fault == "untied":
        p["head"] = copied(model.embed.weight)
    angles = np.arange(length)[:, None] / 1e4 ** (np.arange(0, width, 2) / width)
    waves = np.stack([np.sin(angles), np.cos(angles)], 1 if fault == "positions" else 2)

    @jax.jit
    def port(p, tokens):
        x = p["embed"][tokens] * (1 if fault == "embedding scale" else width**0.5)
        x = x + waves.reshape(length, width)  # wrong if fault == "positions" or "embedding scale"
        for layer in p["layers"]:
            x = block(layer, x, fault if layer is p["layers"][-1] else None)
        return layer_norm(p["norm"], x) @ p.get("head", p["embed"]).T  # wrong if "untied"

    tokens = np.random.default_rng(0).integers(words, size=(batch, length))
    return {"a": model, "b": (port, p), "inputs": (tokens,)}
