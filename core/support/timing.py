"""The one timer. Whatever it times must return finished work, as a trainer's `run` does."""

from collections.abc import Callable, Mapping
from math import ceil
from statistics import median
from time import perf_counter, process_time, sleep
from typing import NamedTuple

SAMPLES = 5
SAMPLE_SECONDS = 0.02
LONGEST_WAIT = 0.5  # seconds, for the threads of the last call to stop spinning

Loop = Callable[[int], object]  # takes a number of steps


class TimeSample(NamedTuple):
    step_seconds: float
    cores: float  # CPU time over wall time


class Timer:
    """Times loop(steps), with enough steps that a call lasts `at_least` seconds."""

    def __init__(self, loop: Loop, at_least: float = SAMPLE_SECONDS) -> None:
        self._loop, self._at_least = loop, at_least
        self.steps = 0  # in one sample
        self._needs_warm_up = True

    def sample(self) -> TimeSample:
        if not self.steps:
            self._calibrate()
        elif self._needs_warm_up:  # bring the data back into the cache, and wake the threads
            self._loop(ceil(self.steps / 4))
        used = process_time()
        taken = self._time_steps()
        used = process_time() - used
        if taken < self._at_least / 2:  # a stall, such as compiling, misled the calibration
            self.steps = 0
            return self.sample()
        self._needs_warm_up = taken / self.steps <= self._at_least  # a longer step gains nothing
        return TimeSample(taken / self.steps, used / taken)

    def _calibrate(self) -> None:
        self.steps = 1
        while (taken := self._time_steps()) < self._at_least:
            self.steps = ceil(self.steps * min(1.2 * self._at_least / (taken + 1e-9), 30))

    def _time_steps(self) -> float:
        return seconds(lambda: self._loop(self.steps))


def seconds(work: Callable[[], object]) -> float:
    """Time one call, for work that happens only once."""
    began = perf_counter()
    work()
    return perf_counter() - began


def repeated(work: Callable[[], object]) -> Loop:
    """Return the loop whose step is one call of `work`."""

    def loop(steps: int) -> None:
        for _ in range(steps):
            work()

    return loop


def seconds_per_call(work: Callable[[], object]) -> float:
    """Return a quick figure, from fewer and shorter samples."""
    timer = Timer(repeated(work), SAMPLE_SECONDS / 4)
    return median(timer.sample().step_seconds for _ in range(3))


def interleaved(loops: Mapping[str, Loop], samples: int = SAMPLES) -> dict[str, float]:
    """Return each loop's median time per step. They take turns, so drift affects all alike."""
    timers = {name: Timer(loop) for name, loop in loops.items()}
    taken: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(samples):
        for name, timer in timers.items():
            wait_until_idle()
            taken[name].append(timer.sample().step_seconds)
    return {name: median(times) for name, times in taken.items()}


def wait_until_idle() -> None:
    """BLAS and OpenMP workers spin for a while after a call, and would slow whatever runs next."""
    deadline = perf_counter() + LONGEST_WAIT
    while perf_counter() < deadline:
        used = process_time()
        sleep(0.005)  # longer than a scheduler tick, at which other threads' time is counted
        if process_time() - used < 0.001:
            return
