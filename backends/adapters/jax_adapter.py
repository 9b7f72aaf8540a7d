"""JAX, on the CPU and with float64, whatever the caller's own settings are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...core.layout import Array
from ...core.support import forking
from ...core.support.errors import MissingFramework
from .base import Adapter, Function


class JaxAdapter(Adapter):
    name, xp = "jax", jnp

    @contextmanager
    def settings(self, threads: int | None = None) -> Iterator[None]:
        """These hold in this thread only. JAX sizes its pool of threads once, when it starts."""
        with (
            jax.default_device(_cpu()),
            jax.core.eval_context(),  # compute now, even inside the caller's own `jit`
            jax.enable_x64(True),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.transfer_guard_host_to_device("allow"),
        ):
            yield

    def from_numpy(self, array: np.ndarray) -> Array:
        return jax.device_put(array)

    def vjp(self, function: Function, x: Array) -> tuple[Array, Function]:
        value, pull_back = jax.vjp(function, x)
        return value, lambda u: pull_back(u)[0]

    def jvp(self, function: Function, x: Array, v: Array) -> tuple[Array, Array]:
        return jax.jvp(function, (x,), (v,))

    def compile(self, function: Function) -> Function:
        return jax.jit(function)

    def require_usable(self) -> None:
        _cpu()


def _cpu() -> Any:
    if forking.inherited_jax:
        raise MissingFramework(
            "JAX would hang here: this process was forked from one in which JAX had already run. "
            "Start processes with multiprocessing.get_context('spawn'), or use another backend."
        )
    try:
        return jax.devices("cpu")[0]
    except RuntimeError as error:
        raise MissingFramework(
            f"trigrad runs JAX on the CPU, and JAX cannot start that platform ({error}). "
            "Add cpu to JAX_PLATFORMS, as in JAX_PLATFORMS=cuda,cpu, or unset it."
        ) from error


ADAPTER = JaxAdapter()
