"""JAX, with the whole loop under `jit`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ...core.layout import Array, Nest
from ...core.trainer import Update
from ..jax_backend import JaxPlain


class JaxCompiled(JaxPlain):
    """The data, learning rate and step count are arguments, so nothing is compiled twice."""

    name, mode = "jax", "compiled"

    def prepare(self) -> None:
        super().prepare()
        self.jitted_loop = jax.jit(loop_of(self.jitted_step), static_argnums=0)

    def native_loop(self, update: Update, theta: Array, state: Nest, lr: Array, steps: int) -> Nest:
        return self.jitted_loop(update, theta, state, lr, np.int64(steps), self.data)


def loop_of(step: Callable[..., Nest]) -> Callable[..., Nest]:
    """Return the trainer's loop in a form that JAX can compile whole."""

    def loop(update: Update, theta: Array, state: Nest, lr: Array, steps: Array, data: Any) -> Nest:
        def body(_: Array, carried: Nest) -> Nest:
            stepped = step(update, *carried, lr, data)
            return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, theta.dtype), stepped)

        return jax.lax.fori_loop(0, steps, body, (theta, state))

    return loop
