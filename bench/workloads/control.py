"""Two operations that the array API lacks."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from ...core.layout import Array


def stop_gradient(x: Array, xp: Any) -> Array:
    """Return x as a constant."""
    if "jax" in xp.__name__:
        from jax import lax

        return lax.stop_gradient(x)
    return x.detach() if "torch" in xp.__name__ else x


def scan(
    step: Callable[..., Array], state: Array, over: int | tuple[Array, ...], xp: Any
) -> tuple[Array, Array | None]:
    """Repeat state ← step(state), `over` times, or state ← step(state, *row) over arrays' rows.

    Return the last state and, for arrays, the state after each row.
    """
    count, arrays = (over, ()) if isinstance(over, int) else (None, over)
    if "jax" in xp.__name__:
        import jax

        def body(state: Array, row: tuple[Array, ...]) -> tuple[Array, Array | None]:
            state = step(state, *row)
            return state, state if arrays else None

        # To redo a small step on the way back is quicker than to store its intermediates.
        return jax.lax.scan(jax.checkpoint(body, prevent_cse=False), state, arrays, count)
    states = []
    for row in zip(*arrays, strict=True) if count is None else repeat((), count):
        state = step(state, *row)
        states += [state] if arrays else []
    return state, xp.stack(states) if arrays else None
