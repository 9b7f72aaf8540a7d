"""The `trigrad` command. Each command imports its work only when it runs, so help is quick."""

import os
import sys

import typer

from ..core.errors import TrigradError
from .bench import bench
from .check import check
from .compare import compare
from .exercise import exercise
from .explain import explain
from .fit import fit
from .lesson import lesson

BAD_INPUT = 2

app = typer.Typer(
    help="One gradient descent, three gradients: NumPy by hand, PyTorch autograd and JAX.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (compare, fit, check, bench, explain, lesson, exercise):
    app.command()(command)


def main() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"  # this process is ours, and JAX would claim any GPU
    try:
        app(prog_name="trigrad")
    except TrigradError as error:
        from ..report.terminal import plain

        print(f"Error: {plain(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
