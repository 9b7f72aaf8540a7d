"""`trigrad fit`."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from .flags import Training, with_training_flags


@with_training_flags
def fit(
    flags: Training,
    file: Annotated[
        str, Argument(help="A table: text, .xlsx, .npy, .npz, or - for standard input.")
    ],
    backend: Annotated[
        str, Option(metavar="NAME", help="numpy, torch, jax or FILE.py:CLASS.")
    ] = "numpy",
) -> None:
    """Train a model on one backend."""
    from ..fitting.fit import fit
    from .train import train

    raise Exit(train(partial(fit, backend=backend), file, flags))
