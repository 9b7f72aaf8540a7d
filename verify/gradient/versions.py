"""Check a function that is written against `xp`, and may have a version for each framework."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from .request import Function, Request
from .result import GradientCheck

FRAMEWORKS = {"torch": "PyTorch", "jax": "JAX"}


def check_versions(
    request: Request,
    name: str,
    gradient: Function | None,
    native: Mapping[str, Function],
    check: Callable[[Request], GradientCheck],
) -> GradientCheck:
    """Check the hand gradient against every version of f or, without one, each one's autodiff."""
    derivatives = request.derivatives or ({"grad": gradient} if gradient else {})
    if derivatives:
        versions = {"numpy": request.f} if request.f else {}
    else:
        versions = dict.fromkeys(FRAMEWORKS, request.f) if request.f else {}

    results = {}
    for framework, f in (versions | dict(native)).items():
        results[framework] = check(
            replace(request, f=f, framework=framework, derivatives=derivatives)
        )
        if results[framework].verdict == "wrong":
            break
    ranks = {"wrong": 0, "inconclusive": 1, "correct": 2}
    worst = min(results, key=lambda each: (ranks[results[each].verdict], results[each].digits))
    result = results[worst]

    about = [each for each in (results if result else [worst]) if each != "numpy"]
    frameworks = " and ".join(FRAMEWORKS[each] for each in about)
    notes = []
    if not derivatives:
        notes = [f"{name} has no hand-derived gradient, so this is autodiff by {frameworks}."]
    elif about:
        also = "also " * (len(about) < len(results) and bool(result))
        notes = [f"The hand-derived gradient was {also}checked against the f for {frameworks}."]
    calls = max(each.calls for each in results.values())  # they count on from one another
    return replace(result, calls=calls, notes=(*result.notes, *notes))
