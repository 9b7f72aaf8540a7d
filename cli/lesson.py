"""`trigrad lesson`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.support.errors import InputError
from .flags import READING, with_flags

DEFAULT_PAGE = Path("lesson.html")


@with_flags(*READING)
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
