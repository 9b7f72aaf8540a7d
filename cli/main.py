"""The `trigrad` command. Each command imports its work only when it runs, so help is quick."""

import io
import os
import sys
from typing import Annotated

import typer

from ..core.support.errors import TrigradError
from ..core.support.usercode import blame, file_to_blame
from .bench import bench
from .check import check
from .compare import compare
from .exercise import exercise
from .explain import explain
from .fit import fit
from .gradbench import gradbench
from .lesson import lesson
from .mark import mark
from .parity import parity
from .status import BAD_INPUT

app = typer.Typer(
    help="One gradient descent, three gradients: NumPy by hand, PyTorch autograd and JAX.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (compare, fit, check, parity, bench, gradbench, explain, lesson, exercise, mark):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"trigrad {version('trigrad')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"  # this process is ours, and JAX would claim any GPU
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or pipe gets UTF-8. A terminal keeps its own encoding, which may have no θ.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="trigrad")
    except TrigradError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("The memory ran out. Use fewer rows or features, or --dtype float32.")
    except Exception as error:
        if (file := file_to_blame(error)) is None:
            raise
        _refuse(f"Your code failed in {blame(error, file)}")


def _refuse(message: str) -> None:
    from ..report.terminal import plain

    print(f"Error: {plain(message)}", file=sys.stderr)
    sys.exit(BAD_INPUT)
