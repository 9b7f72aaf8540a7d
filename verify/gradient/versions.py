"""Check an `Objective`, or a model's loss: a function that may have a version per framework."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ...core.objective import Objective
from ...core.support.errors import InputError, MissingFramework, TrigradError
from .calling.signatures import takes_xp
from .request import Function, Request
from .result import GradientCheck

Check = Callable[[Request], GradientCheck]

FRAMEWORKS = {"torch": "PyTorch", "jax": "JAX"}
RANKS = {"wrong": 0, "inconclusive": 1, "correct": 2}


def check_objective(request: Request, check: Check) -> GradientCheck:
    objective: Objective = request.f
    if request.wrt != 0:
        raise InputError(
            "An Objective is always checked with respect to its params. Leave wrt out."
        )
    layout, x = objective.layout, objective.start if request.x is None else request.x
    request = replace(
        request,
        f=objective.function,
        x=layout.unflatten(layout.flatten(x).astype(float)),
        args=request.args or objective.arguments(),
        symbol=layout.name,
    )
    native = {name: f for name in FRAMEWORKS if (f := getattr(objective, name))}
    return check_versions(request, objective.name, objective.gradient, native, check)


def check_versions(
    request: Request,
    name: str,
    gradient: Function | None,
    native: Mapping[str, Function],
    check: Check,
) -> GradientCheck:
    """Check the hand gradient against every version of f or, without one, each one's autodiff."""
    derivatives = request.derivatives or ({"grad": gradient} if gradient else {})
    shared = dict.fromkeys(["numpy"] if derivatives else FRAMEWORKS, request.f) if request.f else {}
    results: dict[str, GradientCheck] = {}
    skipped: dict[str, TrigradError] = {}
    for each, f in (shared | dict(native)).items():
        framework = None if each == "numpy" else each
        try:
            results[each] = check(
                replace(request, f=f, framework=framework, derivatives=derivatives)
            )
        except MissingFramework as error:
            skipped[each] = error
        except InputError as error:
            if each == "numpy" or each in native or takes_xp(f):
                raise
            skipped[each] = error  # it was never promised to run in this framework
        if each in results and results[each].verdict == "wrong":
            break
    if not results:
        raise next(iter(skipped.values()))

    worst = min(results, key=lambda each: (RANKS[results[each].verdict], results[each].digits))
    result = results[worst]
    about = " and ".join(FRAMEWORKS[e] for e in (results if result else [worst]) if e != "numpy")
    notes = [f"Not checked in {FRAMEWORKS[each]}, where f does not run." for each in skipped]
    if not derivatives:
        whose = f"{name} has no hand-derived gradient, so this is autodiff by {about}."
        result = replace(result, message=f"{whose} {result.message}")
    elif about:
        also = "also " if result and "numpy" in results else ""
        notes.append(
            f"The hand-derived gradient was {also}compared with the f written for {about}."
        )
    calls = max(each.calls for each in results.values())  # each counts on from the one before
    return replace(result, calls=calls, notes=(*result.notes, *notes))
