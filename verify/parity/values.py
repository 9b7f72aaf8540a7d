"""Compare the outputs, and the state that a call leaves behind."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ...backends.checks.tolerance import UNKNOWN_SUM
from .causes import state_cause, value_cause
from .entries import Entries
from .locate import Trace, align, block_means
from .noise import Point, Runner, gap_between, largest, tolerance
from .places import describe
from .program import Operation, Program, Slot
from .result import Difference, listed
from .sides.base import Leaf, Side

PROBES = 4
EPS_FACTOR = 1000


class ForwardPass:
    """One side's outputs and new state at a point, with the noise that probes have shown so far."""

    def __init__(self, runner: Runner, point: Point) -> None:
        self.runner, self.side, self.point = runner, runner.side, point
        self.results = runner.exact(self.side.forward, point)
        self.outputs = self.results[: len(self.side.outputs)]
        after = self.results[len(self.outputs) :]
        self.state = dict(zip(self.side.state.values(), after, strict=True))
        self.noise, self._probes = np.zeros(len(self.results)), 0

    def tolerances(self, probes: int) -> np.ndarray:
        while self._probes < probes:
            moved = self.runner.probed(self.side.forward, self.point, self._probes)
            self.noise = np.maximum(self.noise, [*map(gap_between, moved, self.results)])
            self._probes += 1
        return np.array([*map(tolerance, self.noise, map(largest, self.results))])


def compare_shapes(a: Side, b: Side) -> Difference | None:
    shapes = [[y.shape for y in side.outputs.values()] for side in (a, b)]
    if shapes[0] == shapes[1]:
        return None
    first, second = (listed([f"{n} {y.shape}" for n, y in x.outputs.items()]) for x in (a, b))
    message = (
        f"Side a returns {first}, and b {second}. Outputs must match entry for entry: if only "
        "their layout differs, wrap one side in a function that changes it."
    )
    traces = [Trace(Runner(x, np.dtype("f4")), x.forward, {}, x.forward.results) for x in (a, b)]
    align(*traces)
    return Difference("value", message, _places(*traces))


def compare_outputs(a: ForwardPass, b: ForwardPass) -> Difference | None:
    gaps, count = np.array([*map(gap_between, a.outputs, b.outputs)]), len(a.outputs)

    def tolerances(probes: int) -> np.ndarray:
        return a.tolerances(probes)[:count] + b.tolerances(probes)[:count]

    if any(np.all(gaps <= tolerances(probes)) for probes in range(PROBES + 1)):
        return None  # the noise is measured in full only before a "no"
    allowed = tolerances(PROBES)
    wrong = np.flatnonzero(gaps > allowed).tolist()

    def agrees(runner: Runner, program: Program, point: Point) -> bool:
        target = b if runner is a.runner else a
        left = map(gap_between, runner.exact(program, point), target.outputs)
        return bool(np.all(np.array([*left]) <= allowed))

    traces = [_trace(side, wrong) for side in (a, b)]
    gap, first, second = align(*traces), a.outputs[wrong[0]], b.outputs[wrong[0]]
    worst = _worst_entry([*a.side.outputs][wrong[0]], first, second, allowed[wrong[0]])
    message = f"The outputs differ: {worst}"
    if gap_between(np.sort(first, None), np.sort(second, None)) <= allowed[wrong[0]]:
        cause = "The outputs hold the same values, in another order."
    else:
        place, cause = traces[0].place, value_cause(traces[0], traces[1], agrees)
        gap = gap if traces[0].place is place else None  # the cause lay further back
    return Difference("value", message, _places(*traces), gap, cause)


def _places(a: Trace, b: Trace) -> tuple[str, str]:
    return describe(a.runner.side, a.place), describe(b.runner.side, b.place)


def _trace(forward: ForwardPass, wrong: list[int]) -> Trace:
    program = forward.side.forward
    slots = [program.results[i] for i in wrong] if forward.side.has_autodiff else []
    return Trace(forward.runner, program, forward.point, slots)


def _worst_entry(name: str, first: np.ndarray, second: np.ndarray, allowed: float) -> str:
    with np.errstate(invalid="ignore"):
        gaps = np.where(first == second, 0, np.abs(first * 1.0 - second))
    index = np.unravel_index(np.argmax(gaps), gaps.shape)
    return (
        f"{name}{list(map(int, index)) or ''} is {first[index]:.8g} in a and {second[index]:.8g} "
        f"in b. That is {gaps[index]:.1e} apart, where rounding explains {allowed:.0e}."
    )


def with_larger_eps(a: Runner, b: Runner) -> Difference | None:
    """One norm's eps can move the outputs by less than a rounding. If any differ, magnify all."""
    found = [[(op, key) for op in x.side.forward.operations for key in _eps_of(op)] for x in (a, b)]
    first, second = ({np.float32(op.arguments[key]) for op, key in own} for own in found)
    if not (first and second and first != second):
        return None
    programs = a.side.forward, b.side.forward
    try:
        for side, own in zip((a.side, b.side), found, strict=True):
            edits = {op: op.with_argument(key, EPS_FACTOR * op.arguments[key]) for op, key in own}
            operations = [edits.get(op, op) for op in side.forward.operations]
            side.forward = replace(side.forward, operations=operations)
        difference = compare_outputs(ForwardPass(a, {}), ForwardPass(b, {}))
    finally:
        a.side.forward, b.side.forward = programs
    in_a, in_b = (" and ".join(f"{eps:.3g}" for eps in sorted(own)) for own in (first, second))
    cause = f"The eps is {in_a} in a, and {in_b} in b."
    return difference and replace(difference, cause=cause if difference.cause else None)


def _eps_of(operation: Operation) -> list[Any]:
    return [
        key
        for key, value in operation.arguments.items()
        if (key == "eps" or operation.name == "add")
        and isinstance(value, float)
        and 1e-7 <= value < 1e-4
    ]


def compare_own_dtypes(a: ForwardPass, b: ForwardPass, dtype: np.dtype) -> Difference | None:
    """What agrees in float64 may still overflow in float32, or be rounded to bfloat16."""
    if all(any(_half_precision(side.side)) for side in (a, b)):
        return None
    for number, (name, first) in enumerate(a.side.outputs.items()):
        second, exact = [*b.side.outputs.values()][number], a.outputs[number]
        gap, size = gap_between(first, second), largest(exact)
        if exact.dtype.kind not in "fc" or gap <= tolerance(0, size, dtype, UNKNOWN_SUM):
            continue
        noise = 0
        for x, seed in product((a, b), range(PROBES)):
            moved = x.runner.probed(x.side.forward, {}, seed, 8, moves_all=True)
            noise = max(noise, gap_between(moved[number], x.outputs[number]))
        if gap > (allowed := tolerance(noise, size, dtype, UNKNOWN_SUM)):
            culprit = a if gap_between(first, exact) > gap_between(second, exact) else b
            place = describe(culprit.side, _first_inaccurate(culprit))
            where = (place, "accurate") if culprit is a else ("accurate", place)
            worst = _worst_entry(name, first, second, allowed)
            message = f"In their own dtypes the outputs differ: {worst}"
            cause = f"In float64 they agree, so {culprit.side.label} loses precision or overflows."
            return Difference("value", message, where, gap / (size or 1), cause)
    return None


def _half_precision(side: Side) -> Iterator[Operation]:
    return (op for op in side.forward.operations if any("float16" in s.dtype for s in op.results))


def _first_inaccurate(forward: ForwardPass) -> Operation | None:
    side, exact, found = forward.side, {}, [*_half_precision(forward.side)]

    def compare(operation: Operation, slot: Slot, array: np.ndarray) -> None:
        means = block_means(array)
        if exact.get(slot) is not None and (
            means is None or gap_between(means, exact[slot]) > 1e-3 * largest(exact[slot]) > 1e-9
        ):
            found.append(operation)

    forward.runner.exact(side.forward, {}, lambda _, slot, x: exact.update({slot: block_means(x)}))
    side.run(side.forward, lambda leaf: leaf.values, watch=compare, wide=False)
    return next(iter(found), None)


def changed_state(forward: ForwardPass) -> list[Leaf]:
    """Counters are left out: PyTorch keeps them as integers, and others may not."""
    return [
        leaf
        for leaf, after in forward.state.items()
        if gap_between(leaf.values, after) and not (after.size == 1 and after % 1 == 0)
    ]


def compare_state(a: ForwardPass, b: ForwardPass) -> Difference | None:
    entries = Entries(a.state, {}), Entries(b.state, {})
    gaps = entries[0].gaps_to(entries[1]) | entries[1].gaps_to(entries[0])
    wrong, allowed = changed_state(a) + changed_state(b), {}
    for probes in range(PROBES + 1):
        allowed = {
            leaf: bound
            for x in (a, b)
            for leaf, bound in zip(x.state, x.tolerances(probes)[len(x.outputs) :], strict=True)
        }
        wrong = [
            x
            for x in wrong
            if gaps[x][0] > allowed[x] + max(map(allowed.__getitem__, gaps[x][1]), default=0)
        ]
        if not wrong:
            return None
    own, other = (a, b) if wrong[0] in a.state else (b, a)
    leaf, place = wrong[0], _state_place(own, wrong[0])
    alike = [x for x in other.state if np.array_equal(x.values, leaf.values)]
    if not alike:
        message = f"Side {own.side.label} changes {leaf.name}, which has no partner."
        return Difference(
            "state", message, (place, "no such state") if own is a else ("no such state", place)
        )
    # Fresh statistics are all alike, so the partner is the one whose new values go with these.
    twin = max(alike, key=lambda x: (x in wrong, _likeness(own.state[leaf], other.state[x])))
    first, second = (leaf, twin) if own is a else (twin, leaf)
    after = a.state[first], b.state[second]
    worst = _worst_entry(first.name, *after, allowed[first] + allowed[second])
    message = f"The state differs after one call: {worst}"
    where = _state_place(a, first), _state_place(b, second)
    gap = gap_between(*after) / max(map(largest, after))
    return Difference("state", message, where, gap, state_cause(leaf.values, *after))


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (x.ravel() - x.mean() for x in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _state_place(forward: ForwardPass, leaf: Leaf) -> str:
    program, number = forward.side.forward, len(forward.outputs) + [*forward.state].index(leaf)
    slots = program.results[number : number + 1] if forward.side.has_autodiff else []
    maker = next((op for op in program.operations if {*op.results} & {*slots}), None)
    return f"{leaf.name}: {describe(forward.side, maker)}" if maker else leaf.name
