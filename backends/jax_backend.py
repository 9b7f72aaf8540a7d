"""JAX: `grad` differentiates the model's loss, and `jit` compiles the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core.model import Array
from ..core.objective import Objective
from ..core.support.memory import give_back_freed_memory
from ..core.support.threads import in_parallel
from ..core.trainer import Trainer, update, with_settings
from .tuned.jax_plan import IN_CACHE, plan_for
from .tuned.jax_scan import Scan, Share


@contextmanager
def on_cpu() -> Iterator[None]:
    """Stay on the CPU, keep float64, and take and broadcast NumPy arrays, in this thread only."""
    with (
        jax.default_device(jax.devices("cpu")[0]),
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.transfer_guard_host_to_device("allow"),
    ):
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


class JaxTuned(Trainer):
    """The whole loop under one `jit`; on large data, a compiled scan over blocks on each core.

    The data, rate and step count are arguments, so nothing is compiled twice.
    """

    name = "jax"
    mode = "tuned"

    def prepare(self) -> None:
        design, plan = self.design, plan_for(self.model, self.design, self.workers)
        self.longest_sum = plan.blocks.longest_sum(design.rows)
        scan = Scan(self.model, design, plan)
        self._shares = scan.shares()
        self._loss, self._gradient, self._loop = map(
            plan.jit, (scan.loss, scan.gradient, scan.loop)
        )
        self._compiled: set[Any] = set()
        self._is_large = design.rows * design.row_bytes > IN_CACHE

    @with_settings
    def loss(self, theta: np.ndarray) -> float:
        return float(self._on_every_share(self._loss, theta))

    @with_settings
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self._on_every_share(self._gradient, theta)

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        rate = self.dtype.type(lr)
        if len(self._shares) == 1:
            return np.array(self._loop(theta, rate, np.int64(steps), self._shares[0]))
        for _ in range(steps):
            theta = update(theta, rate, self._on_every_share(self._gradient, theta))
        return theta

    def settings(self) -> Any:
        return on_cpu()

    def _on_every_share(self, jitted: Any, theta: np.ndarray) -> np.ndarray:
        def work(share: Share) -> np.ndarray:
            with on_cpu():
                return np.array(jitted(theta, share))

        if self._is_large and jitted not in self._compiled:
            # In turn, so that the compiler's memory is not needed once for each worker.
            for share in self._shares:
                jitted.lower(theta, share).compile()
                give_back_freed_memory()
            self._compiled.add(jitted)
        return reduce(add, in_parallel(work, self._shares))
