"""The cross-check of a function's value and derivatives.

With fixed random weights u and a direction v, every derivative says something about the gradient
of one number. A Jacobian gives uᵀJ = ∇(u·f), a JVP gives u·Jv = ∇(u·f)·v, and a Hessian product
is ∇(∇f·v). So the reference and the tolerance of `compare` serve for them all.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import chain, permutations
from typing import Any

import numpy as np

from ...backends.adapters import Adapter, adapter, adapter_of
from ...backends.checks.evaluation import Evaluator, frameworks_of
from ...backends.checks.reference import Expected, Reference, displacements
from ...backends.checks.tolerance import UNKNOWN_SUM, Rounding
from ...core.layout import Nest
from ...core.objective import Objective
from ...core.support.constants import EPS
from ...core.support.errors import InputError
from ...core.support.nests import map_arrays
from ...core.support.usercode import blame, source_file, with_xp
from .base import disagreement, flat, leaves, worst_entry

PLACES = ("At the start", "Near the start")
ARGS = "Pass arrays in `args`, not in a closure, so that each run gets its own type and precision."


@dataclass(frozen=True)
class Sample:
    """Where a function is timed and checked."""

    points: list[np.ndarray]  # the start, and a generic θ nearby: zeros or an optimum hide faults
    direction: np.ndarray  # v
    weights: list[np.ndarray]  # u, in the shapes of the outputs
    is_number: bool

    @property
    def outputs(self) -> int:
        return sum(u.size for u in self.weights)


def sample_of(objective: Objective, seed: int) -> Sample:
    """Call the function, in the first framework that can, to see what it returns."""
    start, causes = objective.initial_theta().astype(objective.dtype), []
    for name in _versions(objective):
        try:
            output = _evaluate(objective, name, start)
            break
        except Exception as error:
            causes.append(blame(error, source_file(objective.for_framework(name).function)))
    else:
        raise InputError(f"{objective.name} fails at its start. {max(causes, key=len)}\n{ARGS}")
    arrays = [adapter_of(leaf).to_numpy(leaf) for leaf in leaves(output)]
    if not arrays or any(a.dtype.kind != "f" or not a.size for a in arrays):
        raise InputError(
            f"{objective.name} must return real floating numbers, as an array or a nest of "
            f"arrays, but returns {output!r:.60}."
        )
    if not np.isfinite(flat(output)).all():
        raise InputError(f"{objective.name} is not finite at its start. Choose another start.")
    if disagreement(flat(_evaluate(objective, name, start)), flat(output), (), np.float32, 0):
        raise InputError(
            f"{objective.name} gives another value each time, so no answer can be checked. "
            "Draw any random numbers once, and pass them in `args`."
        )

    points = [start]
    for theta in displacements(objective, start):
        with suppress(Exception):
            if np.isfinite(flat(_evaluate(objective, name, theta))).all():
                points.append(theta)
                break
    rng, is_number = np.random.default_rng(seed), leaves(output)[0] is output and not arrays[0].ndim
    weights = [np.ones(()) if is_number else rng.standard_normal(a.shape) for a in arrays]
    return Sample(points, rng.standard_normal(len(start)).astype(start.dtype), weights, is_number)


def version_of(objective: Objective, framework: Adapter) -> Callable[..., Nest]:
    """Return f(params, *args), as this framework runs it."""
    return with_xp(objective.for_framework(framework.name).function, framework.xp)


class FunctionCheck:
    def __init__(self, objective: Objective, sample: Sample) -> None:
        self._objective, self._sample = objective, sample
        self._other_function = cache(self._other_function)
        self._trusted = cache(self._trusted)

    @np.errstate(all="ignore")
    def mismatch(self, framework: str | None, operation: str, answers: list[Any]) -> str | None:
        if operation == "value":
            return self._wrong_value(framework, answers)
        if framework and (fault := self._other_function(framework)):
            return fault
        source, expected = self._trusted(2 if operation == "hvp" else 1)
        if not expected:
            return source
        what = {"jacfwd": "uᵀJ", "jacrev": "uᵀJ", "jvp": "u·Jv", "hvp": "Hv"}.get(operation)
        for place, point, answer in zip(PLACES, expected, answers, strict=False):
            if fault := self._gap(point, answer, along=operation == "jvp"):
                return f"{place}, its {what or 'gradient'} differs from that of {source}. {fault}"
        return None

    def _gap(self, point: Expected, answer: np.ndarray, along: bool = False) -> str | None:
        def fault() -> str | None:
            compared = answer, point.gradient, point.tolerance()
            if along:
                u, v = flat(self._sample.weights), self._sample.direction
                compared = np.c_[[u @ answer, point.gradient @ v, point.tolerance() @ np.abs(v)]]
            return worst_entry(*compared) if point.is_finite else None

        if fault():
            point.refine()
        return fault()

    def _other_function(self, framework: str) -> str | None:
        """Say if a native version has other values than the objective's definition."""
        if not getattr(self._objective, framework, None):
            return None
        values = [flat(_evaluate(self._objective, framework, x)) for x in self._sample.points]
        return self._wrong_value(framework, values)

    def _wrong_value(self, framework: str | None, values: list[np.ndarray]) -> str | None:
        objective, points = self._objective, self._sample.points
        terms = _most_entries(objective)
        definitions = [(f"{name}=", objective, name) for name in frameworks_of(objective)]
        if objective.function:  # it is the definition; without it, the native versions all are
            plain = objective.replace(torch=None, jax=None)
            definitions = [(objective.name, plain, name) for name in _versions(plain)]
        for label, definition, name in definitions:
            try:
                exact = [flat(_evaluate(definition, name, theta)) for theta in points]
            except Exception:  # it is written for another framework, or that one is missing
                continue
            for place, theta, value, right in zip(PLACES, points, values, exact, strict=False):
                probes = (flat(_evaluate(definition, name, x, x.dtype)) for x in _probes(theta))
                if fault := disagreement(value, right, probes, objective.dtype, terms):
                    return f"{place}, the {framework} value differs from that of {label}. {fault}"
            if objective.function:
                break
        return None

    def _trusted(self, order: int) -> tuple[str, list[Expected]]:
        """Find a gradient that another source confirms or, failing that, finite differences do.

        Return its name and its values; or why there is none, and nothing.
        """
        from ...verify.gradient import check_gradient

        frameworks, sources = frameworks_of(self._objective), {}

        def consult(label: str, name: str, framework: Callable[[str], Adapter] = adapter) -> None:
            with suppress(Exception):  # that framework's own cells will say why it fails
                if not self._other_function(name):
                    points = self._expected(framework(name), order)
                    if any(point.is_finite for point in points):
                        sources[label] = points

        for name in frameworks:
            consult(f"{name}'s reverse mode", name)
        if order == 1 and not sources and "jax" in frameworks:  # as for a `while_loop`
            consult("jax's forward mode", "jax", _in_forward_mode)
        if order == 1 and self._objective.gradient and self._sample.is_number:
            consult("the hand gradient", "numpy")
        if not sources:
            raise InputError("No framework gives a finite derivative to compare it with.")
        for (label, points), (_, others) in permutations(sources.items(), 2):
            if not any(self._gap(p, q.gradient) for p, q in zip(points, others, strict=True)):
                return label, points
        why = ""
        for label, points in sources.items():
            reference, theta = points[0].reference, points[-1].theta.astype(np.float64)
            found = check_gradient(reference.loss, reference.gradient, theta, max_calls=300)
            if found.verdict != "wrong":
                return label, points
            why = f"Finite differences contradict {label}. {found.message}"
        return why, []

    def _expected(self, framework: Adapter, order: int) -> list[Expected]:
        objective, name, sample = self._objective, framework.name, self._sample
        layout, function = objective.layout, version_of(objective, framework)

        def weighted(params: Nest, u: list[Any], v: list[Any], *args: Any) -> Any:
            return _dot(leaves(function(params, *args)), u)

        def along_v(params: Nest, u: list[Any], v: list[Any], *args: Any) -> Any:
            def f(x: list[Any]) -> list[Any]:
                return [function(layout.nest(x), *args)]

            _, pull_back = framework.backward(f, layout.leaves(params), differentiable=True)
            return _dot(pull_back(u), v)

        args = (sample.weights, layout.split(sample.direction), *objective.args)
        if name == "numpy":
            number = objective
        else:
            native = {name: weighted if order == 1 else along_v}
            number = Objective(None, objective.start, args=args, **native).astype(objective.dtype)
        reference = Reference(number, Evaluator(number, framework, jit=False))
        size = np.zeros(layout.size)  # a first estimate of the rounding, filled in below
        estimate = Rounding(0 * size, size, 1, objective.dtype)
        points = [Expected(reference, theta, estimate) for theta in sample.points]
        size += np.nan_to_num(np.abs([p.gradient for p in points]), posinf=0).max(axis=0)
        return points


def _in_forward_mode(name: str) -> Adapter:
    """Return JAX's adapter, made to take a gradient by a pass for each input."""
    framework = copy(adapter(name))

    def gradient(function: Any, x: Any) -> Any:
        from jax.lax import map as one_at_a_time

        places = framework.xp.arange(len(x))
        return one_at_a_time(lambda i: framework.jvp(function, x, 0 * x + (places == i))[1], places)

    framework.gradient = gradient
    return framework


def _versions(objective: Objective) -> list[str]:
    return [*(["numpy"] if objective.function else []), *frameworks_of(objective)]


def _evaluate(objective: Objective, name: str, theta: np.ndarray, dtype: Any = np.float64) -> Nest:
    """Return the function's output, with no transformation or compiler."""
    framework, objective = adapter(name), objective.astype(dtype)
    function = framework.in_precision(version_of(objective, framework), objective.dtype)
    given = objective.layout.unflatten(theta.astype(dtype)), *objective.arguments()
    with framework.settings(), adapter("numpy").settings():
        return function(*map_arrays(framework.from_numpy, given))


def _probes(theta: np.ndarray) -> np.ndarray:
    """Far enough to stir up the rounding of the function's own formulas, such as eˣ − 1."""
    step = max(4 * np.finfo(theta.dtype).eps, UNKNOWN_SUM * EPS) * np.maximum(np.abs(theta), 1)
    moves = step * np.random.default_rng(0).choice([-1.0, 1.0], (4, len(theta)))
    return (theta + np.vstack([moves, -moves])).astype(theta.dtype)


def _most_entries(objective: Objective) -> int:
    shapes = (leaf.shape for leaf in leaves(objective.args) if isinstance(leaf, np.ndarray))
    return max([objective.layout.size, *chain(*shapes)])


def _dot(arrays: list[Any], weights: list[Any]) -> Any:
    return sum((array * weight).sum() for array, weight in zip(arrays, weights, strict=True))
