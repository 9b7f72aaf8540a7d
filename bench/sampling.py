"""Take one fair sample of a loop's speed, on a machine that other loops take turns on."""

from collections.abc import Callable
from functools import partial
from time import perf_counter, process_time, sleep
from typing import NamedTuple

from ..core.support.timing import calibrate, seconds

LONGEST_WAIT = 0.5  # seconds, for the threads of the last call to come to rest


class Sample(NamedTuple):
    step_seconds: float
    cores: float  # CPU time over wall time


class Sampler:
    """Times run(steps), with enough steps that a call lasts `at_least` seconds."""

    def __init__(self, run: Callable[[int], object], at_least: float) -> None:
        self._run, self._at_least = run, at_least
        self.steps = 0
        self._outlasts_cache = False

    def sample(self) -> Sample:
        if not self.steps:
            self.steps = calibrate(self._run, self._at_least)
        elif not self._outlasts_cache:
            self._run(-(-self.steps // 4))  # bring the data back into the cache, wake the threads
        used = process_time()
        taken = seconds(partial(self._run, self.steps))
        used = process_time() - used
        if taken < self._at_least / 2:  # a stall misled the calibration
            self.steps = 0
            return self.sample()
        self._outlasts_cache = taken / self.steps > self._at_least
        return Sample(taken / self.steps, used / taken)


def wait_until_idle() -> None:
    """BLAS and OpenMP workers spin for a while after a call, and would slow whoever runs next."""
    deadline = perf_counter() + LONGEST_WAIT
    while perf_counter() < deadline:
        used = process_time()
        sleep(0.005)  # longer than a scheduler tick, at which other threads' time is counted
        if process_time() - used < 0.001:
            return
