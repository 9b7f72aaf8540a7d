"""Hold one backend to the reference, one step at a time, so that drift cannot build up."""

from dataclasses import replace

import numpy as np

from ..backends.base import FrameworkTrainer
from ..backends.checks.reference import Expected, Reference
from ..core.support.updates import advance
from ..core.trainer import Trainer
from ..fitting.problem import Problem
from .diagnosis import Diagnosis
from .dispute import XLA_AT_FAULT
from .mismatch import Gap, MismatchWriter, Place
from .update_tolerance import StepInputs, joined


class StepChecker:
    """The checks of one trainer. Each raises Mismatched, and notes what it saw if it passes."""

    def __init__(self, name: str, trainer: Trainer, reference: Reference, problem: Problem) -> None:
        self.name, self.trainer, self.reference, self.problem = name, trainer, reference, problem
        self.eps = float(np.finfo(trainer.dtype).eps)
        self.kink: Place | None = None

    def gradient(self, expected: Expected, place: Place) -> float:
        """Check the gradient at one θ. Return the fraction of the tolerance that it used."""
        claimed = np.asarray(self.trainer.gradient(expected.theta.copy()), np.float64)
        agrees = expected.agrees_with(claimed, self.trainer)
        if not expected.is_finite:
            return 0.0
        gap = Gap(claimed, expected.gradient, expected.tolerance(self.trainer))
        if not agrees:
            raise self._writer(place).of_gradient(gap, expected)
        # Only a start lands exactly on a kink.
        if place.step == 0 and self._is_jump(gap, expected):
            self._writer(place).require_subgradients(gap, expected)
            self.kink = self.kink or place
        return float(np.max(gap.size / gap.tolerance))

    def _is_jump(self, gap: Gap, at: Expected) -> bool:
        """Say whether a gap is tolerated only because the gradient jumps at this very θ."""
        is_wide = gap.size > 0.01 * at.rounding.size.max()
        if not (self.problem.is_custom and is_wide.any()):
            return False
        beside = self.reference.with_floor(replace(at.rounding, noise=0 * gap.size), at.theta)
        return bool(np.any(is_wide & (gap.size > self.reference.tolerance(beside, self.trainer))))

    def update(self, expected: Expected, step: StepInputs, place: Place) -> StepInputs:
        """Check one step from θ and the optimizer's state, and return the next."""
        after = self._run(step, 1)
        moved, right = joined(after.theta, after.state), step.result(expected.gradient)
        tolerance = self.step_tolerance(expected, step)
        if not np.all(np.abs(moved - right) <= tolerance):
            tolerance = tolerance + step.own_rounding(expected.gradient)
        if not np.all(np.abs(moved - right) <= tolerance):
            expected.refine()
            tolerance = self.step_tolerance(expected, step) + step.own_rounding(expected.gradient)
        overflows = not np.isfinite([right, tolerance]).all()
        if np.all(np.abs(moved - right) <= tolerance) or overflows or not expected.is_finite:
            return after
        self.gradient(expected, place)
        raise self._writer(place).of_update(Gap(moved, right, tolerance), expected, step)

    def step_tolerance(self, expected: Expected, step: StepInputs) -> np.ndarray:
        return step.tolerance(expected.gradient, expected.tolerance(self.trainer))

    def loss(self, expected: Expected, place: Place) -> None:
        theta = expected.theta
        value, right = float(self.trainer.loss(theta.copy())), self.reference.loss(theta)
        tolerance = expected.loss_tolerance(right, self.trainer)
        tolerance += np.sqrt(self.eps) * self.problem.cancelled_loss
        if expected.is_finite and np.isfinite(right) and not abs(value - right) <= tolerance:
            reason = "Its gradient is right, but its loss is not the objective's."
            if abs(self._loss_without_jit(theta) - right) <= tolerance:
                reason += XLA_AT_FAULT
            why = Diagnosis("other", reason)
            gap = Gap(*np.array([[value], [right], [tolerance]]))
            raise self._writer(place).of("loss", gap, why)

    def _loss_without_jit(self, theta: np.ndarray) -> float:
        if not (isinstance(self.trainer, FrameworkTrainer) and self.trainer.adapter.name == "jax"):
            return np.nan
        from jax import disable_jit

        with disable_jit():
            return self.trainer.loss(theta.copy())

    def each_step(self, step: StepInputs, steps: int, place: Place) -> None:
        """Check every one of the next steps."""
        rounding = None
        for taken in range(steps):
            expected = Expected(self.reference, step.theta, rounding if taken % 16 else None)
            step = self.update(expected, step, place._replace(step=place.step + taken))
            rounding = expected.rounding

    def loop(self, start: Expected, step: StepInputs, steps: int, place: Place) -> None:
        """Check that a run of several steps ends where as many single steps do."""
        whole, singly = self._run(step, steps).theta, self._singly(step, steps)
        if np.array_equal(whole, singly) or not (start.is_finite and np.isfinite(singly).all()):
            return
        # A loop may round differently from its steps. A nudged twin shows how much that can grow.
        size = self.trainer.size
        nudge = (self.step_tolerance(start, step) + step.own_rounding(start.gradient))[:size]
        nudge += 2 * self.eps * np.abs(singly)
        nudged = step.theta + nudge * np.random.default_rng(0).choice([-1, 1], size)
        twin = self._singly(step._replace(theta=self.trainer.as_theta(nudged)), steps)
        spread = steps * max(np.linalg.norm(nudge), np.linalg.norm(twin - singly))
        tolerance = np.full(size, 4 * spread)
        if np.isfinite(spread) and not np.all(np.abs(whole - singly) <= tolerance):
            why = f"A run of {steps:,} steps does not end where {steps:,} single steps do."
            if np.all(np.abs(whole - self._singly(step, steps - 1)) <= tolerance):
                why += " It is one step short."
            else:
                why += " If `run` keeps a state, such as momentum, pass that rule as optimizer=."
            end = place._replace(step=place.step + steps)
            raise self._writer(end).of(
                "loop", Gap(whole, singly, tolerance), Diagnosis("other", why)
            )

    def _run(self, step: StepInputs, steps: int) -> StepInputs:
        theta, state = advance(self.trainer, step.optimizer, step.theta, step.state, step.lr, steps)
        return step._replace(theta=theta, state=state)

    def _singly(self, step: StepInputs, steps: int) -> np.ndarray:
        with self.trainer.settings():
            for _ in range(steps):
                step = self._run(step, 1)
        return step.theta

    def _writer(self, place: Place) -> MismatchWriter:
        return MismatchWriter(self.problem, self.name, place)
