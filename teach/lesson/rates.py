"""Chapter 3: the same descent at rates from far too small to too large."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...fitting.fit import make_trainer
from ...verify.drift import relative_gap
from .bowl import Bowl
from .faults import OneAtATime
from .walks import walk

STEPS = 40
SHARES = np.append(0.01, np.arange(1, 24) / 20)  # of the data's limit: one run for each
ARRIVED = 0.01  # of the loss that could be shed, at most this much is left after a good run

Regime = Literal["slow", "good", "overshoots", "bounces", "diverges"]


@dataclass(frozen=True, eq=False)
class RateRun:
    """One descent. Each array has a row for the start and one for every step."""

    share: float
    lr: float
    regime: Regime
    theta: np.ndarray
    loss: np.ndarray
    gradient: np.ndarray
    gap: float  # the furthest that another backend strayed from NumPy


@dataclass(frozen=True, eq=False)
class Rates:
    trials: list[RateRun]
    steady: RateRun  # a good one, to follow step by step
    bold: RateRun  # one with a long first step
    one_at_a_time: np.ndarray  # where that step lands if θ₁ is updated after θ₀


def try_rates(bowl: Bowl) -> Rates:
    trials = [_trial(bowl, float(share)) for share in SHARES]
    steady, bold = (trials[np.argmin(np.abs(SHARES - share))] for share in (0.25, 0.8))
    faulty = make_trainer(OneAtATime, "linear", bowl.x[:, None], bowl.y)
    return Rates(trials, steady, bold, faulty.run(bowl.start, bold.lr, 1))


def _trial(bowl: Bowl, share: float) -> RateRun:
    lr, by_hand = share * bowl.limit, bowl.trainers["numpy"]
    walks = {name: walk(trainer, bowl.start, lr, STEPS) for name, trainer in bowl.trainers.items()}
    theta = walks.pop("numpy")
    loss = np.array([by_hand.loss(row) for row in theta])
    gradient = np.array([by_hand.gradient(row) for row in theta])
    gap = max(float(relative_gap(other, theta).max()) for other in walks.values())
    left = (loss[-1] - bowl.least) / (loss[0] - bowl.least)
    return RateRun(share, lr, _regime(share, left), theta, loss, gradient, gap)


def _regime(share: float, left: float) -> Regime:
    """Each step multiplies the error in the steepest direction by 1 − αλmax = 1 − 2·share."""
    if share >= 1:
        return "diverges" if share > 1 else "bounces"
    if share > 1 / 2:
        return "overshoots"
    return "slow" if left > ARRIVED else "good"
