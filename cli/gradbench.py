"""`trigrad gradbench`."""

import sys
from typing import Annotated

from typer import Option


def gradbench(
    backend: Annotated[str, Option(metavar="NAME", help="numpy, torch or jax.")] = "numpy",
) -> None:
    """Be a GradBench tool: answer its evals on standard input and output."""
    from ..bench.gradbench import serve

    for reply in serve(sys.stdin, backend):
        print(reply, flush=True)
