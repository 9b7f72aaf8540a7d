"""Hold one backend to the reference, one step at a time, so that drift cannot build up."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..core.problem import Problem
from ..core.trainer import Trainer, update
from .diagnosis import diagnose
from .reference import Reference, Rounding, autodiff_witness

Check = Literal["gradient", "update", "loop"]


@dataclass(frozen=True)
class Mismatch:
    step: int  # how many steps had been taken, in the descent that `where` names
    backend: str
    parameter: str
    index: int  # of that parameter in θ
    check: Check
    where: str
    value: float
    expected: float
    allowance: float
    mistake: str | None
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


class Expected:
    """The reference at one θ. Given a cheap estimate of the rounding, it refines that on demand."""

    def __init__(
        self, reference: Reference, theta: np.ndarray, estimate: Rounding | None = None
    ) -> None:
        self.reference, self.theta = reference, theta
        self.gradient = reference.gradient(theta)
        self.rounding = estimate or reference.rounding(theta)
        self.is_estimate = estimate is not None

    @property
    def is_finite(self) -> bool:
        """Say whether θ is far enough from overflow for a comparison to mean anything."""
        sizes = np.abs([self.gradient, self.rounding.noise, self.rounding.size])
        return bool(np.all(sizes < np.finfo(self.theta.dtype).max * 1e-8))

    def refine(self) -> None:
        """Measure the rounding in full, before anyone is accused on an estimate."""
        if self.is_estimate:
            self.rounding, self.is_estimate = self.reference.rounding(self.theta), False


class Inspector:
    """The checks of one trainer. Each raises Mismatched, and notes what it saw if it passes."""

    def __init__(self, name: str, trainer: Trainer, reference: Reference, problem: Problem) -> None:
        self.name, self.trainer, self.reference, self.problem = name, trainer, reference, problem
        self.eps = float(np.finfo(trainer.dtype).eps)
        self.sensitivity = np.full(trainer.size, np.inf)  # the least relative fault it could see
        self.kink: Place | None = None

    def allowance(self, rounding: Rounding) -> np.ndarray:
        return rounding.allowance(self.trainer.longest_sum, self.reference.design.rows)

    def step_allowance(self, rounding: Rounding, theta: np.ndarray, lr: float) -> np.ndarray:
        return lr * self.allowance(rounding) + 2 * self.eps * np.abs(theta)

    def gradient(self, expected: Expected, place: Place) -> float:
        """Check the gradient at one θ. Return the share of the allowance that it used."""
        claimed = np.asarray(self.trainer.gradient(expected.theta.copy()), np.float64)
        gap = np.abs(claimed - expected.gradient)
        if not np.all(gap <= self.allowance(expected.rounding)):
            expected.refine()
        if not expected.is_finite:
            return 0.0
        allowance = self.allowance(expected.rounding)
        if not np.all(gap <= allowance):
            raise self._wrong_gradient(claimed, expected, allowance, place)
        self.sensitivity = np.fmin(self.sensitivity, allowance / np.abs(expected.gradient))
        if self.kink is None and np.any(gap > 0.01 * expected.rounding.size.max() + 1e-30):
            self.kink = place if np.any(expected.theta == 0) else None
        return float(np.max(gap / allowance))

    def update(self, expected: Expected, lr: float, place: Place) -> np.ndarray:
        """Check one step from θ, and return where it led."""
        theta = expected.theta
        moved = self._run(theta, lr, 1)
        right = update(theta.astype(np.float64), lr, expected.gradient)
        gap, larger = np.abs(moved - right), np.maximum(np.abs(theta), np.abs(right))
        if not np.all(gap <= self.step_allowance(expected.rounding, larger, lr)):
            expected.refine()
        allowance = self.step_allowance(expected.rounding, larger, lr)
        if np.all(gap <= allowance) or not expected.is_finite:
            return moved
        self.gradient(expected, place)
        why = self._why_update(theta, moved, expected, lr, allowance)
        raise self._mismatch("update", place, moved, right, allowance, *why)

    def walk(self, theta: np.ndarray, lr: float, steps: int, place: Place) -> None:
        """Check every one of the next steps."""
        rounding = None
        for taken in range(steps):
            expected = Expected(self.reference, theta, rounding if taken % 16 else None)
            theta = self.update(expected, lr, place._replace(step=place.step + taken))
            rounding = expected.rounding

    def loop(self, start: Expected, lr: float, steps: int, place: Place) -> None:
        """Check that a run of several steps ends where as many single steps do."""
        theta = start.theta
        whole, singly = self._run(theta, lr, steps), self._singly(theta, lr, steps)
        if np.array_equal(whole, singly) or not (start.is_finite and np.isfinite(singly).all()):
            return
        # A loop may round differently from its steps. A nudged twin shows how much that can grow.
        nudge = self.step_allowance(start.rounding, np.maximum(abs(theta), abs(singly)), lr)
        signs = np.random.default_rng(0).choice([-1, 1], len(theta))
        twin = self._singly(self.trainer.as_theta(theta + nudge * signs), lr, steps)
        spread = steps * max(np.linalg.norm(nudge), np.linalg.norm(twin - singly))
        allowance = np.full(len(theta), 4 * spread)
        if np.isfinite(spread) and not np.all(np.abs(whole - singly) <= allowance):
            why = f"A run of {steps:,} steps does not end where {steps:,} single steps do."
            if np.all(np.abs(whole - self._singly(theta, lr, steps - 1)) <= allowance):
                why += " It is one step short."
            place = place._replace(step=place.step + steps)
            raise self._mismatch("loop", place, whole, singly, allowance, None, why)

    def _run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        return self.trainer.as_theta(self.trainer.run(theta.copy(), lr, steps))

    def _singly(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        with self.trainer.settings():
            for _ in range(steps):
                theta = self._run(theta, lr, 1)
        return theta

    def _wrong_gradient(
        self, claimed: np.ndarray, expected: Expected, allowance: np.ndarray, place: Place
    ) -> Mismatched:
        true, backend, preface = expected.gradient, None, ""
        # The reference is itself derived by hand. Autodiff of the loss settles who is wrong.
        if self.problem.model.has_gradient and (witness := autodiff_witness()):
            autodiff = self.reference.gradient(expected.theta, witness)
            if not np.isfinite(autodiff).all():
                preface = "Autodiff gives NaN here: look in the loss for a root, norm or `where`. "
            elif np.any(np.abs(autodiff - true) > allowance):
                claimed, true, backend = true, autodiff, "numpy"
                preface = "The hand gradient is not what autodiff makes of the loss. "
        theta, mixing = expected.theta.astype(np.float64), self.problem.objective.mixing
        if mixing is not None and backend:
            claimed, true, allowance, theta = self._unmixed(expected, claimed, true, allowance)
        names, rows = self.problem.parameter_names(), self.reference.design.rows
        found = diagnose(claimed, true, allowance, theta, rows=rows, names=names)
        mistake, sentence = found.mistake, found.sentence
        if self.trainer.dtype != np.float32 and _looks_like_float32(claimed, true, expected):
            sentence = "It is right to 7 digits or fewer, as if worked in float32 somewhere."
        why = mistake, preface + sentence
        return self._mismatch("gradient", place, claimed, true, allowance, *why, backend)

    def _unmixed(
        self, expected: Expected, claimed: np.ndarray, true: np.ndarray, allowance: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Undo θ = Pφ, which smears a fault in one of the model's entries over several of φ's."""
        objective = self.problem.objective
        inverse = np.linalg.pinv(objective.mixing.T, rtol=1e-15)
        plain = objective.mix(inverse, claimed, np), objective.mix(inverse, true, np)
        wider = objective.mix(np.abs(inverse), allowance, np)
        theta = expected.theta.astype(np.float64)
        if np.all(np.abs(plain[0] - plain[1]) <= wider):
            return claimed, true, allowance, theta
        return *plain, wider, objective.model_theta(theta, np)

    def _why_update(
        self, theta: np.ndarray, moved: np.ndarray, expected: Expected, lr: float, gap: np.ndarray
    ) -> tuple[str | None, str]:
        if np.array_equal(moved, theta):
            return None, "The gradient is right, but a run of one step does not move θ."
        if len(theta) <= 200:
            one_by_one = theta.astype(np.float64)
            for j in range(len(theta)):
                one_by_one[j] -= lr * self.reference.gradient(one_by_one)[j]
            if np.all(np.abs(moved - one_by_one) <= 1000 * gap):
                return None, "The update is not simultaneous: later entries see earlier ones move."
        implied = (theta.astype(np.float64) - moved) / lr
        if self.trainer.dtype != np.float32 and _looks_like_float32(
            moved, theta - lr * expected.gradient, None
        ):
            return None, "The step is right to 7 digits or fewer, as if worked in float32."
        names, rows = self.problem.parameter_names(), self.reference.design.rows
        found = diagnose(implied, expected.gradient, gap / lr, theta, rows=rows, names=names)
        return (
            found.mistake,
            f"The step does not follow the backend's own gradient. {found.sentence}",
        )

    def _mismatch(
        self,
        check: Check,
        place: Place,
        value: np.ndarray,
        right: np.ndarray,
        allowance: np.ndarray,
        mistake: str | None,
        explanation: str,
        backend: str | None = None,
    ) -> Mismatched:
        worst = int(np.argmax(np.nan_to_num(np.abs(value - right) / allowance, nan=np.inf)))
        name = self.problem.parameter_names()[worst]
        return Mismatched(
            Mismatch(
                step=place.step,
                backend=backend or self.name,
                parameter=name,
                index=worst,
                check=check,
                where=place.where,
                value=float(value[worst]),
                expected=float(right[worst]),
                allowance=float(allowance[worst]),
                mistake=mistake,
                explanation=explanation,
            )
        )


def _looks_like_float32(claimed: np.ndarray, true: np.ndarray, expected: Expected | None) -> bool:
    """Errors of about float32's rounding, in most entries, that no single factor explains."""
    size = np.abs(true).max() if expected is None else expected.rounding.size.max()
    error = claimed - true
    unexplained = error - true * (error @ true) / (true @ true)
    widespread = np.mean(np.abs(unexplained) > 1e-3 * np.abs(error).max()) > 0.5
    return bool(widespread and 1e-9 * size < np.abs(error).max() < 2e-5 * size)
