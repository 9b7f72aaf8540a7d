"""`trigrad parity`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..core.support.errors import InputError, unknown
from ..core.support.usercode import load_file
from .flags import Json
from .status import status_of

SIDE = "A model, (function, params) or (function, params, state)."


def parity(
    a: Annotated[str, Argument(metavar="FILE.py:A", help=SIDE)],
    b: Annotated[str, Argument(metavar="FILE.py:B", help="The other implementation.")],
    inputs: Annotated[
        str | None,
        Option(metavar="LIST", help="What both are called with: names in the files, as x,mask."),
    ] = None,
    optimizers: Annotated[
        str | None, Option(metavar="LIST", help="The names of two optimisers, or of a pair.")
    ] = None,
    loss: Annotated[
        str | None, Option(metavar="LIST", help="A function of the output, or one for each side.")
    ] = None,
    steps: Annotated[int, Option(help="How many updates to compare.")] = 10,
    names: Annotated[
        str | None, Option(metavar="NAME", help="A dict from A's parameter names to B's.")
    ] = None,
    time: Annotated[
        bool, Option("--time", help="If they agree, time both. `trigrad bench A B` has options.")
    ] = False,
    json: Json = False,
) -> None:
    """Compare two implementations, and find the line where they part.

    Exit status: 0 agree, 1 mismatch, 2 bad input, 3 inconclusive.
    """
    from ..core.support.jsonable import to_json
    from ..report.parity import render
    from ..report.terminal import console
    from ..verify.parity import parity as compare
    from .bench import exit_status

    with redirect_stdout(sys.stderr):  # the user's own prints must not spoil the result
        sides, found = find_sides(
            a, b, inputs=inputs, optimizers=optimizers, loss=loss, names=names
        )
        result, run = compare(*sides, steps=steps, **found), None
        if time and result.agree:
            run = _timed(sides, found)
    if json:
        print(to_json(result.to_dict() | ({"benchmark": run.to_dict()} if run else {})))
    else:
        console().print(render(result), soft_wrap=True)
        if run:
            console().print()
            console().print(str(run), soft_wrap=True)
    raise Exit(exit_status(run) if run else status_of(result.verdict))


def _timed(sides: list[Any], found: dict[str, Any]) -> Any:
    from ..bench.harness import benchmark
    from ..report.bench.terminal import progress_with_time_left

    calling = {name: value for name, value in found.items() if name != "optimizers"}
    with progress_with_time_left() as progress:
        return benchmark(*sides, progress=progress, **calling)


def find_sides(a: str, b: str, **options: str | None) -> tuple[list[Any], dict[str, Any]]:
    """Return the sides, and what each option names in their files: one thing, or a tuple."""
    find = _finder(a, b)
    sides = [find(a), find(b)]
    given = {key: [*map(find, text.split(","))] for key, text in options.items() if text}
    return sides, {key: x[0] if len(x) == 1 else tuple(x) for key, x in given.items()}


def _finder(*references: str) -> Callable[[str], Any]:
    """Each file runs once: a second run could draw other random weights."""
    load, files = cache(load_file), [reference.rpartition(":")[0] for reference in references]
    if not all(files):
        raise InputError("Give each side as FILE.py:NAME, as in: my.py:a my.py:b --inputs x")

    def find(reference: str) -> Any:
        file, _, name = reference.strip().rpartition(":")
        searched = [file] if file else [*dict.fromkeys(files)]
        known = {k: v for f in searched[::-1] for k, v in load(Path(f).resolve()).items()}
        if name not in known:
            public = (key for key in known if not key.startswith("_"))
            raise unknown(f"name in {' or '.join(searched)} called", name, public)
        return known[name]

    return find
