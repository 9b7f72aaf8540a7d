"""Hold one backend to the reference, one step at a time, so that drift cannot build up."""

import numpy as np

from ..core.trainer import Trainer, update
from ..fitting.problem import Problem
from .diagnosis import Diagnosis
from .mismatch import Accusation, Gap, Place
from .reference import Expected, Reference, Rounding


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
            raise self._accuse(place).of_gradient(
                Gap(claimed, expected.gradient, allowance), expected
            )
        self.sensitivity = np.fmin(self.sensitivity, allowance / np.abs(expected.gradient))
        # A gap this wide, yet allowed, means a kink. Only a start of zeros lands exactly on one.
        may_kink = place.step == 0 and not self.problem.model.traits.curvature
        if may_kink and np.any((gap > 0.01 * expected.rounding.size.max()) & (expected.theta == 0)):
            self.kink = self.kink or place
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
        overflows = not np.isfinite([right.astype(theta.dtype), allowance]).all()
        if np.all(gap <= allowance) or overflows or not expected.is_finite:
            return moved
        self.gradient(expected, place)
        raise self._accuse(place).of_update(Gap(moved, right, allowance), expected, lr)

    def loss(self, expected: Expected, place: Place) -> None:
        """Check the loss, to a third of its digits: the steps do not depend on it."""
        theta, rounding = expected.theta, expected.rounding
        value, right = float(self.trainer.loss(theta.copy())), self.reference.loss(theta)
        terms = abs(right) + np.abs(theta) @ rounding.size
        allowance = np.cbrt(self.eps) * terms + np.abs(theta) @ self.allowance(rounding)
        allowance += np.sqrt(self.eps) * self.problem.cancelled_loss
        if expected.is_finite and np.isfinite(right) and not abs(value - right) <= allowance:
            why = Diagnosis("other", "Its gradient is right, but its loss is not the model's.")
            raise self._accuse(place).of(
                "loss", Gap(*np.array([[value], [right], [allowance]])), why
            )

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
            end = place._replace(step=place.step + steps)
            raise self._accuse(end).of(
                "loop", Gap(whole, singly, allowance), Diagnosis("other", why)
            )

    def _run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        return self.trainer.as_theta(self.trainer.run(theta.copy(), lr, steps))

    def _singly(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        with self.trainer.settings():
            for _ in range(steps):
                theta = self._run(theta, lr, 1)
        return theta

    def _accuse(self, place: Place) -> Accusation:
        return Accusation(self.problem, self.name, place)
