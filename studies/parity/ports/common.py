import jax.numpy as jnp
import torch


def seeded(make, *args):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return make(*args)


def copied(tensor):
    return jnp.array(tensor.detach().numpy())


def dense_of(linear):
    return {"w": copied(linear.weight.T), "b": copied(linear.bias)}


def norm_of(norm):
    return {"gain": copied(norm.weight), "shift": copied(norm.bias)}


def dense(p, x):
    return x @ p["w"] + p["b"]


def layer_norm(p, x, eps=1e-5, ddof=0):
    centred = x - x.mean(-1, keepdims=True)
    return centred / jnp.sqrt(x.var(-1, keepdims=True, ddof=ddof) + eps) * p["gain"] + p["shift"]
