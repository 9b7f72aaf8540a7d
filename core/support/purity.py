"""See what Python state a call of the user's function changes."""

import dis
import inspect
import pickle
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from .model_base import LAYOUT_CACHE
from .usercode import source_file, underlying

DRAWS = np.random.Generator, np.random.RandomState, random.Random, Iterator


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
    owner, code = getattr(function, "__self__", function), []
    if isinstance(function, partial):
        yield from function.keywords.items()
    elif not inspect.isroutine(owner) and not type(owner).__module__.startswith("jax"):
        for holder in (*reversed(inspect.getmro(type(owner))), owner):
            for name, value in getattr(holder, "__dict__", {}).items():
                if inspect.isfunction(value):
                    code.append(value)
                elif not name.startswith("__") and name != LAYOUT_CACHE and _is_data(value):
                    yield f"self.{name}", value
    root = underlying(function)
    seen = [f for f in dict.fromkeys([root, *code]) if _is_beside(f, root)]
    for plain in seen:  # which grows, as the helpers that each one calls are found
        for name, value, uses in _outside_variables(plain):
            if _is_beside(value, root) and value not in seen:
                seen.append(value)
            # A log or a call counter is named once, where it is written, and cannot feed back.
            elif isinstance(value, DRAWS) or (uses > 1 and _is_data(value)):
                yield name, value
        if "random" in plain.__code__.co_names:
            yield "the global random state", (random.getstate(), np.random.get_state())


def _outside_variables(function: Any) -> Iterator[tuple[str, Any, int]]:
    """Yield each global or enclosing variable that the code names, and how often it does."""
    outside = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            outside[name] = cell.cell_contents
    code = dis.get_instructions(function)
    uses = Counter(op.argval for op in code if op.opname in ("LOAD_GLOBAL", "LOAD_DEREF"))
    yield from ((name, outside[name], count) for name, count in uses.items() if name in outside)


def _is_beside(function: Any, root: Any) -> bool:
    """Say whether this is a function from the same file, and so the user's too."""
    return inspect.isfunction(function) and source_file(function) == source_file(root)


def _is_data(value: Any) -> bool:
    return not (inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value))


def _fingerprint(value: Any) -> int:
    try:
        return hash(pickle.dumps(value))
    except Exception:  # such as a lock, or a list that now holds JAX's tracers
        return hash((id(value), len(value) if isinstance(value, list | dict | set) else 0))
