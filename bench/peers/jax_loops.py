"""The JAX loops, with the data as an argument. Terms that no parameter affects are left out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .task import PeerLoop, Task


def jitted_step(task: Task) -> PeerLoop:
    """A jitted update, called from a Python loop: the loop of every JAX tutorial."""
    step = jax.jit(partial(_step, LOSSES[task.model]))

    def descend(parameters: Any, lr: Array, steps: int, X: Array, y: Any) -> Any:
        lr = jax.device_put(lr)
        for _ in range(steps):
            parameters = step(parameters, lr, X, y)
        return parameters

    return _in_float64(descend, task)


def jitted_loop(task: Task) -> PeerLoop:
    """The whole descent as one compiled program."""
    step = partial(_step, LOSSES[task.model])

    @jax.jit
    def descend(parameters: Any, lr: Array, steps: Array, X: Array, y: Any) -> Any:
        return jax.lax.fori_loop(0, steps, lambda _, current: step(current, lr, X, y), parameters)

    return _in_float64(descend, task)


def _step(loss: Callable[..., Array], parameters: Any, lr: Array, X: Array, y: Any) -> Any:
    gradients = jax.grad(lambda parameters: loss(X, y, *jax.tree.leaves(parameters)))(parameters)
    return jax.tree.map(lambda part, gradient: part - lr * gradient, parameters, gradients)


def _in_float64(descend: Callable[..., Any], task: Task) -> PeerLoop:
    start = task.start[0] if len(task.start) == 1 else task.start  # a list is slower to dispatch
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        start, X, y = jax.device_put((start, task.X, task.one_hot().y))

    def run(lr: float, steps: int) -> Any:
        with jax.enable_x64(True):
            return jax.tree.leaves(jax.block_until_ready(descend(start, lr, steps, X, y)))

    return run


def linear(X: Array, y: Array, w: Array) -> Array:
    return jnp.mean((X @ w - y) ** 2) / 2


def logistic(X: Array, y: Array, w: Array) -> Array:
    z = X @ w
    return jnp.mean(jax.nn.softplus(z) - y * z)


def softmax(X: Array, Y: Array, W: Array) -> Array:
    return -jnp.mean(jnp.sum(Y * jax.nn.log_softmax(X @ W), axis=1))


def mlp(X: Array, y: Array, W: Array, b: Array, v: Array) -> Array:
    return jnp.mean((jnp.tanh(X @ W) @ v + b - y) ** 2) / 2


def kmeans(X: Array, _: None, C: Array) -> Array:
    return jnp.mean(jnp.min(jnp.sum(C**2, axis=1) / 2 - X @ C.T, axis=1))


def gaussian(X: Array, _: None, mean: Array, log_variance: Array) -> Array:
    return jnp.sum(jnp.mean((X - mean) ** 2, axis=0) * jnp.exp(-log_variance) + log_variance) / 2


def pca(X: Array, _: None, E: Array, D: Array) -> Array:
    codes = X @ E
    return jnp.sum(codes * (codes @ (D.T @ D) / 2 - X @ D)) / len(X)


LOSSES = {f.__name__: f for f in (linear, logistic, softmax, mlp, kmeans, gaussian, pca)}
