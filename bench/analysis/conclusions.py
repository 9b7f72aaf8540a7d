"""What the figures say: which is fastest, when compiling pays, and at what size that changes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from math import log
from typing import Literal

from ...backends.registry import MODES
from ..results import Benchmark, Measurement, Workload
from .intervals import ratio_of

ModeGroup = Literal["plain", "tuned"]  # "tuned" includes the compiled modes
Axis = Literal["rows", "features"]
Measurements = dict[str, Measurement]  # by label

MODE_GROUPS: tuple[ModeGroup, ...] = ("plain", "tuned")
CLEAR = 1.05  # a speed-up counts only if all of its interval is above this
HAND_DERIVED = "NumPy's speed has a price: its gradient must be derived by hand, for each model."


@dataclass(frozen=True)
class Ranking:
    fastest: str
    tied: list[str]  # with the fastest
    second: str
    speedup: float

    def __str__(self) -> str:
        if self.tied:
            *others, last = self.fastest, *self.tied
            return f"too close to call: {', '.join(others)} and {last}"
        return f"{self.fastest}, {self.speedup:.2f}× the speed of {self.second}"


@dataclass(frozen=True)
class Payback:
    compiled: str
    against: str
    steps: float | None  # None where it is not clearly the faster of the two

    def __str__(self) -> str:
        if self.steps is None:
            return f"{self.compiled} is not clearly faster than {self.against}, so it never repays"
        return f"{self.compiled} overtakes {self.against} after {_roughly(self.steps)} steps"


@dataclass(frozen=True)
class Crossover:
    axis: Axis
    below: Workload
    before: str
    after: str
    size: float

    def __str__(self) -> str:
        at = self.below
        other = f"{at.features:,} features" if self.axis == "rows" else f"{at.rows:,} rows"
        return (
            f"{at.model} ({other}, {at.settings}): {self.after} takes the lead from {self.before} "
            f"at about {_roughly(self.size)} {self.axis}."
        )


def rank(cells: Measurements, modes: ModeGroup) -> Ranking | None:
    """Rank the cells in a group of modes, if two or more of them have a speed."""
    labels = [label for label in cells if label.endswith(" plain") == (modes == "plain")]
    if len(labels) < 2:
        return None
    fastest, *others = sorted(labels, key=lambda label: cells[label].step_seconds.value)
    tied = [label for label in others if not _is_faster(cells[fastest], cells[label])]
    return Ranking(fastest, tied, others[0], _speedup(cells, fastest, others[0]))


def paybacks(cells: Measurements) -> list[Payback]:
    """For each mode that compiles: how many steps repay its longer start, imports aside."""
    alternatives = {
        "jax plain": ("numpy plain", "torch plain"),
        "jax tuned": ("numpy tuned", "torch tuned"),
    }
    for backend in MODES:
        alternatives[f"{backend} compiled"] = (f"{backend} plain", f"{backend} tuned")
    found = []
    for label, others in alternatives.items():
        if label in cells and (others := [other for other in others if other in cells]):
            against = min(others, key=lambda other: cells[other].step_seconds.value)
            ours, theirs, steps = cells[label], cells[against], None
            if _is_faster(ours, theirs):
                saved = theirs.step_seconds.value - ours.step_seconds.value
                steps = max((ours.startup_seconds - theirs.startup_seconds) / saved, 0.0)
            found.append(Payback(label, against, steps))
    return found


def crossovers(run: Benchmark) -> list[Crossover]:
    """Find where the clearly fastest candidate changes, between two measured sizes."""
    measured, found = run.measured(), []
    for axis in ("rows", "features"):
        for sizes in series(list(measured), axis):
            for modes in MODE_GROUPS:
                rankings = [(size, rank(measured[size], modes)) for size in sizes]
                clear = [(size, top.fastest) for size, top in rankings if top and not top.tied]
                for (small, before), (large, after) in pairwise(clear):
                    between = {getattr(w, axis): measured[w] for w in sizes if small <= w <= large}
                    if before != after and (size := _crossing(between, before, after)):
                        found.append(Crossover(axis, small, before, after, size))
    return found


def series(workloads: list[Workload], axis: Axis) -> list[list[Workload]]:
    """Group the workloads that differ only along one axis, each group from small to large."""
    groups = defaultdict(list)
    for workload in workloads:
        groups[workload._replace(**{axis: 0})].append(workload)
    return [sorted(group) for group in groups.values()]


def _crossing(measured: dict[int, Measurements], before: str, after: str) -> float | None:
    """Return the size at which two speeds cross, as straight lines on log-log axes."""
    both = {size: cells for size, cells in measured.items() if {before, after} <= set(cells)}
    log_ratios = [(size, log(_speedup(cells, before, after))) for size, cells in both.items()]
    for (small, first), (large, last) in pairwise(log_ratios):
        if first > 0 >= last:
            return small * (large / small) ** (first / (first - last))
    return None


def _is_faster(one: Measurement, other: Measurement) -> bool:
    return ratio_of(other.samples, one.samples).low > CLEAR


def _speedup(cells: Measurements, one: str, other: str) -> float:
    return cells[other].step_seconds.value / cells[one].step_seconds.value


def _roughly(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"
