"""What the figures say: what to use, when compiling pays, and at what size that changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import log
from typing import Literal

from ...verify.ranking import Pace
from ..results import Benchmark, Measurement, Workload
from .intervals import ratio_of

Axis = Literal["rows", "features"]
Measurements = dict[str, Measurement]  # by label

CLEAR = 1.05  # a speed-up counts only if all of its interval is above this
STARTUP_MARGIN = 1.5  # a start is timed once, so a lead must survive its being this much longer
SHORT_RUN = {"step": 1000, "call": 100}


@dataclass(frozen=True)
class SpeedOrder:
    order: list[str]  # the quickest first
    tied: list[str]  # the quickest, and each that is not clearly slower

    @property
    def winner(self) -> str | None:
        return self.order[0] if len(self.tied) == 1 < len(self.order) else None


@dataclass(frozen=True)
class Crossover:
    axis: Axis
    below: Workload
    above: Workload
    before: str
    after: str
    size: float


def frameworks_own(cells: Measurements) -> Measurements:
    """Leave out the tuned modes, which measure trigrad and not the framework."""
    return {label: m for label, m in cells.items() if not label.endswith(" tuned")}


def tuned(cells: Measurements) -> Measurements:
    return {label: m for label, m in cells.items() if label.endswith(" tuned")}


def pace(cell: Measurement) -> Pace:
    """Return the time from launch: import, set-up, compile and the steps."""
    return Pace(cell.startup_seconds, cell.step_seconds.value)


def rank(cells: Measurements) -> SpeedOrder:
    """Rank by steady speed, which decides a long run."""
    return _rank(cells, lambda cell: cell.step_seconds.value, is_faster)


def rank_from_launch(cells: Measurements, steps: int) -> SpeedOrder:
    def ends_sooner(one: Measurement, other: Measurement) -> bool:
        latest = STARTUP_MARGIN * one.startup_seconds + steps * one.step_seconds.high
        wins_on_the_whole = latest < other.startup_seconds + steps * other.step_seconds.low
        # Where the steps are nearly all of the time, their ratio is the sharper test.
        saved = steps * one.step_seconds.value * (ratio_of(other.samples, one.samples).low - CLEAR)
        wins_on_steps = saved > max(STARTUP_MARGIN * one.startup_seconds - other.startup_seconds, 0)
        return other.step_seconds.is_bounded and (wins_on_the_whole or wins_on_steps)

    return _rank(cells, lambda cell: pace(cell).seconds(steps), ends_sooner)


def is_faster(one: Measurement, other: Measurement) -> bool:
    return ratio_of(other.samples, one.samples).low > CLEAR


def speedup(one: Measurement, other: Measurement) -> float:
    return other.step_seconds.value / one.step_seconds.value


def crossovers(run: Benchmark) -> list[Crossover]:
    """Find where the clearly fastest candidate changes, between two measured sizes of a table."""
    measured, found = on_tables(run), []
    for axis in ("rows", "features"):
        for sizes in series(measured, axis):
            for group in (frameworks_own, tuned):
                winners = [(size, rank(group(measured[size])).winner) for size in sizes]
                clear = [(size, winner) for size, winner in winners if winner]
                for (small, before), (large, after) in pairwise(clear):
                    between = {getattr(w, axis): measured[w] for w in sizes if small <= w <= large}
                    if before != after and (size := _crossing(between, before, after)):
                        found.append(Crossover(axis, small, large, before, after, size))
    return found


def on_tables(run: Benchmark) -> dict[Workload, Measurements]:
    return {w: cells for (w, _), cells in run.measured().items() if cells and w.rows and w.features}


def series(workloads: Iterable[Workload], axis: Axis) -> list[list[Workload]]:
    """Group the workloads that differ only along one axis, each group from small to large."""
    groups = defaultdict(list)
    for workload in workloads:
        groups[workload._replace(**{axis: 0})].append(workload)
    return [sorted(group) for group in groups.values()]


def _rank(
    cells: Measurements,
    seconds: Callable[[Measurement], float],
    beats: Callable[[Measurement, Measurement], bool],
) -> SpeedOrder:
    order = sorted(cells, key=lambda label: seconds(cells[label]))
    return SpeedOrder(order, [label for label in order if not beats(cells[order[0]], cells[label])])


def _crossing(measured: dict[int, Measurements], before: str, after: str) -> float | None:
    """Return the size at which two speeds cross, as straight lines on log-log axes."""
    both = {size: cells for size, cells in measured.items() if {before, after} <= set(cells)}
    log_ratios = [(size, log(speedup(cells[before], cells[after]))) for size, cells in both.items()]
    for (small, first), (large, last) in pairwise(log_ratios):
        if first > 0 >= last:
            return small * (large / small) ** (first / (first - last))
    return None
