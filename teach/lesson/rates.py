"""Chapter 3: the same descent at rates from far too small to too large."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from ...fitting.fit import make_trainer
from ...verify.drift import relative_gap
from .bowl import Bowl
from .descents import each_theta
from .faults import OneAtATime

SHARES = np.append(0.01, np.arange(1, 24) / 20)  # of the data's limit: one run for each
STEADY, BOLD = 0.35, 0.8  # two of those shares
MOST_STEPS = 300  # more than the steady rate needs in the narrowest bowl that chapter 2 makes

Regime = Literal["slow", "good", "overshoots", "bounces", "diverges"]


@dataclass(frozen=True, eq=False)
class RateRun:
    """One descent. Each array has a row for the start and one for every step."""

    share: float
    lr: float
    arrival: int | None  # the first step at which J is down to the goal
    theta: np.ndarray
    loss: np.ndarray
    gradient: np.ndarray
    gap: float  # the furthest that another backend strayed from NumPy

    @property
    def regime(self) -> Regime:
        """Each step multiplies the error in the steepest direction by 1 − αλmax = 1 − 2·share."""
        if self.share >= 1:
            return "diverges" if self.share > 1 else "bounces"
        if self.share > 1 / 2:
            return "overshoots"
        return "slow" if self.arrival is None else "good"


@dataclass(frozen=True, eq=False)
class Rates:
    trials: list[RateRun]
    steady: RateRun  # a good one, to follow step by step
    bold: RateRun  # one with a long first step
    one_at_a_time: np.ndarray  # where that step lands if θ₁ is updated after θ₀
    goal: float  # the J at which a run has arrived

    @property
    def quickest(self) -> RateRun:
        return min(self.trials, key=lambda trial: (trial.arrival or np.inf, trial.loss[-1]))


def try_rates(bowl: Bowl) -> Rates:
    """Every run has as many steps as the steady one needs, so some rate is always good."""
    by_hand = bowl.trainers["numpy"]
    # Within 1% of the least J, and on the star in the picture. A perfect fit's least J is 0.
    avoidable = by_hand.loss(bowl.start) - bowl.least
    goal = bowl.least + float(np.clip(bowl.least / 100, avoidable / 1e6, avoidable / 1e4))
    path = each_theta(by_hand, bowl.start, STEADY * bowl.limit, MOST_STEPS)
    needed = next(step for step, theta in enumerate(path) if by_hand.loss(theta) <= goal)
    trials = [_trial(bowl, float(share), 10 * ceil(needed / 10), goal) for share in SHARES]
    steady, bold = (trials[np.argmin(np.abs(SHARES - share))] for share in (STEADY, BOLD))
    faulty = make_trainer(OneAtATime, "linear", bowl.x[:, None], bowl.y)
    return Rates(trials, steady, bold, faulty.run(bowl.start, bold.lr, 1), goal)


def _trial(bowl: Bowl, share: float, steps: int, goal: float) -> RateRun:
    lr, by_hand = share * bowl.limit, bowl.trainers["numpy"]
    paths = {name: each_theta(t, bowl.start, lr, steps) for name, t in bowl.trainers.items()}
    theta = paths.pop("numpy")
    loss = np.array([by_hand.loss(row) for row in theta])
    gradient = np.array([by_hand.gradient(row) for row in theta])
    gap = max(float(relative_gap(other, theta).max()) for other in paths.values())
    arrival = int(np.argmax(loss <= goal)) if loss[-1] <= goal else None
    return RateRun(share, lr, arrival, theta, loss, gradient, gap)
