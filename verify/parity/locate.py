"""Find, on each side, the first operation whose result the other side never reaches.

Two results match if their sorted values do, so layout does not matter. A match confirms all that
went into it, so one side may take in ten operations the step that the other takes in one.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .noise import Point, Runner, compressed, tolerance
from .program import Operation, Program, Slot

QUANTILES = 32
MANY_ENTRIES = 10**7  # above this, sorting takes most of the time, so one probe must do


class Sketch(NamedTuple):
    """An array's sorted values, averaged in blocks, and how far rounding can move those."""

    means: np.ndarray
    tolerance: float

    def relative_gap(self, other: "Sketch") -> float:
        size = max(np.abs(self.means).max(), np.abs(other.means).max())
        return float(np.abs(self.means - other.means).max() / size)


@dataclass
class Trace:
    """One side's intermediate results, on the way to the `wrong` ones."""

    runner: Runner
    program: Program
    point: Point
    wrong: list[Slot]

    def __post_init__(self) -> None:
        side, program = self.runner.side, self.program
        if not side.has_autodiff:  # a NumPy side's program is written as it is watched
            self.runner.exact(program, self.point, lambda *_: None)
            self.wrong = program.results
        weights = program.descendants(side.slots(program, "parameter", "frozen"))
        self.varying = program.descendants(program.seeds or program.leaves)
        self.activations = self.varying if program.seeds else weights & side.data_in(program)
        self.sketches = self._sketches()
        self.suspects: list[Operation] = []  # the operations left unconfirmed, in order
        self.place: Operation | None = None

    def _sketches(self) -> dict[Slot, Sketch]:
        exact: dict[Slot, np.ndarray] = {}
        noise: dict[Slot, float] = defaultdict(float)

        def keep(operation: Operation, slot: Slot, array: np.ndarray) -> None:
            is_view = operation.kind == "layout" and len(operation.parents) == 1
            is_statistic = operation.name.endswith("_norm") and slot is not operation.results[0]
            if is_view or is_statistic:  # a row's mean would match with the row in any order
                return
            if slot in self.varying and (means := block_means(array)) is not None:
                exact[slot] = means

        def compare(operation: Operation, slot: Slot, array: np.ndarray) -> None:
            if slot in exact and (means := block_means(array)) is not None:
                noise[slot] = max(noise[slot], np.abs(means - exact[slot]).max())

        self.runner.exact(self.program, self.point, keep)
        for seed in range(1 if sum(slot.size for slot in exact) > MANY_ENTRIES else 2):
            self.runner.probed(self.program, self.point, seed, watch=compare)
        found = {s: Sketch(x, tolerance(noise[s], np.abs(x).max())) for s, x in exact.items()}
        # A result that is constant but for rounding, as a normalised row's mean is, shows nothing.
        return {
            slot: sketch
            for slot, sketch in found.items()
            if abs(np.ptp(sketch.means) if slot.size > 1 else sketch.means[0])
            > 100 * sketch.tolerance
        }

    def confirm(self, matched: set[Slot]) -> None:
        """A matching slice, such as the first step of a sequence, says little of the whole."""
        confirmed, covered = set(matched), Counter[Slot]()
        for operation in reversed(self.program.operations):
            size = sum(slot.size for slot in operation.results if slot in confirmed)
            for parent in set(operation.parents) if size else ():
                covered[parent] += size if operation.kind == "selection" else parent.size
                if 2 * covered[parent] > parent.size:
                    confirmed.add(parent)
        self.unconfirmed = self.program.ancestors(self.wrong) - confirmed
        self.suspects = [
            operation
            for operation in self.program.operations
            if operation.kind == "arithmetic"
            and any(
                slot in self.unconfirmed and slot in self.sketches for slot in operation.results
            )
        ]
        self.place = self._first_suspect()

    def _first_suspect(self) -> Operation | None:
        """Work on the weights alone, or on a mask, may be confirmed only after the fault."""
        active = [op for op in self.suspects if not self.activations.isdisjoint(op.results)]
        if not (suspects := active or self.suspects):
            makers = (op for op in self.program.operations[::-1] if {*op.results} & {*self.wrong})
            return next(makers, None)
        side = self.runner.side
        inputs = self.program.descendants(side.slots(self.program, "input"))
        earlier = self.program.ancestors(suspects[0].results) & inputs
        return next((op for op in self.suspects if earlier & {*op.results}), suspects[0])

    def near_place(self) -> list[Operation]:
        place = self.place
        return self.suspects[self.suspects.index(place) :][:16] if place in self.suspects else []

    def results_of(self, operations: list[Operation]) -> list[Slot]:
        slots = (slot for operation in operations for slot in operation.results)
        return [slot for slot in slots if slot in self.sketches and slot in self.unconfirmed]


def block_means(array: np.ndarray) -> np.ndarray | None:
    """Return None for whole numbers: masks and counts match by chance."""
    values = compressed(np.sort(array.ravel("K"))) if array.size else np.zeros(1)
    starts = np.linspace(0, len(values), min(len(values), QUANTILES), endpoint=False).astype(int)
    if np.all(np.append(values[starts], values[-1]) % 1 == 0):
        return None
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))


def matches(a: Trace, b: Trace) -> list[tuple[Slot, Slot]]:
    by_size = defaultdict(list)
    for slot in b.sketches:
        by_size[slot.size].append(slot)
    tables = {
        size: [np.array(column) for column in zip(*map(b.sketches.__getitem__, slots), strict=True)]
        for size, slots in by_size.items()
    }
    found = []
    for slot, sketch in a.sketches.items():
        if slot.size in tables:
            means, allowed = tables[slot.size][0], tables[slot.size][1] + sketch.tolerance
            for row in np.flatnonzero(np.abs(means[:, -1] - sketch.means[-1]) <= allowed):
                if np.abs(means[row] - sketch.means).max() <= allowed[row]:
                    found.append((slot, by_size[slot.size][row]))
    return found


def align(a: Trace, b: Trace) -> float | None:
    """Confirm what the traces share. Return the gap between the first results that they do not."""
    pairs = matches(a, b)
    a.confirm({first for first, _ in pairs})
    b.confirm({second for _, second in pairs})
    gaps = [
        own.sketches[first].relative_gap(other.sketches[second])
        for own, other in ((a, b), (b, a))
        for first in own.results_of(own.near_place()[:1])
        for second in other.results_of(other.near_place())
        if first.size == second.size
    ]
    return min(gaps, default=None)


def lone_stop(own: Trace, other: Trace, place: Operation | None) -> Operation | None:
    """Return a `detach` that the other side lacks, on the line where its gradients part.

    The traces are of the forward passes. A path that was cut leaves no trace in the backward one.
    """
    twins, line = defaultdict(set), place and place.site.frame
    for slot, twin in matches(own, other):
        twins[slot].add(twin)
    stopped = {s for op in other.program.operations if op.stops_gradients for s in op.results}
    for stop in own.program.operations[::-1]:
        if not stop.stops_gradients:
            continue
        if stopped.isdisjoint(nearby := _next_twins(own.program, stop.results[0], twins)):
            for op in other.program.operations:
                if op.site.frame == line and not nearby.isdisjoint([*op.parents, *op.results]):
                    return stop
                if op.kind != "arithmetic" and not nearby.isdisjoint(op.parents):
                    nearby.update(op.results)
    return None


def _next_twins(program: Program, slot: Slot, twins: dict[Slot, set[Slot]]) -> set[Slot]:
    """An array that the other side keeps inside a fused operation has no twin: follow it on."""
    for operation in program.operations:
        if not twins[slot] and slot in operation.parents:
            if operation.kind == "arithmetic" and operation.name in ("sub", "add", "neg"):
                break  # a shift, such as softmax's by its maximum, is detached to no effect
            slot = operation.results[0]
    return set(twins[slot])
