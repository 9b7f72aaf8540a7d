"""Where two gradients of one loss differ, let the loss's own values decide which is wrong."""

from typing import NamedTuple

import numpy as np

from ..backends.adapters import adapter
from ..backends.checks.evaluation import Evaluator
from ..backends.checks.reference import Expected
from .gradient import derivative_bounds

NAMES = {"numpy": "The hand gradient", "torch": "PyTorch's autodiff", "jax": "JAX's autodiff"}
XLA_AT_FAULT = " Without `jit` it gives another answer, so the fault is in XLA's compiler."


class DerivativeBounds(NamedTuple):
    """An interval that holds one entry of the true gradient. At a kink, it spans both sides."""

    low: float
    high: float

    @classmethod
    def measure(cls, at: Expected, entry: int) -> "DerivativeBounds":
        theta = at.theta.astype(np.float64)
        return cls(*derivative_bounds(at.reference.loss, theta, np.arange(len(theta)) == entry))

    def allow(self, derivative: float, slack: float) -> bool:
        return bool(self.low - slack <= derivative <= self.high + slack)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


class Decision(NamedTuple):
    is_reference_wrong: bool  # otherwise the other gradient is
    reason: str


def settle(at: Expected, other: Evaluator, entry: int, slack: float) -> Decision:
    """Decide between the reference and a framework's plain autodiff, which differ in this entry."""
    reference, theta = at.reference, at.theta
    ours, theirs = NAMES[reference.evaluator.name], NAMES[other.name]
    value, their_value = reference.loss(theta), reference.loss(theta, other)
    if abs(value - their_value) > 1e-6 * (abs(value) + np.abs(theta) @ at.rounding.size):
        return Decision(
            False,
            f"In {other.name} the function itself has another value here: {their_value:.10g}, "
            f"and not {value:.10g}.",
        )
    claims = at.gradient[entry], reference.gradient(theta, other)[entry]
    bounds = DerivativeBounds.measure(at, entry)
    ours_fits, theirs_fits = (bounds.allow(claim, slack) for claim in claims)
    if not (ours_fits or theirs_fits):
        return Decision(
            True,
            f"{theirs} is wrong here too: the loss's own values give {bounds.middle:.6g}.",
        )
    if ours_fits != theirs_fits:
        wrong, right = (theirs, ours) if ours_fits else (ours, theirs)
        reason = (
            f"{wrong} is wrong: the loss's own values agree with {right.replace('The', 'the')}."
        )
        if wrong != NAMES["numpy"]:
            faulty = other if ours_fits else reference.evaluator
            reason += _likely_cause(at, faulty, entry, claims[ours_fits])
        return Decision(theirs_fits, reason)

    # The values cannot tell them apart, so ask the third gradient, if there is one.
    reason = f"{ours} and {theirs} differ by less than the loss's own values can show"
    for third in reference.autodiff:
        if third.name not in (other.name, reference.evaluator.name):
            gaps = np.abs(np.subtract(claims, reference.gradient(theta, third)[entry]))
            nearer = "the first" if gaps[0] < gaps[1] else "the second"
            return Decision(
                gaps[0] >= gaps[1], f"{reason}; {NAMES[third.name]} agrees with {nearer}."
            )
    return Decision(reference.evaluator.name == "numpy", f"{reason}, so either may be at fault.")


def _likely_cause(at: Expected, autodiff: Evaluator, entry: int, derivative: float) -> str:
    uncompiled = Evaluator(at.reference.objective, adapter(autodiff.name), jit=False)
    if abs(at.reference.gradient(at.theta, uncompiled)[entry] - derivative) > at.tolerance()[entry]:
        return XLA_AT_FAULT
    if not np.isfinite(derivative):
        return " Look in the loss for a root or norm at 0, or a `where` over such a value."
    return (
        " Autodiff errs where θ lies on kinks that cancel, as in max(z, 0) + log1p(e^−|z|) at "
        "z = 0, and where the loss stops a gradient or has a derivative rule of its own."
    )
