"""The record of one descent."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...core.layout import Nest
from ...core.optimizers import Optimizer
from ...core.support.updates import initial_state
from ...core.trainer import Trainer

Outcome = Literal[
    "converged",
    "completed",
    "diverged",
    "capped",
    "stuck",
    "level",
    "saddle",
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


def first_point(trainer: Trainer, optimizer: Optimizer) -> Point:
    theta = trainer.initial_theta()
    return Point(0, theta, np.nan, np.nan, optimizer, state=initial_state(optimizer, theta))
