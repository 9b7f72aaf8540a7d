"""Know whether a fork has left this process with a JAX whose threads are gone."""

import os
import sys

inherited_jax = False


def watch() -> None:
    """Call this once, on import: a later fork may come before trigrad has used JAX itself."""
    if not hasattr(os, "register_at_fork"):
        return
    os.register_at_fork(after_in_child=_note_fork)
    if _jax_has_started():
        import psutil

        if psutil.Process().num_threads() == 1:  # a JAX that started here has threads of its own
            _note_fork()


def _note_fork() -> None:
    global inherited_jax
    inherited_jax = _jax_has_started()


def _jax_has_started() -> bool:
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))
