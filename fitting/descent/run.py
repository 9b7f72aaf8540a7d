"""The record of one descent."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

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
    lr: float  # the rate that led here

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(self.theta).all())


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    records: list[Point]
    checkpoints: list[Point]  # the start and the end of every chunk
