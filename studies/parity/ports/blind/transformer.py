"""A Llama-style decoder ported to Flax NNX, and PyTorch's encoder layer rewritten by hand."""

import math

import jax
import jax.numpy as jnp
import torch
from flax import nnx
from torch import nn
from torch.nn import functional as F

LINEARS = {"q": (16, 16), "k": (16, 8), "v": (16, 8), "o": (16, 16)}
LINEARS |= {"gate": (16, 24), "up": (16, 24), "down": (24, 16)}


def rotate(x):
    rates = 1.0 / 10000 ** (torch.arange(0, 4, 2).float() / 4)  # rope
    angles = torch.outer(torch.arange(x.shape[2]).float(), rates).repeat(1, 2)  # rope
    return x * angles.cos() + torch.cat((-x[..., 2:], x[..., :2]), -1) * angles.sin()  # rope


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 16, padding_idx=0)
        self.norm1, self.norm2 = nn.RMSNorm(16, 1e-6), nn.RMSNorm(16, 1e-6)
        self.w = nn.ModuleDict({k: nn.Linear(*shape, bias=False) for k, shape in LINEARS.items()})

    def forward(self, tokens):
        x = self.embed(tokens)  # embed
        h = self.norm1(x)  # norm1
        q, k, v = (self.w[n](h).unflatten(-1, (-1, 4)).transpose(1, 2) for n in "qkv")  # qkv
        q, k = rotate(q), rotate(k)  # rope
        k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)  # attention
        h = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # attention
        x = x + self.w["o"](h.transpose(1, 2).flatten(2))  # o
        h = self.norm2(x)  # norm2
        h = F.silu(self.w["gate"](h)) * self.w["up"](h)  # swiglu
        x = x + self.w["down"](h)  # down
        return x @ self.embed.weight.T  # logits


class NnxDecoder(nnx.Module):
    def __init__(self, fault, rngs):
        self.fault = fault
        self.embed = nnx.Embed(20, 16, rngs=rngs)
        self.norm1 = nnx.RMSNorm(16, rngs=rngs)
        self.norm2 = nnx.RMSNorm(16, epsilon=1e-5 if fault == "eps 1e-5" else 1e-6, rngs=rngs)
        for name, shape in LINEARS.items():
            setattr(self, name, nnx.Linear(*shape, use_bias=False, rngs=rngs))

    def rotate(self, x):
        base = 500000.0 if self.fault == "rotary base" else 10000.0
        angles = jnp.arange(x.shape[1])[:, None, None] * base ** -(jnp.arange(2) / 2)  # rope
        cos, sin = jnp.cos(angles), jnp.sin(angles)  # rope
        if self.fault == "rotary pairs interleaved":
            a, b = x[..., ::2], x[..., 1::2]  # rope
        else:
            a, b = jnp.split(x, 2, -1)  # rope
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)  # rope

    def __call__(self, tokens):
        fault = self.fault
        x = self.embed(tokens)  # embed
        if fault != "padding row trained":
            x = jnp.where(tokens[..., None] == 0, jax.lax.stop_gradient(x), x)  # embed
        h = self.norm1(x)  # norm1
        q, k, v = (f(h).reshape(*tokens.shape, -1, 4) for f in (self.q, self.k, self.v))  # qkv
        q, k = self.rotate(q), self.rotate(k)  # rope
        if fault == "shared heads tiled":
            k, v = jnp.tile(k, (1, 1, 2, 1)), jnp.tile(v, (1, 1, 2, 1))  # attention
        else:
            k, v = jnp.repeat(k, 2, 2), jnp.repeat(v, 2, 2)  # attention
        mask = jnp.tri(tokens.shape[1], k=int(fault == "mask sees one ahead"), dtype=bool)
        h = nnx.dot_product_attention(q, k, v, mask=mask[None, None])  # attention
        x = x + self.o(h.reshape(x.shape))  # o
        h = self.norm2(x)  # norm2
        gate, up = (self.up, self.gate) if fault == "gate and up swapped" else (self.gate, self.up)
        h = nnx.silu(gate(h)) * up(h)  # swiglu
        x = x + self.down(h)  # down
        if fault == "logits in bfloat16":
            x = x.astype(jnp.bfloat16).astype(jnp.float32)  # logits
        return self.embed.attend(x)  # logits


def to_nnx(fault):
    model, port = Decoder(), NnxDecoder(fault, nnx.Rngs(0))
    if fault != "weights not copied":
        port.embed.embedding[...] = jnp.array(model.embed.weight.detach().numpy())
        for name in LINEARS:
            getattr(port, name).kernel[...] = jnp.array(model.w[name].weight.detach().numpy().T)
    tokens = torch.tensor([[3, 7, 1, 19, 4, 7], [12, 5, 9, 2, 0, 0]])
    return {"a": model, "b": port, "inputs": (tokens,)}


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding)


class Layer(nn.Module):
    def __init__(self, source, fault):
        super().__init__()
        self.fault = fault
        self.q, self.k, self.v, self.out = (nn.Linear(8, 8) for _ in range(4))
        self.ff1, self.ff2 = nn.Linear(8, 16), nn.Linear(16, 8)
        self.ln1, self.ln2 = nn.LayerNorm(8), nn.LayerNorm(8)
        fused = source.self_attn
        parts = zip(fused.in_proj_weight.chunk(3), fused.in_proj_bias.chunk(3), strict=True)
        for linear, (weight, bias) in zip((self.q, self.k, self.v), parts, strict=True):
            linear.load_state_dict({"weight": weight, "bias": bias})
        self.out.load_state_dict(fused.out_proj.state_dict())
        self.ff1.load_state_dict(source.linear1.state_dict())
        self.ff2.load_state_dict(source.linear2.state_dict())
        self.ff1.requires_grad_(fault != "layer left frozen")

    def forward(self, x, padding):
        fault = self.fault
        q, k, v = (f(x).view(2, 5, 2, 4).transpose(1, 2) for f in (self.q, self.k, self.v))
        scores = q @ k.mT / math.sqrt(8 if fault == "scaled by the width" else 4)  # attention
        if fault != "padding ignored":
            scores = scores.masked_fill(padding[:, None, None], -1e9)  # attention
        weights = scores.softmax(-1)  # attention
        if fault == "weights detached":
            weights = weights.detach()  # attention
        h = (weights @ v).transpose(1, 2).reshape(x.shape)  # attention
        x = self.ln1(x + self.out(h))  # ln1
        h = self.ff1(x)  # ff1
        h = h * torch.sigmoid(1.702 * h) if fault == "quick GELU" else F.gelu(h)  # gelu
        x = x + self.ff2(h)  # ff2
        return self.ln1(x) if fault == "first norm used twice" else self.ln2(x)  # ln2


class Rewrite(nn.Module):
    def __init__(self, source, fault):
        super().__init__()
        first, second = source.encoder.layers
        self.blocks = nn.ModuleList([Layer(first, ""), Layer(second, fault)])

    def forward(self, x, padding):
        for block in self.blocks:
            x = block(x, padding)
        return x


def to_torch(fault):
    model = Encoder().eval()
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    return {"a": model, "b": Rewrite(model, fault), "inputs": (torch.randn(2, 5, 8), padding)}


FAULTS = {
    to_nnx: {
        "weights not copied": ("parameters", ""),
        "rotary base": ("value", "rope"),
        "rotary pairs interleaved": ("value", "rope"),
        "shared heads tiled": ("value", "attention"),
        "mask sees one ahead": ("value", "attention"),
        "eps 1e-5": ("value", "norm2"),
        "gate and up swapped": ("value", "swiglu"),
        "logits in bfloat16": ("value", "logits"),
        "padding row trained": ("gradient", "embed"),
    },
    to_torch: {
        "layer left frozen": ("parameters", "linear1"),
        "scaled by the width": ("value", "attention"),
        "padding ignored": ("value", "attention"),
        "quick GELU": ("value", "gelu"),
        "first norm used twice": ("parameters", "ln2"),
        "weights detached": ("gradient", "attention"),
    },
}
