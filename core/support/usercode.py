"""Load a name from the user's own file, and point at their line when their code fails."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .errors import InputError, unknown

_PREFIX = "trigrad_user_"  # of the module name under which a user's file runs


def names_python(argument: str) -> bool:
    """Say whether a command's argument is FILE.py or FILE.py:NAME, and so no table."""
    return argument.endswith(".py") or argument.rpartition(":")[0].endswith(".py")


def load_object(reference: str) -> Any:
    """Return NAME from a reference of the form FILE.py:NAME."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Expected FILE.py:NAME, such as my.py:Huber, but got {reference!r}.")
    names = load_file(file)
    if name not in names:
        raise unknown(f"name in {file} called", name, (n for n in names if not n.startswith("_")))
    return names[name]


def load_file(file: str | Path) -> dict[str, Any]:
    """Run a Python file, skipping its `__main__` block, and return the names it defines."""
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"There is no file {str(file)!r}. Check the name and the folder.")
    sys.path.insert(0, str(path.parent))  # as for a script: its neighbours can be imported
    try:
        return runpy.run_path(str(path), run_name=_PREFIX + path.stem)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{file} failed to import. {blame(error, str(path))}\nFix that, then run this again."
        ) from error
    finally:
        sys.path.remove(str(path.parent))


def blame(error: BaseException, file: str | None) -> str:
    """Describe an error by the last line of `file` that it passed through."""
    first_line = str(error).strip().partition("\n")[0]
    summary = f"{type(error).__name__}: {first_line}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    if not frames:
        return summary
    frame = frames[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}:\n    {frame.line}\n{summary}"


def file_to_blame(error: BaseException) -> str | None:
    """Return the loaded file of the user's that an error passed through, if there is one."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(_PREFIX):
            return frame.f_code.co_filename
    return None


def source_file(function: object) -> str | None:
    """Return the file in which a function, a method or a callable object was written."""
    return getattr(getattr(underlying(function), "__code__", None), "co_filename", None)


def underlying(function: Any) -> Any:
    """Return the plain function behind any decorators, `partial`s and callable objects."""
    while not inspect.isfunction(function := inspect.unwrap(function)):
        own_call = getattr(type(function), "__call__", None)  # noqa: B004
        inner = getattr(function, "func", None) or getattr(function, "__func__", own_call)
        if not (inspect.isfunction(inner) or hasattr(function, "func")):
            break
        function = inner
    return function


def function_name(function: object) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return "objective" if name == "<lambda>" else name


def parameter_names(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # compiled code may have no signature
        return []


def with_xp(function: Any, xp: Any) -> Callable[..., Any]:
    """Return the function with the array namespace filled in, if it takes one."""
    return partial(function, xp=xp) if "xp" in parameter_names(function) else function


def require_functions(**functions: Any) -> Callable[..., Any]:
    """Check an objective's functions, and return the first that gives its value."""
    for role, function in functions.items():
        if function is not None and not callable(function):
            raise InputError(
                f"An Objective's `{role}` must be a function, but is {function!r:.60}. "
                "Write Objective(function, start, gradient=None, args=())."
            )
    for role, function in functions.items():
        if function is not None and role != "gradient":
            return function
    raise InputError("An Objective needs a function, or a native version as torch= or jax=.")
