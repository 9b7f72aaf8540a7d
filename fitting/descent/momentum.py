"""Add momentum to a default fit, once plain descent has shown that it would be slow.

Along a direction of curvature μ, a plain step removes a fraction αμ of the error. With momentum at
β = (1 − √(αμ))², it removes √(αμ).
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.layout import Array, Nest
from ...core.optimizers import Momentum, Optimizer
from ...core.support.threads import blas_threads
from ...core.support.updates import is_plain
from ..curvature import IDENTITY, Preconditioner
from ..problem import Problem
from .chunk import Chunk
from .run import Point, pace

# Few, and always the same objects, because JAX compiles its loop once for each.
RULES = [Momentum(1 - 0.5**power) for power in range(1, 13)]

FAST = 0.25  # the fraction of the error that a step removes, from which momentum gains little
AFTER_MEASURING = 0.125  # β, where the curvatures have just been made alike
DECAY = 35  # an error must shrink by about e³⁵ to reach float64's rounding
STEP_OVERHEAD = 100_000  # what any step costs, in multiplications
CHEAP = 5e8  # multiplications that are not worth saving: about a tenth of a second


@dataclass(frozen=True)
class ScaledMomentum(Momentum):
    """The same as momentum on φ, where θ = Aφ: the gradient becomes AAᵀg."""

    scale: Preconditioner = field(default=IDENTITY, repr=False, compare=False)

    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        A = self.scale.axes
        gradient = A.times(A.T.times(gradient, xp), xp)
        return super().update(theta, gradient, state, lr, xp=xp)


def scale_of(rule: Optimizer) -> Preconditioner:
    return rule.scale if isinstance(rule, ScaledMomentum) else IDENTITY


def needs_restart(before: Optimizer, after: Optimizer) -> bool:
    """A velocity carries over to another β, but to nothing else."""
    return type(before) is not type(after) or scale_of(before) is not scale_of(after)


def may_add_momentum(problem: Problem) -> bool:
    options = problem.options
    is_default = options.optimizer is None and options.lr is None and options.steps is None
    return is_default and options.scale == "auto" and problem.suits_momentum


def is_contracting_fast(checkpoints: list[Point]) -> bool:
    """Whether plain descent is doing well, as far as can be seen without another gradient."""
    if not is_plain(checkpoints[-1].optimizer):
        return False
    if checkpoints[-1].step <= 1 / FAST:
        return True
    first, second, third = checkpoints[-3:]
    steps = (third.step - first.step) / 2
    return pace(second, third) < (1 - FAST) ** steps * pace(first, second)


def next_rule(problem: Problem, chunk: Chunk, lr: float) -> Optimizer:
    """Return the rule for the next chunk, where `lr` is the most that the curvature allows."""
    rule, step = chunk.after.optimizer, chunk.after.step
    if not chunk.exceeds_rounding(chunk.move):
        return rule
    scale = scale_of(rule)
    # A run of t steps cannot have shown a contraction much slower than 1/t, or 1/t² with momentum.
    slowest = 1 / step if is_plain(rule) else (1.5 / step) ** 2
    contraction = max(lr * chunk.curvature(scale), slowest)
    if is_plain(rule):
        cost = DECAY / contraction * (problem.work + STEP_OVERHEAD)
        if contraction > FAST or cost < CHEAP:
            return rule
    if contraction < FAST and (measured := _measured_scale(problem, chunk)):
        return ScaledMomentum(AFTER_MEASURING, scale=measured)
    # β is 1 − 2^−power. Too much momentum costs less than too little, so lean towards more.
    power = 0.3 - np.log2(1 - (1 - np.sqrt(min(contraction, 1))) ** 2)
    if isinstance(rule, Momentum) and -1.2 < power - (now := -np.log2(1 - rule.momentum)) < 0.5:
        power = now
    if power < 0.5 and scale.step:
        return rule
    chosen = RULES[int(np.clip(round(power), 1, len(RULES))) - 1]
    wanted = None if scale.step else problem.entry_curvatures(chunk.after.theta, chunk.after.loss)
    if wanted is not None and np.ptp(np.log(wanted * scale.axes.diagonal**2)) > np.log(4):
        scale = Preconditioner.of_curvatures(wanted)
    if scale is IDENTITY:
        return chosen
    is_same = scale is scale_of(rule) and chosen.momentum == getattr(rule, "momentum", None)
    return rule if is_same else ScaledMomentum(chosen.momentum, scale=scale)


def _measured_scale(problem: Problem, chunk: Chunk) -> Preconditioner | None:
    """Measure the curvature, if the steps since the last time have cost about as much."""
    point, size = chunk.after, problem.hessian_size
    scale = scale_of(point.optimizer)
    if point.step - scale.step < max(8, size / 16, scale.step / 2):
        return None
    move = scale.inverse.times(chunk.move)
    if np.sum(move[:size] ** 2) <= np.sum(move[size:] ** 2):  # what is slow lies in other entries
        return None
    with blas_threads(1):
        return Preconditioner.of_hessian(problem.hessian(point.theta, point.loss), point.step)
