"""Check a derivative in a Python file, where every option is text: a name in it, or numbers."""

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.objective import Objective
from ...core.support.errors import InputError, unknown
from ...core.support.usercode import load_file, load_object
from .check import check_gradient
from .request import is_model
from .result import GradientCheck


def check_script(
    script: "Script",
    *,
    derivatives: Mapping[str, str | None],
    at: str | None = None,
    args: str | None = None,
    bounds: str | None = None,
    table: str | None = None,
    reading: Mapping[str, Any] | None = None,
    **options: Any,
) -> GradientCheck:
    f = script.subject
    extras = () if args is None else tuple(script.evaluate("--args", f"[{args}]"))
    if args and len(extras) == 1 and isinstance(extras[0], tuple):  # one name for them all
        extras = extras[0]
    if table is not None:
        extras = (_read_table(f, table, reading or {}),)
    elif unused := [flag for flag, value in (reading or {}).items() if value is not None]:
        raise InputError(f"--{unused[0]} picks from a table. Name one after {script.reference}.")
    if at is None and not is_model(f) and not isinstance(f, Objective):
        raise InputError(
            "Say where to check, with --at: numbers such as 1,2.5, or a name such as x0."
        )
    return check_gradient(
        f,
        x=None if at is None else script.point(at),
        args=extras,
        bounds=None if bounds is None else script.evaluate("--bounds", bounds),
        **{
            kind: True if name == "True" else script.find(name)
            for kind, name in derivatives.items()
            if name is not None
        },
        **options,
    )


def _read_table(f: Any, table: str, reading: Mapping[str, Any]) -> Any:
    from ...core.models import find_model
    from ...tables.load import load_dataset

    if not is_model(f):
        raise InputError(
            f"Only a trigrad.Model is checked on a table, so {table!r} has no use here. "
            "Give a function its point with --at, and its data with --args."
        )
    return load_dataset(table, supervised=find_model(f).target is not None, **reading)


class Script:
    """The user's file, run once, so that f and its gradient share their data."""

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self.file, _, name = reference.rpartition(":")
        if not self.file or not name.isidentifier():
            raise InputError(f"Expected FILE.py:NAME, such as my.py:loss, but got {reference!r}.")
        self.names = load_file(self.file)
        self.subject = self.find(name)

    def find(self, name: str) -> Any:
        """Return NAME from this file, or FILE.py:NAME from any."""
        name = name.removeprefix(f"{self.file}:")
        if ":" in name:
            return load_object(name)
        if name not in self.names:
            public = (known for known in self.names if not known.startswith("_"))
            raise unknown(f"name in {self.file} called", name, public)
        return self.names[name]

    def point(self, text: str) -> Any:
        if not text.endswith(".npy"):
            return self.evaluate("--at", text)
        try:
            return np.load(text)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"--at: {text!r} is not an array saved by numpy.save. {error}"
            ) from error

    def evaluate(self, flag: str, text: str) -> Any:
        """Read numbers and the file's names, alone or in lists."""

        def value(node: ast.expr) -> Any:
            match node:
                case ast.Name(id="inf") if "inf" not in self.names:
                    return math.inf
                case ast.Name(id=name):
                    return self.find(name)
                case ast.UnaryOp(op=ast.USub(), operand=operand):
                    return -value(operand)
                case ast.List(elts=items) | ast.Tuple(elts=items):
                    return [value(item) for item in items]
                case _:
                    return ast.literal_eval(node)

        try:
            return value(ast.parse(text.strip(), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, TypeError) as error:
            raise InputError(
                f"{flag} cannot be {text!r}. Give numbers or names from {self.file}, "
                "separated by commas."
            ) from error
