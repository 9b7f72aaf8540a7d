"""`trigrad fit`."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .flags import Training, with_flags


@with_flags()
def fit(
    file: Annotated[
        str,
        Argument(
            help="A table (text, .xlsx, .npy, .npz, - for standard input), or FILE.py:OBJECTIVE."
        ),
    ],
    backend: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="numpy, torch, jax or FILE.py:CLASS. Default: the first that can.",
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Train a model, or minimise an objective, on one backend."""
    from ..fitting.fit import fit
    from .train import train

    raise Exit(train(partial(fit, backend=backend), file, Training(**flags)))
