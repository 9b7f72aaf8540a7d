"""The libraries' own layers and optimisers: alike when set alike, and the manual's table."""

import re

import equinox as eqx
import flax.linen as fl
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from flax import nnx
from torch import nn, optim

import trigrad

pytestmark = pytest.mark.slow
KEY, RNG = jax.random.key(0), np.random.default_rng(0)
ROWS, IMAGES, SEQUENCES = (
    RNG.normal(size=s).astype("f") for s in [(6, 8), (2, 8, 8, 8), (2, 5, 8)]
)
LINEAR, CONV, ATTENTION, GRU = (
    nn.Linear(8, 4),
    nn.Conv2d(8, 4, 3, 2),
    nn.MultiheadAttention(8, 2, batch_first=True),
    nn.GRU(8, 4, batch_first=True),
)


def of(tensor):
    return jnp.array(tensor.detach().numpy())


def linen(module, x=ROWS, **params):
    return module.apply, {"params": params} if params else module.init(KEY, x)


def mapped(module, **arrays):
    where = lambda m: [getattr(m, name) for name in arrays]  # noqa: E731
    return lambda m, x: jax.vmap(m)(x), eqx.tree_at(where, module, [*arrays.values()])


def channels_last(side):
    return lambda p, x: side[0](p, x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2), side[1]


def conv(**options):
    kernel = of(CONV.weight.permute(2, 3, 1, 0))
    return channels_last(linen(fl.Conv(4, (3, 3), 2, **options), kernel=kernel, bias=of(CONV.bias)))


def optimizers(first, second):
    return (
        LINEAR,
        linen(fl.Dense(4), kernel=of(LINEAR.weight.T), bias=of(LINEAR.bias)),
        ROWS,
        (first, second),
    )


def batch_norm(**options):
    return nn.BatchNorm1d(8), nnx.BatchNorm(8, rngs=nnx.Rngs(0), **options), ROWS


# For each row of the table: the arguments of `parity`, and the stage at which the defaults differ.
ROWS_OF_TABLE = {
    "GELU": (lambda **k: (nn.GELU(), lambda x: jax.nn.gelu(x, **k), ROWS), "value"),
    "LayerNorm, Flax": (lambda **k: (nn.LayerNorm(8), linen(fl.LayerNorm(**k)), ROWS), "value"),
    "GroupNorm, Flax": (
        lambda **k: (nn.GroupNorm(2, 8), linen(fl.GroupNorm(2, **k)), ROWS),
        "value",
    ),
    "RMSNorm, Flax": (
        lambda **k: (nn.RMSNorm(8), nnx.RMSNorm(8, rngs=nnx.Rngs(0), **k), ROWS),
        "value",
    ),
    "RMSNorm, Equinox": (
        lambda **k: (nn.RMSNorm(8), mapped(eqx.nn.RMSNorm(8, **k)), ROWS),
        "value",
    ),
    "Convolution, Flax": (lambda **k: (CONV, conv(**k), IMAGES), "value"),
    "Variance": (
        lambda **k: (lambda x: torch.var(x, 1), lambda x: jnp.var(x, 1, **k), ROWS),
        "value",
    ),
    "AdamW": (lambda **k: optimizers(optim.AdamW, optax.adamw(1e-3, **k)), "update"),
    "RMSprop": (lambda **k: optimizers(optim.RMSprop, optax.rmsprop(1e-2, **k)), "update"),
}


def table(root):
    page = (root / "docs/parity.md").read_text(encoding="utf-8").partition("## Defaults")[2]
    rows = re.findall(r"^\| (\w[^|]*) \|.*\| ([^|]*) \|$", page.partition("\n## ")[0], re.M)
    return dict(rows[1:])


def test_the_table_has_these_rows(root):
    assert set(table(root)) == {*ROWS_OF_TABLE, "BatchNorm, Flax"}


@pytest.mark.parametrize("row", ROWS_OF_TABLE)
def test_defaults_differ_and_the_manuals_settings_match(root, row):
    case, stage = ROWS_OF_TABLE[row]
    assert trigrad.parity(*case()).first_difference.stage == stage
    trigrad.assert_parity(*case(**eval(f"dict({table(root)[row].strip('`')})")))


def test_batch_norm_differs_in_momentum_and_then_in_its_variance():
    assert "moves 10 times as far" in trigrad.parity(*batch_norm()).message
    assert "by n − 1, and b by n (n = 6)" in trigrad.parity(*batch_norm(momentum=0.9)).message
    first, second, x = batch_norm()
    second.eval()
    trigrad.assert_parity(first.eval(), second, x)


def flax_attention():
    weights, biases = ATTENTION.in_proj_weight.chunk(3), ATTENTION.in_proj_bias.chunk(3)
    params = {
        name: {"kernel": of(w.T).reshape(8, 2, 4), "bias": of(b).reshape(2, 4)}
        for name, w, b in zip(("query", "key", "value"), weights, biases, strict=True)
    }
    out = {"kernel": of(ATTENTION.out_proj.weight.T).reshape(2, 4, 8), "bias": jnp.zeros(8)}
    port = linen(fl.MultiHeadDotProductAttention(2), out=out, **params)
    return (lambda m, x: m(x, x, x)[0], ATTENTION), port, SEQUENCES


def flax_gru():
    wi, wh, bi, bh = (jnp.split(of(p), 3) for p in GRU.parameters())
    cell = {
        f"i{g}": {"kernel": wi[i].T, "bias": bi[i] + bh[i] * (g != "n")}
        for i, g in enumerate("rzn")
    }
    cell |= {f"h{g}": {"kernel": wh[i].T} for i, g in enumerate("rzn")}
    cell["hn"]["bias"] = bh[2]
    return (lambda m, x: m(x)[0], GRU), linen(fl.RNN(fl.GRUCell(4)), cell=cell), SEQUENCES


ALIKE = {
    "attention": flax_attention,
    "gru": flax_gru,
    "equinox linear": lambda: (
        LINEAR,
        mapped(eqx.nn.Linear(8, 4, key=KEY), weight=of(LINEAR.weight), bias=of(LINEAR.bias)),
        ROWS,
    ),
    "equinox conv": lambda: (
        CONV,
        mapped(
            eqx.nn.Conv2d(8, 4, 3, 2, key=KEY),
            weight=of(CONV.weight),
            bias=of(CONV.bias)[:, None, None],
        ),
        IMAGES,
    ),
    "equinox layer norm": lambda: (nn.LayerNorm(8), mapped(eqx.nn.LayerNorm(8)), ROWS),
    "equinox group norm": lambda: (nn.GroupNorm(2, 8), mapped(eqx.nn.GroupNorm(2, 8)), IMAGES),
    "equinox optimiser": lambda: (
        nn.LayerNorm(8),
        mapped(eqx.nn.LayerNorm(8)),
        ROWS,
        (optim.Adam, optax.adam(1e-3)),
    ),
    "nnx optimiser": lambda: (
        nn.LayerNorm(8),
        nnx.LayerNorm(8, epsilon=1e-5, rngs=nnx.Rngs(0)),
        ROWS,
        (optim.Adam, optax.adam(1e-3)),
    ),
    "adadelta": lambda: optimizers(optim.Adadelta, optax.adadelta(1.0)),
}


@pytest.mark.parametrize("name", ALIKE)
def test_layers_that_are_alike(name):
    trigrad.assert_parity(*ALIKE[name]())
