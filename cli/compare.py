"""`trigrad compare`."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .flags import Training, with_flags


@with_flags()
def compare(
    file: Annotated[
        str | None,
        Argument(help="A table, or an Objective as FILE.py:NAME. Default: a built-in example."),
    ] = None,
    backends: Annotated[
        str, Option(metavar="LIST", help="Names, or FILE.py:CLASS.")
    ] = "numpy,torch,jax",
    **flags: Any,
) -> None:
    """Train on NumPy, PyTorch and JAX; check θ and time each."""
    from ..verify.compare import compare
    from .train import train

    raise Exit(train(partial(compare, backends=backends), file, Training(**flags)))
