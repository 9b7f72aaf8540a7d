"""What the figures say: who wins, when compiling pays, and at what size the winner changes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from math import log
from typing import Literal

from ..results import Benchmark, Measurement, Workload
from .intervals import ratio_of

League = Literal["plain", "tuned"]  # the usual loop, or whatever is fastest, torch.compile included
Axis = Literal["rows", "features"]
Field = dict[str, Measurement]  # by label

LEAGUES: tuple[League, ...] = ("plain", "tuned")
CLEAR = 1.05  # a lead counts only if all of its interval is above this
HAND_DERIVED = "NumPy's speed has a price: its gradient must be derived by hand, for each model."


@dataclass(frozen=True)
class Winner:
    fastest: str
    tied: list[str]  # with the fastest
    runner_up: str
    lead: float

    def __str__(self) -> str:
        if self.tied:
            *others, last = self.fastest, *self.tied
            return f"too close to call: {', '.join(others)} and {last}"
        return f"{self.fastest}, {self.lead:.2f}× the speed of {self.runner_up}"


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


def winner(field: Field, league: League) -> Winner | None:
    """Return the fastest of a league, if two or more of it have a speed."""
    labels = [label for label in field if label.endswith(" plain") == (league == "plain")]
    if len(labels) < 2:
        return None
    fastest, *others = sorted(labels, key=lambda label: field[label].step_seconds.value)
    tied = [label for label in others if not _is_faster(field[fastest], field[label])]
    return Winner(fastest, tied, others[0], _lead(field, fastest, others[0]))


def paybacks(field: Field) -> list[Payback]:
    """For each mode that compiles: how many steps win back its longer start, imports aside."""
    alternatives = {
        "jax plain": ("numpy plain", "torch plain"),
        "jax tuned": ("numpy tuned", "torch tuned"),
        "torch compiled": ("torch plain", "torch tuned"),
    }
    found = []
    for label, others in alternatives.items():
        if label in field and (others := [other for other in others if other in field]):
            against = min(others, key=lambda other: field[other].step_seconds.value)
            ours, theirs, steps = field[label], field[against], None
            if _is_faster(ours, theirs):
                saved = theirs.step_seconds.value - ours.step_seconds.value
                steps = max((ours.startup_seconds - theirs.startup_seconds) / saved, 0.0)
            found.append(Payback(label, against, steps))
    return found


def crossovers(run: Benchmark) -> list[Crossover]:
    """Find where one clear winner gives way to another, between two measured sizes."""
    fields, found = run.measured(), []
    for axis in ("rows", "features"):
        for sizes in series(list(fields), axis):
            for league in LEAGUES:
                winners = [(size, winner(fields[size], league)) for size in sizes]
                clear = [(size, won.fastest) for size, won in winners if won and not won.tied]
                for (small, before), (large, after) in pairwise(clear):
                    between = {getattr(w, axis): fields[w] for w in sizes if small <= w <= large}
                    if before != after and (size := _crossing(between, before, after)):
                        found.append(Crossover(axis, small, before, after, size))
    return found


def series(workloads: list[Workload], axis: Axis) -> list[list[Workload]]:
    """Group the workloads that differ only along one axis, each group from small to large."""
    groups = defaultdict(list)
    for workload in workloads:
        groups[workload._replace(**{axis: 0})].append(workload)
    return [sorted(group) for group in groups.values()]


def _crossing(fields: dict[int, Field], before: str, after: str) -> float | None:
    """Return the size at which two speeds cross, as straight lines on log-log axes."""
    both = {size: field for size, field in fields.items() if {before, after} <= set(field)}
    leads = [(size, log(_lead(field, before, after))) for size, field in both.items()]
    for (small, ahead), (large, behind) in pairwise(leads):
        if ahead > 0 >= behind:
            return small * (large / small) ** (ahead / (ahead - behind))
    return None


def _is_faster(one: Measurement, other: Measurement) -> bool:
    return ratio_of(other.samples, one.samples).low > CLEAR


def _lead(field: Field, one: str, other: str) -> float:
    return field[other].step_seconds.value / field[one].step_seconds.value


def _roughly(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"
