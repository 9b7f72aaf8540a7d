"""A PyTorch MLP, ported to NumPy and to Equinox."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from torch import nn
from torch.nn import functional as F


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.norm = nn.Linear(6, 12), nn.LayerNorm(12)
        self.fc2, self.head = nn.Linear(12, 12), nn.Linear(12, 4)

    def forward(self, x):
        h = self.fc1(x)  # fc1
        h = self.norm(h)  # norm
        h = F.leaky_relu(h)  # leaky
        skip = h
        h = self.fc2(h)  # fc2
        h = F.silu(h)  # silu
        h = h + skip  # skip
        h = self.head(h)  # head
        return F.log_softmax(h, dim=-1)  # softmax


def to_numpy(fault):
    model = Classifier()
    weights = {name: w.numpy().copy() for name, w in model.state_dict().items()}

    def port(w, x):
        h = x @ w["fc1.weight"].T + w["fc1.bias"]  # fc1
        centred = h - h.mean(-1, keepdims=True)  # norm
        if fault == "eps outside the root":
            h = centred / (h.std(-1, keepdims=True) + 1e-5)  # norm
        else:
            h = centred / np.sqrt(h.var(-1, keepdims=True) + 1e-5)  # norm
        if fault != "gain never applied":
            h = h * w["norm.weight"]  # norm
        h = h + w["norm.bias"]  # norm
        h = np.where(h > 0, h, (0.2 if fault == "leaky slope 0.2" else 0.01) * h)  # leaky
        kernel = w["fc2.weight"] if fault == "square weight untransposed" else w["fc2.weight"].T
        z = np.dot(h, kernel) + w["fc2.bias"]  # fc2
        z = z / (1 + np.exp(-z))  # silu
        h = h + z  # skip
        z = h @ w["head.weight"].T + w["head.bias"]  # head
        axis = 0 if fault == "softmax over the batch" else -1
        z = z - z.max(axis, keepdims=True)  # softmax
        return z - np.log(np.exp(z).sum(axis, keepdims=True))  # softmax

    return {"a": model, "b": (port, weights), "inputs": (torch.randn(5, 6),)}


@jax.custom_vjp
def silu_with_half_a_derivative(x):
    return x * jax.nn.sigmoid(x)  # silu


silu_with_half_a_derivative.defvjp(
    lambda x: (x * jax.nn.sigmoid(x), x),  # silu
    lambda x, g: (g * jax.nn.sigmoid(x),),  # silu
)


class EquinoxClassifier(eqx.Module):
    layers: list
    norm: eqx.nn.LayerNorm
    fault: str = eqx.field(static=True)

    def __call__(self, x):
        h = self.layers[0](x)  # fc1
        h = self.norm(h)  # norm
        h = jax.nn.leaky_relu(h)  # leaky
        skip = jax.lax.stop_gradient(h) if self.fault == "skip detached" else h  # skip
        h = self.layers[1](h)  # fc2
        if self.fault == "custom backward":
            h = silu_with_half_a_derivative(h)  # silu
        else:
            h = jax.nn.hard_swish(h) if self.fault == "hard swish" else jax.nn.swish(h)  # silu
        h = h + skip  # skip
        h = self.layers[2](h)  # head
        return jax.nn.log_softmax(h)  # softmax


def to_equinox(fault):
    model = Classifier()
    layers = []
    for source in (model.fc1, model.fc2, model.head):
        layer = eqx.nn.Linear(source.in_features, source.out_features, key=jax.random.key(0))
        layer = eqx.tree_at(lambda m: m.weight, layer, jnp.array(source.weight.detach().numpy()))
        if not (fault == "one bias not copied" and source is model.fc2):
            layer = eqx.tree_at(lambda m: m.bias, layer, jnp.array(source.bias.detach().numpy()))
        layers.append(layer)
    port = EquinoxClassifier(layers, eqx.nn.LayerNorm(12), fault)
    batched = eqx.filter_jit(lambda m, x: jax.vmap(m)(x))
    return {"a": model, "b": (batched, port), "inputs": (np.float32(torch.randn(5, 6).numpy()),)}


def with_l2_adam(fault):
    right = optax.chain(optax.add_decayed_weights(1e-2), optax.adam(1e-3))
    second = optax.adamw(1e-3, weight_decay=1e-2) if fault == "decoupled decay" else right
    if fault == "clipped on one side":
        second = optax.chain(optax.clip_by_global_norm(1.0), right)
    pair = (lambda p: torch.optim.Adam(p, 1e-3, weight_decay=1e-2), second)
    return to_equinox("") | {"optimizers": pair}


def with_adagrad(fault):
    start = 0.1 if fault == "accumulator starts at 0.1" else 0.0
    # No eps gives the same rule on both sides, so both are negligible.
    second = optax.adagrad(1e-2, initial_accumulator_value=start, eps=1e-60)
    return to_equinox("") | {
        "optimizers": (lambda p: torch.optim.Adagrad(p, 1e-2, eps=1e-30), second)
    }


def with_schedule(fault):
    def first(params):
        sgd = torch.optim.SGD(params, 0.1, momentum=0.9, nesterov=True)
        return torch.optim.lr_scheduler.StepLR(sgd, step_size=4, gamma=0.5)

    rate = optax.exponential_decay(0.1, 4, 0.5, staircase=fault != "smooth decay")
    second = optax.sgd(rate, momentum=0.9, nesterov=fault != "no Nesterov")
    return to_equinox("") | {"optimizers": (first, second)}


FAULTS = {
    to_numpy: {
        "eps outside the root": ("value", "norm"),
        "gain never applied": ("value", "norm"),
        "leaky slope 0.2": ("value", "leaky"),
        "square weight untransposed": ("value", "fc2"),
        "softmax over the batch": ("value", "softmax"),
    },
    to_equinox: {
        "one bias not copied": ("parameters", "fc2.bias"),
        "hard swish": ("value", "silu"),
        "skip detached": ("gradient", "skip"),
        "custom backward": ("gradient", "silu"),
    },
    with_l2_adam: {"decoupled decay": ("update", ""), "clipped on one side": ("update", "")},
    with_adagrad: {"accumulator starts at 0.1": ("update", "")},
    with_schedule: {"smooth decay": ("update", ""), "no Nesterov": ("update", "")},
}
