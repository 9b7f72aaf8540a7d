"""`trigrad explain`."""

import sys
from contextlib import redirect_stdout
from os.path import isfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..core.support.errors import InputError
from ..core.support.usercode import names_python
from .flags import MODEL_SETTINGS, READING, Json, Training, given, with_flags

PASSED_ON = ("scale", "intercept", "l2", "seed", *READING)


@with_flags("model", *MODEL_SETTINGS, *PASSED_ON)
def explain(
    subject: Annotated[
        str | None,
        Argument(
            help='An expression such as "x*y + sin(x)" or "r*cos(t), r*sin(t)", a model, a table, '
            "or an Objective as FILE.py:NAME."
        ),
    ] = None,
    file: Annotated[
        str | None, Argument(help="A table for the model. Default: a built-in example.")
    ] = None,
    at: Annotated[
        str | None,
        Option(metavar="POINT", help="x=2,y=3 for an expression, or the parameters as 0.5,-1."),
    ] = None,
    forward: Annotated[
        bool, Option("--forward", help="Use forward mode: dual numbers, and a pass per input.")
    ] = False,
    order: Annotated[
        int, Option(help="2 differentiates the gradient, for the Hessian and its product with v.")
    ] = 1,
    vector: Annotated[
        str | None, Option(metavar="LIST", help="v for --order 2, such as 1,0. Default: 1,2,3,…")
    ] = None,
    rows: Annotated[int, Option(help="How many rows of the table to use.")] = 3,
    step: Annotated[bool, Option("--step", help="Wait for Enter after each step.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page to step through (.html), or .json.")
    ] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """See one derivative by hand, in PyTorch and in JAX."""
    from ..core.support.files import check_output
    from ..core.support.jsonable import to_json
    from ..report.explain import FORMATS, save
    from ..report.explain.terminal import show, show_ending
    from ..report.terminal import console, plain
    from ..teach.explain import explain
    from .train import chosen_model

    flags = Training(**shared)
    if subject and not file and (flags.model or _is_table(subject)):
        subject, file = None, subject
    if subject and flags.model:
        raise InputError(f"Both {subject} and --model {flags.model} name a model. Keep one.")
    if out:
        check_output(out, FORMATS, [file])
    with redirect_stdout(sys.stderr):  # a print in the user's model must not end up inside JSON
        if any(name in MODEL_SETTINGS for name in given(shared)):
            flags.model = flags.model or subject
        options = {name: shared[name] for name in PASSED_ON}
        options |= {"forward": forward, "order": order, "vector": vector}
        result = explain(chosen_model(flags) or subject, file, at=at, rows=rows, **options)

    if out:
        save(result, out)
    if json:
        print(to_json(result.to_dict()))
    elif out and not step:
        show_ending(result, console())
        print(plain(f"Wrote {out}."))
    else:
        show(result, console(), sys.stdin.readline if step else None)
    raise Exit(0 if result.agree else 1)


def _is_table(subject: str) -> bool:
    suffixes = (".csv", ".tsv", ".txt", ".xlsx", ".npy", ".npz")
    if subject == "-" or subject.lower().endswith(suffixes):
        return True
    # Unlike Path's, this does not fail on an expression that is too long for a file's name.
    return "." in subject[-6:] and isfile(subject) and not names_python(subject)  # noqa: PTH113
