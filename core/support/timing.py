"""The one timer. A trainer's `run` returns finished work, so the clock needs no special care."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import numpy as np

from ..trainer import Trainer


@dataclass(frozen=True)
class Timing:
    import_seconds: float
    setup_seconds: float  # laying out the data, tracing and compiling
    steps_per_second: float | None  # steady, and None where a speed would mislead
    rows_per_second: float | None
    timed_steps: int = 0


def seconds(work: Callable[[], object]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


def calibrate(run: Callable[[int], object], at_least: float) -> int:
    """Return a number of steps for which run(steps) takes `at_least` seconds, or a little more."""
    steps = 1
    while (taken := seconds(lambda: run(steps))) < at_least:  # noqa: B023
        steps = int(np.ceil(steps * np.clip(1.2 * at_least / (taken + 1e-9), 1.2, 30)))
    return steps


def steady_speed(trainer: Trainer, theta: np.ndarray, lr: float) -> tuple[float, int]:
    """Return steps per second, as the median of five runs, and how many steps were timed."""

    def run(steps: int) -> None:
        trainer.run(theta, lr, steps)

    steps = calibrate(run, 0.03)
    return steps / median(seconds(lambda: run(steps)) for _ in range(5)), 5 * steps
