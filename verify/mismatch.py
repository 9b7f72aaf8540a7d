"""A failed check, put into words: where it failed, who is at fault and the likely mistake."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..backends.checks.reference import Expected
from ..core.support.nests import named_leaves
from ..core.support.table_objective import TableObjective
from ..core.support.updates import is_plain
from ..fitting.problem import Problem
from .diagnosis import Diagnosis, diagnose
from .dispute import DerivativeBounds, settle
from .update_tolerance import StepInputs

Check = Literal["gradient", "update", "loop", "loss"]
FLOAT32 = Diagnosis("subtle", "It is right to 7 digits or fewer, as if worked in float32.")


@dataclass(frozen=True)
class Mismatch:
    step: int  # how many steps had been taken, in the descent that `where` names
    where: str
    backend: str
    check: Check
    parameter: str
    index: int  # of that parameter in θ
    value: float
    expected: float
    allowance: float  # the tolerance, under the name that saved results give it
    mistake: str
    explanation: str

    def __str__(self) -> str:
        return (
            f"First mismatch at step {self.step:,} of {self.where}: {self.backend}'s {self.check}, "
            f"parameter {self.parameter}. It is {self.value:.16g} and should be "
            f"{self.expected:.16g}, within {self.allowance:.1e}. {self.explanation}"
        )


class Mismatched(Exception):
    """Carries a mismatch out of the checks of one backend."""

    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch = mismatch


class Place(NamedTuple):
    step: int
    where: str


class Gap(NamedTuple):
    """Two vectors that should agree."""

    value: np.ndarray
    right: np.ndarray
    tolerance: np.ndarray

    @property
    def size(self) -> np.ndarray:
        return np.abs(self.value - self.right)

    @property
    def worst(self) -> int:
        return int(np.argmax(np.nan_to_num(self.size / self.tolerance, nan=np.inf)))

    @property
    def is_tolerated(self) -> bool:
        return bool(np.all(self.size <= self.tolerance))


@dataclass(frozen=True)
class MismatchWriter:
    problem: Problem
    backend: str
    place: Place

    def of_gradient(self, gap: Gap, at: Expected) -> Mismatched:
        """The reference may itself be the wrong one, so first compare it with plain autodiff."""
        reference, theta = at.reference, at.theta.astype(np.float64)
        others = [other for other in reference.autodiff if other is not reference.evaluator]
        others.sort(key=lambda other: other.name != self.backend)  # the backend's own first
        backend, reason = self.backend, ""
        if others:
            dispute = gap._replace(value=reference.gradient(theta, others[0]))
            if not dispute.is_tolerated:
                entry = dispute.worst
                decision = settle(at, others[0], entry, dispute.tolerance[entry])
                if decision.is_reference_wrong:
                    backend, reason = reference.evaluator.name, decision.reason
                    gap = Gap(dispute.right, dispute.value, dispute.tolerance)
                elif (
                    self.backend == others[0].name or gap._replace(right=dispute.value).is_tolerated
                ):
                    reason = decision.reason
                    if not _looks_like_float32(gap, at.rounding.size.max(), at):
                        return self.of("gradient", gap, Diagnosis("other", reason))
                gap, theta = self._in_model_parameters(gap, theta)
        is_float32 = _looks_like_float32(gap, at.rounding.size.max(), at)
        found = FLOAT32 if is_float32 else self._diagnose(gap, theta, at)
        why = Diagnosis(found.mistake, f"{reason} {found.sentence}".strip())
        return self.of("gradient", gap, why, backend)

    def require_subgradients(self, gap: Gap, at: Expected) -> None:
        """At a kink, any derivative between the two one-sided ones is valid, and no other."""
        entry = int(np.argmax(gap.size))
        bounds, size = DerivativeBounds.measure(at, entry), gap.size[entry]
        if not all(bounds.allow(claim[entry], size / 100) for claim in gap[:2]):
            narrow = np.where(np.arange(len(gap.size)) == entry, size / 100, gap.tolerance)
            raise self.of_gradient(gap._replace(tolerance=narrow), at)

    def of_update(self, gap: Gap, at: Expected, step: StepInputs) -> Mismatched:
        if is_plain(step.optimizer):
            return self.of("update", gap, self._why_update(gap, at, step.lr))
        why = Diagnosis(
            "other", "The gradient is right, but the update is not the rule's in NumPy."
        )
        return self.of("update", gap, why, name=self._name_in_step(gap.worst, step))

    def of(
        self, check: Check, gap: Gap, why: Diagnosis, backend: str | None = None, name: str = ""
    ) -> Mismatched:
        worst = gap.worst
        mismatch = Mismatch(
            step=self.place.step,
            where=self.place.where,
            backend=backend or self.backend,
            check=check,
            parameter=name or ("J" if check == "loss" else self.problem.parameter_name(worst)),
            index=worst,
            value=float(gap.value[worst]),
            expected=float(gap.right[worst]),
            allowance=float(gap.tolerance[worst]),
            mistake=why.mistake,
            explanation=why.sentence,
        )
        return Mismatched(mismatch)

    def _name_in_step(self, entry: int, step: StepInputs) -> str:
        """Name an entry of θ and the optimizer's state, joined."""
        for name, leaf in [("", step.theta), *named_leaves(step.state, "state")]:
            if entry < leaf.size:
                if leaf.shape != step.theta.shape:
                    return name
                return self.problem.parameter_name(entry) + f" ({name})" * bool(name)
            entry -= leaf.size
        raise IndexError(entry)

    def _why_update(self, gap: Gap, at: Expected, lr: float) -> Diagnosis:
        theta = at.theta.astype(np.float64)
        if np.array_equal(gap.value, theta):
            return Diagnosis(
                "other", "The gradient is right, but a run of one step leaves θ as it is."
            )
        if len(theta) <= 200:
            one_by_one = theta.copy()
            for j in range(len(theta)):
                one_by_one[j] -= lr * at.reference.gradient(one_by_one)[j]
            if np.all(np.abs(gap.value - one_by_one) <= 1000 * gap.tolerance):
                why = "The update is not simultaneous: later entries see earlier ones move."
                return Diagnosis("other", why)
        if _looks_like_float32(gap, np.abs(gap.right).max(), at):
            return FLOAT32
        implied = Gap((theta - gap.value) / lr, at.gradient, gap.tolerance / lr)
        found = self._diagnose(implied, theta, at)
        why = f"The step does not follow the backend's own gradient. {found.sentence}"
        return Diagnosis(found.mistake, why)

    def _diagnose(self, gap: Gap, theta: np.ndarray, at: Expected) -> Diagnosis:
        names, rows = self.problem.parameter_name, at.reference.rows
        blocks = {part.name: part.indices for part in self.problem.layout.parts}
        return diagnose(*gap, theta, rows=rows, names=names, blocks=blocks, symbol="θ")

    def _in_model_parameters(self, gap: Gap, theta: np.ndarray) -> tuple[Gap, np.ndarray]:
        """Undo θ = Pφ, which smears a fault in one of the model's entries over several of φ's."""
        objective = self.problem.objective
        if not isinstance(objective, TableObjective) or objective.model_loss.preconditioner is None:
            return gap, theta
        loss = objective.model_loss
        inverse = np.linalg.pinv(loss.preconditioner.T, rtol=1e-15)
        value, right = (loss.times_first_part(inverse, vector, np) for vector in gap[:2])
        undone = Gap(value, right, loss.times_first_part(np.abs(inverse), gap.tolerance, np))
        if loss.scale is not None:
            undone = Gap(*np.array(undone) / loss.scale)
        return (gap, theta) if undone.is_tolerated else (undone, loss.model_theta(theta, np))


def _looks_like_float32(gap: Gap, size: float, at: Expected) -> bool:
    """Errors of about float32's rounding, in most entries, that no single factor explains."""
    error = gap.value - gap.right
    unexplained = error - gap.right * (error @ gap.right) / (gap.right @ gap.right)
    worst = np.abs(error).max()
    widespread = np.mean(np.abs(unexplained) > 1e-3 * worst) > 0.5
    return bool(at.theta.dtype == np.float64 and widespread and 1e-9 * size < worst < 2e-5 * size)
