"""JAX, on the CPU and with float64, whatever the caller's own settings are."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from ...core.layout import Array
from ...core.support import forking
from ...core.support.errors import MissingFramework
from .base import Adapter, Contents, Function, OfArrays, Storage


class JaxAdapter(Adapter):
    name, xp = "jax", jnp
    conjugates_gradients = True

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

    def stop_gradient(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def scan(
        self, step: Function, state: Array, over: int | tuple[Array, ...]
    ) -> tuple[Array, Array | None]:
        count, arrays = (over, ()) if isinstance(over, int) else (None, over)

        def body(state: Array, row: tuple[Array, ...]) -> tuple[Array, Array | None]:
            state = step(state, *row)
            return state, state if arrays else None

        # To redo a small step on the way back is quicker than to store its intermediates.
        return jax.lax.scan(jax.checkpoint(body, prevent_cse=False), state, arrays, count)

    def compile(self, function: Function) -> Function:
        return jax.jit(function)

    def finished(self, result: Any) -> Any:
        return jax.block_until_ready(result)

    def require_usable(self) -> None:
        _cpu()

    @contextmanager
    def user_settings(self, float64: bool) -> Iterator[None]:
        with jax.core.eval_context(), jax.enable_x64(True) if float64 else nullcontext():
            yield

    def storage_of(self, array: Array) -> Storage:
        is_placed = not isinstance(array, jax.core.Tracer) and array.committed
        return Storage(str(array.dtype), None, array.sharding if is_placed else None)

    def store(self, values: np.ndarray, storage: Storage) -> Array:
        return jax.device_put(values.astype(jnp.dtype(storage.dtype)), storage.device)

    def cast(self, array: Array, dtype: str | None) -> Array:
        return array.astype(dtype) if dtype else array

    def backward(
        self, function: OfArrays, arrays: list[Array], *, differentiable: bool = False
    ) -> tuple[list[Array], OfArrays]:
        outputs, pull_back = jax.vjp(function, arrays)
        return outputs, lambda upstream: pull_back(upstream)[0]

    def custom_rules(self, function: OfArrays, arrays: list[Array]) -> set[str]:
        """JAX derives a custom_jvp's reverse mode from it, so that is the one mode to check."""
        program = jax.make_jaxpr(function)(arrays)
        return {"reverse"} if any(map(_is_custom, _equations(program))) else set()

    def contents(self, container: Any) -> Contents | None:
        """Open one level of a registered pytree."""
        pairs, structure = jax.tree_util.tree_flatten_with_path(
            container, is_leaf=lambda item: item is not container
        )
        if not pairs or not pairs[0][0]:
            return None
        items = {_label(path[0]): item for path, item in pairs}
        return Contents(items, lambda new: structure.unflatten(new.values()))


def _label(key: Any) -> Any:
    return next((getattr(key, a) for a in ("name", "key", "idx") if hasattr(key, a)), str(key))


def _equations(program: Any) -> Iterator[Any]:
    """Yield every operation of a jaxpr, however deeply nested in jit, scan or cond."""
    for equation in getattr(getattr(program, "jaxpr", program), "eqns", ()):
        yield equation
        for parameter in equation.params.values():
            for inner in parameter if isinstance(parameter, tuple) else [parameter]:
                yield from _equations(inner)


def _is_custom(equation: Any) -> bool:
    """Whether an operation has a derivative rule that is not JAX's own (as logaddexp's is)."""
    if not equation.primitive.name.startswith("custom_"):
        return False
    info = getattr(getattr(equation.params.get("call_jaxpr"), "jaxpr", None), "debug_info", None)
    file = Path(getattr(info, "func_filename", None) or "")
    return not (file.is_relative_to(Path(jax.__file__).parent) and "jvp" in equation.primitive.name)


def _cpu() -> Any:
    if forking.inherited_jax:
        raise MissingFramework(
            "JAX would hang here: this process was forked from one in which JAX had already run. "
            "Start processes with multiprocessing.get_context('spawn'), or use another backend."
        )
    try:
        return jax.devices("cpu")[0]
    except (RuntimeError, AssertionError) as error:  # it asserts, if no platform at all can start
        raise MissingFramework(
            f"trigrad runs JAX on the CPU, and JAX cannot start that platform ({error!r}). "
            "Add cpu to JAX_PLATFORMS, as in JAX_PLATFORMS=cuda,cpu, or unset it."
        ) from error


ADAPTER = JaxAdapter()
