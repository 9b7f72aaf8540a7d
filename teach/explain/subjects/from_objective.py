"""An Objective at its start, or at another point, as a subject to explain."""

import inspect
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ....backends.adapters import Adapter
from ....backends.checks.evaluation import frameworks_of
from ....backends.registry import build, find_backend
from ....core.layout import Array, StructureError
from ....core.objective import Objective
from ....core.support.errors import InputError
from ....core.support.usercode import parameter_names, underlying, with_xp
from ..autograd.recorder import record
from .subject import Derivation, Scope, Subject, Worked, read_vector
from .worked import source_code, watched

MOST_PARAMETERS = 2000


def objective_subject(objective: Objective, at: Any) -> Subject:
    if missing := {"torch", "jax"} - {*frameworks_of(objective)}:
        raise InputError(
            f"explain needs both frameworks, and {objective.name} has neither a `function` nor a "
            f"native `{missing.pop()}` version. Write one."
        )
    objective, layout = objective.astype(np.float64), objective.layout
    require_few(layout.size, "Give the function a smaller start.")
    entries = [*map(layout.entry_name, range(layout.size))]
    if at is not None and not isinstance(at, str):
        with suppress(StructureError, TypeError, ValueError):  # then it must be flat
            at = layout.flatten(at)
    theta = objective.initial_theta() if at is None else read_vector(at, entries, "--at")
    functions = [f for f in (objective.function, objective.torch, objective.jax) if f]
    args, gradient = objective.arguments(), objective.gradient

    def function(variables: Scope, constants: Scope, framework: Adapter) -> list[Array]:
        own = with_xp(objective.for_framework(framework.name).function, framework.xp)
        return [own(layout.nest([*variables.values()]), *constants.values())]

    def work(theta: np.ndarray) -> list[Worked]:
        return watched(gradient, lambda: objective.hand_gradient(theta, *args)) if gradient else []

    given = [name for name in parameter_names(functions[0])[1:] if name != "xp"][: len(args)]
    names = given if len(given) == len(args) else [f"args[{n}]" for n in range(len(args))]
    explained = [*functions[:1], *filter(None, [gradient])]
    text = "\n\n".join(filter(None, (inspect.getdoc(underlying(f)) for f in explained)))
    subject = Subject(
        title=f"{objective.name} at {'its start' if at is None else 'the given point'}",
        outputs=["F" if "J" in entries else "J"],
        function=function,
        variables={part.name: theta[part.place].reshape(part.shape) for part in layout.parts},
        constants=dict(zip(names, args, strict=True)),
        entries=entries,
        hand=Derivation(text, work=work, code=source_code([*functions, *explained[1:]])),
    )
    return tried_out(subject, objective.replace(start=layout.unflatten(theta)))


def require_few(parameters: int, advice: str) -> None:
    if parameters > MOST_PARAMETERS:
        raise InputError(
            f"{parameters:,} parameters are too many to follow; the limit is {MOST_PARAMETERS:,}. "
            + advice
        )


def tried_out(subject: Subject, objective: Objective) -> Subject:
    """Return the subject with its hand gradient. Building a trainer names any line that fails."""
    if not np.isfinite(build(find_backend("torch", "plain"), objective).loss(subject.point)):
        raise InputError(f"{objective.name} is not finite at this point. Choose another with --at.")
    record(subject)  # refuses a long function before JAX compiles it
    build(find_backend("jax", "plain"), objective)
    if objective.gradient is None:
        return subject
    gradient = build(find_backend("numpy", "plain"), objective).gradient(subject.point)
    return replace(subject, hand=replace(subject.hand, matrices={1: gradient[None]}))
