"""JAX: `grad` turns the loss into its gradient, and `jit` compiles a whole step."""

import jax

from ..core.layout import Array, Nest
from ..core.support.nests import take_arrays
from ..core.trainer import Update
from .adapters.jax_adapter import ADAPTER
from .base import FrameworkTrainer


class JaxPlain(FrameworkTrainer):
    name, adapter = "jax", ADAPTER
    is_traced = True

    def prepare(self) -> None:
        # The data is an argument: an array that J closed over would be compiled into the program.
        self.data, arguments = take_arrays(self.args, jax.device_put)
        J, xp = self.J, self.xp

        def loss(theta: Array, data: list[Array]) -> Array:
            return J(theta, *arguments(data))

        def step(update: Update, theta: Array, state: Nest, lr: Array, data: list[Array]) -> Nest:
            return update(theta, jax.grad(loss)(theta, data), state, lr, xp=xp)

        self.jitted_loss, self.jitted_gradient = jax.jit(loss), jax.jit(jax.grad(loss))
        self.jitted_step = jax.jit(step, static_argnums=0)

    def native_loss(self, theta: Array) -> Array:
        return self.jitted_loss(theta, self.data)

    def native_gradient(self, theta: Array) -> Array:
        return self.jitted_gradient(theta, self.data)

    def native_step(self, update: Update, theta: Array, state: Nest, lr: Array) -> Nest:
        return self.jitted_step(update, theta, state, lr, self.data)
