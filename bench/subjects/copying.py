"""Copy a user's code to a fresh process, even from a script, a notebook or FILE.py:NAME."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle

from ...core.support.errors import InputError
from ...core.support.usercode import source_file, underlying


class Pickler(cloudpickle.Pickler):
    """A copied function's globals are no module's, so they must not bear a module's `__name__`.

    If they did, torch.compile would look for the function's global variables in that module.
    """

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, FunctionType):
            place = {key: obj.__globals__.get(key) for key in ("__package__", "__file__")}
            self.globals_ref.setdefault(id(obj.__globals__), place)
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


def import_folders(*functions: Any) -> tuple[str, ...]:
    """Code from FILE.py:NAME may import the modules beside that file."""
    homes = ((getattr(underlying(f), "__module__", None), source_file(f)) for f in functions if f)
    return tuple(
        {str(Path(file).parent) for home, file in homes if file and home not in sys.modules}
    )
