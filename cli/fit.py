"""`trigrad fit`."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from .flags import Training, with_training_flags


@with_training_flags
def fit(
    flags: Training,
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
) -> None:
    """Train a model, or minimise an objective, on one backend."""
    from ..fitting.fit import fit
    from .train import train

    raise Exit(train(partial(fit, backend=backend), file, flags))
