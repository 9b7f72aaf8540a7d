"""The record of one descent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...core.layout import Nest
from ...core.optimizers import Momentum, Optimizer
from ...core.support.updates import initial_state, is_plain
from ...core.trainer import Trainer

Outcome = Literal[
    "converged",
    "completed",
    "diverged",
    "capped",
    "stuck",
    "level",
    "saddle",
    "plateau",
    "separable",
    "interrupted",
]


class Point(NamedTuple):
    step: int
    theta: np.ndarray
    loss: float
    # How the steps that led here were taken:
    lr: float
    optimizer: Optimizer
    restarted: bool = False  # from the optimizer's first state, and not from the one before
    state: Nest = None  # the optimizer's, here; only checkpoints keep it

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(self.theta).all())

    def going_on(self, lr: float, optimizer: Optimizer, restarted: bool) -> "Point":
        """Return this point as the start of further steps, taken in this way."""
        state = initial_state(optimizer, self.theta) if restarted else self.state
        return self._replace(lr=lr, optimizer=optimizer, restarted=restarted, state=state)

    def heading_for(self, end: "Point") -> "Point":
        return self.going_on(end.lr, end.optimizer, end.restarted)


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    records: list[Point]
    checkpoints: list[Point]  # the start and the end of every chunk

    def expanded(self, expand: Callable[[np.ndarray], np.ndarray], *, thin: bool) -> "Run":
        """Return the run in a larger θ. Thinned, it has steps 0, 1, 2, 4, 8, … and the last."""
        last = self.records[-1]
        kept = (p for p in self.records if not thin or p.step.bit_count() <= 1 or p is last)

        def larger(point: Point) -> Point:
            rule = point.optimizer
            if isinstance(rule, Momentum):  # less any preconditioner, which suits the smaller θ
                rule = Momentum(rule.momentum)
            return point._replace(theta=expand(point.theta), optimizer=rule, state=None)

        records = [larger(point) for point in kept]
        # Of the checkpoints, a result needs only where the rule first changed, and the end.
        plain = [point for point in self.checkpoints if is_plain(point.optimizer)][-1]
        end = records[-1].going_on(last.lr, records[-1].optimizer, restarted=True)
        return Run(self.outcome, records, [larger(plain), end])


def pace(before: Point, after: Point) -> float:
    """Return the largest move of any entry, per step."""
    return float(np.abs(after.theta - before.theta).max()) / max(after.step - before.step, 1)


def first_point(trainer: Trainer, optimizer: Optimizer) -> Point:
    theta = trainer.initial_theta()
    return Point(0, theta, np.nan, np.nan, optimizer, state=initial_state(optimizer, theta))
