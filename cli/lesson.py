"""`trigrad lesson`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.support.errors import InputError
from .flags import READING, Training

DEFAULT_PAGE = Path("lesson.html")


def lesson(
    file: Annotated[str | None, Argument(help="A table. Default: the built-in houses.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=f"The page to write. Default: {DEFAULT_PAGE}.")
    ] = None,
    **reading: Any,
) -> None:
    """Write an interactive lesson on your data, as one offline page."""
    from ..report.terminal import plain
    from ..teach.lesson import lesson

    if out is None and DEFAULT_PAGE.exists():
        raise InputError(
            f"{DEFAULT_PAGE} exists. Replace it with --out {DEFAULT_PAGE}, or choose another name."
        )
    out = out or DEFAULT_PAGE
    print(plain(f"{lesson(file, out=out, **reading)}\nWrote {out}. Open it in a browser."))


# Typer sees, in place of **reading, the flags with which `fit` reads a table.
_own = [*inspect.signature(lesson).parameters.values()][:-1]
_shared = [inspect.signature(Training).parameters[name] for name in READING]
lesson.__signature__ = inspect.Signature([*_own, *_shared])  # pyright: ignore[reportFunctionMemberAccess]
lesson.__annotations__ = {parameter.name: parameter.annotation for parameter in (*_own, *_shared)}
