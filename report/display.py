"""Show any result, by handing it to the module that reports on its kind.

Such a module offers `text(result)`, `html(result)`, a whole page, and `save(result, path)`. It may
add `plot(result)`, and `notebook(result)` where something lighter than the page suits Jupyter.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.support.errors import InputError

# Where a result's class is defined, and what reports on it. The first match wins.
_REPORTERS = {
    "trigrad.teach.lesson": "lesson",
    "trigrad.teach": "explain",
    "trigrad.bench": "bench",
    "trigrad.verify.parity": "parity",
    "trigrad": "run",
}


def text(result: object) -> str:
    return _reporter(result).text(result)


def html(result: object) -> str:
    """Return what a notebook shows."""
    from .page import framed

    reporter = _reporter(result)
    if hasattr(reporter, "notebook"):
        return reporter.notebook(result)
    return framed(reporter.html(result), type(result).__name__)


def plot(result: object) -> Any:
    reporter = _reporter(result)
    if not hasattr(reporter, "plot"):
        raise InputError(f'{type(result).__name__} has no single plot. Use .save("page.html").')
    return reporter.plot(result)


def save(result: object, path: str | Path) -> None:
    _reporter(result).save(result, path)


def _reporter(result: object) -> ModuleType:
    homes = (kind.__module__ for kind in type(result).__mro__)
    name = next(_REPORTERS[key] for home in homes for key in _REPORTERS if home.startswith(key))
    return import_module(f".{name}", __package__)
