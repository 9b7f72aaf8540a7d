"""`trigrad check`."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from .flags import READING, Json, given, with_flags
from .status import status_of

if TYPE_CHECKING:
    from ..verify.gradient import GradientCheck
    from ..verify.gradient.script import Script


@with_flags(*READING)
def check(
    reference: Annotated[
        str,
        Argument(
            metavar="FILE.py:NAME",
            help="A function, a module, a trigrad.Objective, a trigrad.Model or an exercise.",
        ),
    ],
    table: Annotated[
        str | None, Argument(help="For a model: the rows to check on. Default: made-up ones.")
    ] = None,
    grad: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The gradient or Jacobian, or True if the function returns (value, gradient). "
            "Leave it out to check a PyTorch or JAX backward pass.",
        ),
    ] = None,
    at: Annotated[
        str | None,
        Option(
            metavar="POINT",
            help="Numbers such as 1,2.5 or [[1,2],[3,4]], names in the file such as x,w,b, "
            "or a .npy file.",
        ),
    ] = None,
    args: Annotated[
        str | None, Option(metavar="LIST", help="The other arguments: names or numbers, as X,y,0.1")
    ] = None,
    wrt: Annotated[int, Option(help="The point's position among the arguments, from 0.")] = 0,
    bounds: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="Never call outside these, such as 0,inf.")
    ] = None,
    jvp: Annotated[
        str | None, Option(metavar="NAME", help="In place of --grad: (x, v) -> Jv.")
    ] = None,
    vjp: Annotated[
        str | None, Option(metavar="NAME", help="In place of --grad: (x, u) -> uJ.")
    ] = None,
    backward: Annotated[
        str | None,
        Option(
            metavar="NAME", help="In place of --grad: (upstream, cache) -> a gradient per input."
        ),
    ] = None,
    order: Annotated[int, Option(help="2 also checks a framework's double backward.")] = 1,
    max_calls: Annotated[int | None, Option(help="The most calls of the function.")] = None,
    seed: Annotated[int, Option(help="For random directions and made-up data.")] = 0,
    json: Json = False,
    **reading: Any,
) -> None:
    """Verify a hand-written derivative.

    Exit status: 0 correct, 1 wrong, 2 bad input, 3 inconclusive.
    """
    from ..core.support.jsonable import to_json
    from ..report.check import render_check
    from ..report.terminal import console
    from ..verify.gradient.script import Script, check_script

    derivatives = {"grad": grad, "jvp": jvp, "vjp": vjp, "backward": backward}
    reading = given(reading)
    where = {"at": at, "args": args, "bounds": bounds, "table": table, "max_calls": max_calls}
    has_options = any([*derivatives.values(), *where.values(), reading, wrt, order != 1])
    with redirect_stdout(sys.stderr):  # the user's own prints must not spoil the result
        script = Script(reference)
        result = _check_exercise(script, seed)
        if result is None or (result and has_options):  # no option can pass an exercise that fails
            result = check_script(
                script,
                derivatives=derivatives,
                reading=reading,
                wrt=wrt,
                order=order,
                seed=seed,
                **where,
            )
    if json:
        print(to_json(result.to_dict()))
    else:
        console().print(render_check(result))
    raise Exit(status_of(result.verdict))


def _check_exercise(script: "Script", seed: int) -> "GradientCheck | None":
    from ..core.support.errors import whole_number
    from ..teach.exercises.catalogue import exercise_of

    if (exercise := exercise_of(script.subject, script.file)) is None:
        return None
    from ..teach.exercises.answer import check_answer
    from ..teach.exercises.tasks import find_task

    task = find_task(exercise.name, whole_number("seed", seed, 0))
    return check_answer(task, script.subject, script.names)
