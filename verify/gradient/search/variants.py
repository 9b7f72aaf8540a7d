"""Run the derivative on the dtype and strides that were given, and in the other ways it may meet.

By now it is verified on contiguous arrays, in float64 if it takes those. The same values held in
another way must give the same derivative, to within the rounding of their own dtype.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ...diagnosis import Diagnosis
from ..calling.conventions import CallFailed, Convention
from ..calling.derivatives import DerivativeFunction
from ..calling.operation import FlatOperation
from ..result import GradientCheck, Suspect, inconclusive, wrong
from .agreement import digits_of
from .coverage import Coverage
from .deviation import Deviation, compare_derivatives, same_values
from .mismatch import MOST_SUSPECTS, label, worst_first
from .point import PointCheck
from .screen import usual_sizes


@dataclass(frozen=True)
class StorageVariant:
    """Another way to run the same derivative."""

    name: str  # such as "float16 inputs"
    usual: str  # what it is compared with
    derivative: DerivativeFunction
    mistake: str


def check_variants(
    result: GradientCheck,
    here: PointCheck,
    near: PointCheck | None,
    coverage: Coverage,
    passed: list[StorageVariant],
) -> GradientCheck:
    """Return the result, with no more digits than the given dtype has, or else what is wrong."""
    operation, given = here.operation, here.claimed
    variants = as_given(given)
    if variants and not operation.runs_as_given:
        coverage.unchecked.append(f"{variants[-1].name}, which f refuses")
        variants = []
    for variant in variants:
        given, errors = variant.derivative, []
        for point in filter(None, (here, near)):
            deviation = compare_derivatives(point, given)
            if not deviation.wrong.any():
                errors.append(deviation.relative)
            elif point is here or same_values(operation, point.x, point.outputs, given.convention):
                return _describe(point, variant, deviation)
        digits = digits_of(max(min(errors), operation.eps_in(given.convention)))
        if result.digits and not digits:
            return inconclusive(
                f"The gradient is right with {variant.usual}, but with {variant.name} rounding "
                "hides even its first digit. Check at another point, or in a wider dtype."
            )
        result = replace(result, digits=min(result.digits, digits))
    coverage.checked.append(f"in {_dtype_name(operation, given.convention)}")
    coverage.checked += ["with the given strides"] * (given.convention.strides == "given")

    others = [] if passed else scattered(given)
    if len(others) > 1 and not compare_derivatives(here, all_at_once(others)).wrong.any():
        passed, others = others, []
    coverage.checked += [f"with {variant.name}" for variant in passed]
    for variant in others + expanded(given):
        deviation = compare_derivatives(here, variant.derivative)
        if not deviation.wrong.any():
            coverage.checked.append(f"with {variant.name}")
        elif not same_values(operation, here.x, here.outputs, variant.derivative.convention):
            coverage.unchecked.append(f"{variant.name}, with which f itself fails or changes")
        elif operation.is_built_in():  # nothing that the user wrote or gave is at fault
            remark = f"With {variant.name}, a backward of PyTorch's own fails or disagrees."
            result = replace(result, message=f"{result.message} {remark}")
        else:
            return _describe(here, variant, deviation)
    return result


def differs_as_given(here: PointCheck) -> DerivativeFunction | None:
    """Return the derivative on x as given, if that is not what it is on the stand-in for x."""
    variants = as_given(here.claimed) if here.operation.runs_as_given else []
    if not variants:
        return None
    deviation = compare_derivatives(here, variants[-1].derivative)
    return variants[-1].derivative if deviation.wrong.any() and not deviation.failure else None


def as_given(claimed: DerivativeFunction) -> list[StorageVariant]:
    """List what is left to try of x's own dtype and strides. The last is x exactly as given."""
    convention = claimed.convention
    variants = []
    if claimed.operation.arguments.eps > claimed.operation.eps_in(convention):
        convention = convention._replace(dtype=None)
        name = f"{_dtype_name(claimed.operation, convention)} inputs"
        variants.append(
            StorageVariant(name, "float64", replace(claimed, convention=convention), "precision")
        )
    if convention.strides != "given" and claimed.operation.arguments.is_strided:
        strided = replace(claimed, convention=convention._replace(strides="given"))
        variants.append(
            StorageVariant(
                "the strides of the given inputs", "contiguous inputs", strided, "strides"
            )
        )
    return variants


def scattered(given: DerivativeFunction) -> list[StorageVariant]:
    """List the strided tensors that PyTorch may hand over, and a backward pass must take."""
    operation, convention, variants = given.operation, given.convention, []
    if convention.adapter.name != "torch" or not operation.pulls_back:
        return []
    shapes = zip(operation.arguments.layout.shapes, operation.arguments.is_parameter, strict=True)
    if any(prod(shape) > 1 and not is_parameter for shape, is_parameter in shapes):
        strided = replace(given, convention=convention._replace(strides="scattered"))
        variants.append(StorageVariant("strided inputs", "contiguous inputs", strided, "strides"))
    if _upstream_has_strides(given):
        strided = replace(given, upstream_strides="scattered")
        name = "a strided upstream gradient"
        variants.append(StorageVariant(name, "a contiguous one", strided, "strides"))
    return variants


def all_at_once(variants: list[StorageVariant]) -> DerivativeFunction:
    """Return one run that has the strides of both the inputs and the upstream gradient."""
    first, last = variants[0].derivative, variants[-1].derivative
    return first if first is last else replace(last, convention=first.convention)


def expanded(given: DerivativeFunction) -> list[StorageVariant]:
    """List the upstream gradient whose entries all share one place in memory, if it can be sent."""
    operation = given.operation
    if operation.upstream is None or not _upstream_has_strides(given):
        return []
    parts = [operation.upstream[part.place] for part in operation.outputs.layout.parts]
    summed = operation.with_upstream(np.concatenate([part[:1].repeat(len(part)) for part in parts]))
    derivative = replace(given, operation=summed, upstream_strides="expanded")
    name = "the stride-0 upstream gradient that sum() sends"
    return [StorageVariant(name, "a contiguous one", derivative, "strides")]


def _upstream_has_strides(given: DerivativeFunction) -> bool:
    operation = given.operation
    is_tensor = given.convention.adapter.name == "torch" and operation.upstream is not None
    return is_tensor and any(prod(shape) > 1 for shape in operation.outputs.layout.shapes)


def _dtype_name(operation: FlatOperation, convention: Convention) -> str:
    dtypes = (convention.dtype or storage.dtype for storage in operation.arguments.storages)
    return " and ".join(dict.fromkeys(dtypes))


def _describe(point: PointCheck, variant: StorageVariant, found: Deviation) -> GradientCheck:
    operation, mistake = point.operation, variant.mistake
    subject = "The gradient" if operation.kind == "pair" else variant.derivative.role
    lead = f"{subject} is right with {variant.usual}, but"
    if mistake == "precision":
        hint = "Look for a branch on the dtype, or a step that cancels, overflows or underflows."
    elif point.claimed.convention.adapter.name == "torch":
        hint = "Call .contiguous() before view(), a write in place, or code that reads raw memory."
    else:
        hint = "Look for code that reads raw memory, such as ravel('K') or a compiled routine."
    if found.failure:
        sentence = f"{lead} fails with {variant.name}. {found.failure}\n{hint}"
        return wrong(Diagnosis(mistake, sentence))

    named = ()
    if point.jacobian.matrix is not None:
        tables = found.got, found.expected, found.tolerance
        named = worst_first(
            Suspect(*label(operation, int(i), int(j)), *(float(table[i, j]) for table in tables))
            for i, j in np.argwhere(found.wrong)[:MOST_SUSPECTS]
        )
    if mistake == "precision" and not np.isfinite(found.got).all():
        mistake = "not_finite"
        hint = "It is not finite there: look for an intermediate value that overflows that dtype."
    return wrong(Diagnosis(mistake, f"{lead} wrong with {variant.name}. {hint}"), named)


def check_forward_mode(
    result: GradientCheck, here: PointCheck, coverage: Coverage
) -> GradientCheck:
    """A torch Function's own jvp must agree with its backward, which is now known to be right."""
    operation = here.operation
    is_torch = operation.kind == "autodiff" and operation.reference.adapter.name == "torch"
    if not is_torch or "forward" not in operation.own_rules:
        return result
    line = here.random_line(usual_sizes(here.x))
    try:
        pushed = operation.weighted(here.claimed.push(here.x, line.direction))
    except CallFailed as failure:
        coverage.unchecked.append(f"forward mode, which raises {type(failure.error).__name__}")
        return result
    pulled = here.jacobian.along(line)
    if np.all(np.abs(pushed - pulled.value) <= 10 * pulled.tolerance(here.f.rounding(here.value))):
        coverage.checked.append("in forward mode")
        return result
    sentence = (
        "The backward pass is right, but the jvp for forward mode is not: along a random "
        f"direction it gives {pushed[0]:.6g}, where the derivative is {pulled.value[0]:.6g}."
    )
    return wrong(Diagnosis("other", sentence))
