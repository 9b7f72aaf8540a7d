"""See what Python state a call of the user's function changes."""

import dis
import inspect
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .model_base import LAYOUT_CACHE
from .usercode import underlying


@contextmanager
def changed_state(functions: Iterable[Callable[..., Any]]) -> Iterator[list[str]]:
    """Give a list that, after the block, names the functions' state that the block changed."""
    functions, changes = list(functions), []

    def snapshot() -> dict[str, Any]:
        return {name: _fingerprint(value) for f in functions for name, value in _state(f)}

    before = snapshot()
    yield changes
    after = snapshot()
    changes += [name for name in before | after if before.get(name) != after.get(name)]


def _state(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """Yield the attributes of a method's object, and the outside variables that the code uses."""
    owner = getattr(function, "__self__", function)
    if isinstance(function, partial):
        yield from function.keywords.items()
    elif not inspect.isroutine(owner) and not type(owner).__module__.startswith("jax"):
        for holder in (*reversed(inspect.getmro(type(owner))), owner):
            for name, value in getattr(holder, "__dict__", {}).items():
                if not name.startswith("__") and name != LAYOUT_CACHE and _is_data(value):
                    yield f"self.{name}", value

    if inspect.isfunction(plain := underlying(function)):
        outside = dict(plain.__globals__)
        for name, cell in zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                outside[name] = cell.cell_contents
        code = dis.get_instructions(plain)
        uses = Counter(op.argval for op in code if op.opname in ("LOAD_GLOBAL", "LOAD_DEREF"))
        for name, count in uses.items():
            # A log or a call counter is named once, where it is written, and cannot feed back.
            if count > 1 and name in outside and _is_data(outside[name]):
                yield name, outside[name]


def _is_data(value: Any) -> bool:
    return not (inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value))


def _fingerprint(value: Any) -> int:
    try:
        return hash(pickle.dumps(value))
    except Exception:  # such as a lock, or a list that now holds JAX's tracers
        return hash((id(value), len(value) if isinstance(value, list | dict | set) else 0))
