"""A failed check, put into words: where it failed, who is at fault and the likely mistake."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..fitting.problem import Problem
from .diagnosis import Diagnosis, blocks_of, diagnose
from .reference import Expected, autodiff_witness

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
    allowance: float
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
    """Two vectors that are further apart than is allowed."""

    value: np.ndarray
    right: np.ndarray
    allowance: np.ndarray


@dataclass(frozen=True)
class Accusation:
    problem: Problem
    backend: str
    place: Place

    def of_gradient(self, gap: Gap, at: Expected) -> Mismatched:
        theta, backend, preface = at.theta.astype(np.float64), self.backend, ""
        # The reference is itself derived by hand. Autodiff of the loss settles who is wrong.
        if self.problem.model.has_gradient and (witness := autodiff_witness()):
            autodiff = at.reference.gradient(theta, witness)
            if not np.isfinite(autodiff).all():
                preface = "Autodiff gives NaN here: look in the loss for a root, norm or `where`. "
            elif np.any(np.abs(autodiff - gap.right) > gap.allowance):
                gap, theta = self._unmixed(Gap(gap.right, autodiff, gap.allowance), theta)
                backend = "numpy"
                preface = "The hand gradient is not what autodiff makes of the loss. "
        is_float32 = _looks_like_float32(gap, at.rounding.size.max(), at)
        found = FLOAT32 if is_float32 else self._diagnose(gap, theta, at)
        return self.of("gradient", gap, Diagnosis(found.mistake, preface + found.sentence), backend)

    def of_update(self, gap: Gap, at: Expected, lr: float) -> Mismatched:
        return self.of("update", gap, self._why_update(gap, at, lr))

    def of(self, check: Check, gap: Gap, why: Diagnosis, backend: str | None = None) -> Mismatched:
        excess = np.nan_to_num(np.abs(gap.value - gap.right) / gap.allowance, nan=np.inf)
        worst = int(np.argmax(excess))
        mismatch = Mismatch(
            step=self.place.step,
            where=self.place.where,
            backend=backend or self.backend,
            check=check,
            parameter="J" if check == "loss" else self.problem.parameter_names()[worst],
            index=worst,
            value=float(gap.value[worst]),
            expected=float(gap.right[worst]),
            allowance=float(gap.allowance[worst]),
            mistake=why.mistake,
            explanation=why.sentence,
        )
        return Mismatched(mismatch)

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
            if np.all(np.abs(gap.value - one_by_one) <= 1000 * gap.allowance):
                why = "The update is not simultaneous: later entries see earlier ones move."
                return Diagnosis("other", why)
        if _looks_like_float32(gap, np.abs(gap.right).max(), at):
            return FLOAT32
        implied = Gap((theta - gap.value) / lr, at.gradient, gap.allowance / lr)
        found = self._diagnose(implied, theta, at)
        why = f"The step does not follow the backend's own gradient. {found.sentence}"
        return Diagnosis(found.mistake, why)

    def _diagnose(self, gap: Gap, theta: np.ndarray, at: Expected) -> Diagnosis:
        design, names = at.reference.design, self.problem.parameter_names()
        blocks = blocks_of(self.problem.model.parts(design.columns, design.outputs))
        return diagnose(*gap, theta, rows=design.rows, names=names, blocks=blocks, symbol="θ")

    def _unmixed(self, gap: Gap, theta: np.ndarray) -> tuple[Gap, np.ndarray]:
        """Undo θ = Pφ, which smears a fault in one of the model's entries over several of φ's."""
        objective = self.problem.objective
        if objective.mixing is None:
            return gap, theta
        inverse = np.linalg.pinv(objective.mixing.T, rtol=1e-15)
        value, right = (objective.mix(inverse, vector, np) for vector in gap[:2])
        allowance = objective.mix(np.abs(inverse), gap.allowance, np)
        if objective.scale is not None:
            value, right, allowance = np.array([value, right, allowance]) / objective.scale
        if np.all(np.abs(value - right) <= allowance):
            return gap, theta
        return Gap(value, right, allowance), objective.model_theta(theta, np)


def _looks_like_float32(gap: Gap, size: float, at: Expected) -> bool:
    """Errors of about float32's rounding, in most entries, that no single factor explains."""
    error = gap.value - gap.right
    unexplained = error - gap.right * (error @ gap.right) / (gap.right @ gap.right)
    worst = np.abs(error).max()
    widespread = np.mean(np.abs(unexplained) > 1e-3 * worst) > 0.5
    return bool(at.theta.dtype == np.float64 and widespread and 1e-9 * size < worst < 2e-5 * size)
