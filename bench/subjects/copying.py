"""Copy a user's code to a fresh process, even from a script, a notebook or FILE.py:NAME."""

import io
import marshal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from ...core.support.errors import InputError


class Pickler(cloudpickle.Pickler):
    """A copied function's globals are no module's, so they must not bear a module's `__name__`.

    If they did, torch.compile would look for the function's global variables in that module.
    """

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, FunctionType):
            place = {key: obj.__globals__.get(key) for key in ("__package__", "__file__")}
            self.globals_ref.setdefault(id(obj.__globals__), place)
        if isinstance(obj, CodeType):  # cloudpickle would drop the file's name, which errors show
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, getattr(sys.modules.get("jax"), "custom_vjp", ())):
            return object.__new__, (type(obj),), vars(obj)  # its own `__new__` cannot be unpickled
        return super().reducer_override(obj)


def pickled(code: object) -> bytes:
    buffer = io.BytesIO()
    Pickler(buffer).dump(code)
    return buffer.getvalue()


@contextmanager
def copying(what: str) -> Iterator[None]:
    """A lock or an open file cannot be copied."""
    try:
        yield
    except Exception as error:
        raise InputError(
            f"{what} cannot be copied to a fresh process: {error}. "
            "Create that object inside the function that uses it."
        ) from error


def import_path() -> list[str]:
    """Return sys.path, then the folders that were on it only while a FILE.py:NAME was loaded."""
    folders = [*map(str, sys.path)]
    for module in [*sys.modules.values()]:
        if spec := getattr(module, "__spec__", None):
            places = map(Path, spec.submodule_search_locations or [spec.origin or ""])
            folders += [str(p.parent) for p in places if p.is_absolute() and p.stem == spec.name]
    return [*dict.fromkeys(folders)]
