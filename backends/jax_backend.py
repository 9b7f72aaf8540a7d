"""JAX: `grad` differentiates the model's loss, and `jit` compiles the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core.model import Array
from ..core.objective import Objective
from ..core.trainer import Trainer, update, with_settings


@contextmanager
def on_cpu() -> Iterator[None]:
    """Stay on the CPU and keep float64, in this thread only."""
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield


def gradient_on(model: Objective, theta: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
    """Differentiate the loss on any rows, with nothing compiled or blocked."""
    with on_cpu():
        theta, X, y = jax.device_put((theta, X, y))
        return np.array(jax.grad(model.converted(jnp.asarray).loss)(theta, X, y, xp=jnp))


class JaxPlain(Trainer):
    """The textbook loop: a jitted step, called from Python."""

    name = "jax"

    def prepare(self) -> None:
        model = self.model

        def loss(theta: Array, data: Any) -> Array:
            constants, X, y = data
            return replace(model, **constants).loss(theta, X, y, xp=jnp)

        def step(theta: Array, lr: Array, data: Any) -> Array:
            return update(theta, lr, jax.grad(loss)(theta, data))

        # The data is an argument: a closed-over array would be compiled into the program.
        self._data = jax.device_put((model.constants, self.X, self.y))
        self._loss, self._gradient, self._step = map(jax.jit, (loss, jax.grad(loss), step))

    @with_settings
    def loss(self, theta: np.ndarray) -> float:
        return float(self._loss(theta, self._data))

    @with_settings
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return np.array(self._gradient(theta, self._data))

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        current, rate = jax.device_put((theta, self.dtype.type(lr)))
        for _ in range(steps):
            current = self._step(current, rate, self._data)
        return np.array(current)  # waits for the work to finish

    def settings(self) -> Any:
        return on_cpu()


class JaxTuned(JaxPlain):
    """The whole loop under one `jit`. The rate and step count are arguments: it compiles once."""

    name = "jax"
    mode = "tuned"

    def prepare(self) -> None:
        super().prepare()
        step = self._step

        def loop(theta: Array, lr: Array, steps: Array, data: Any) -> Array:
            return jax.lax.fori_loop(0, steps, lambda _, theta: step(theta, lr, data), theta)

        self._loop = jax.jit(loop)

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        return np.array(self._loop(theta, self.dtype.type(lr), np.int64(steps), self._data))
