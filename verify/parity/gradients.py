"""Compare the gradients, which also pairs the fresh ones and zeros that values could not."""

import numpy as np

from .entries import Entries, displaced
from .locate import Trace, align, lone_stop
from .noise import Point, Runner, gap_between, largest, tolerance
from .parameters import NEGLIGIBLE, no_partner
from .places import describe
from .result import Difference, listed
from .sides.base import Leaf

# Pairs of opposite probes, of four roundings each, so that they cross any kink that rounding can.
PROBES = [(seed, roundings) for seed in range(3) for roundings in (4, -4)]
GROSS = 0.2  # of an array's largest gradient: no further probe would explain such a gap


class Gradients:
    """Both sides' gradients at one point. With a NumPy side, they all count as zero."""

    def __init__(self, a: Runner, b: Runner, point: Point, named: list[tuple[Leaf, Leaf]]) -> None:
        self.runners, self.point, self.named = (a, b), point, named
        self.sides = a.side, b.side
        self.are_known = a.side.has_autodiff and b.side.has_autodiff
        self.of = {leaf: np.zeros(leaf.values.shape) for side in self.sides for leaf in side.leaves}
        for runner in self.runners if self.are_known else ():
            found = runner.exact(runner.side.backward, point)
            self.of |= zip(runner.side.differentiated, found, strict=True)
        self.sizes = {leaf: largest(gradient) for leaf, gradient in self.of.items()}
        self.noise = dict.fromkeys(self.of, 0.0)
        self._probes = iter(PROBES if self.are_known else ())
        self._pair()

    def _pair(self) -> None:
        named = [pair for pair in self.named if all(leaf.role == "parameter" for leaf in pair)]
        taken = {leaf for pair in named for leaf in pair}
        rest = [[x for x in side.with_role("parameter") if x not in taken] for side in self.sides]
        self.groups = [
            (self._entries(first), self._entries(second))
            for first, second in [*(([x], [y]) for x, y in named), rest]
        ]
        self.gaps: dict[Leaf, tuple[float, list[Leaf]]] = {}
        for first, second in self.groups:
            self.gaps |= first.gaps_to(second) | second.gaps_to(first)
        inputs = [{leaf.name: leaf for leaf in side.with_role("input")} for side in self.sides]
        for first, second in ((x, inputs[1][k]) for k, x in inputs[0].items() if k in inputs[1]):
            gap = gap_between(self.of[first], self.of[second])
            self.gaps |= {first: (gap, [second]), second: (gap, [first])}

    def _entries(self, leaves: list[Leaf]) -> Entries:
        return Entries({leaf: self.of[leaf] for leaf in leaves}, self.point)

    def _allowed(self, leaf: Leaf) -> float:
        size = max(self.sizes.values())  # one that cancels to zero keeps the others' rounding
        return sum(
            tolerance(max((self.noise[x] for x in leaves), default=0), size)
            for leaves in ([leaf], self.gaps[leaf][1])
        )

    def _wrong(self) -> list[Leaf]:
        """Probe until rounding explains every gap, or cannot."""
        while wrong := [leaf for leaf, (gap, _) in self.gaps.items() if gap > self._allowed(leaf)]:
            is_gross = any(
                self.gaps[x][0] > max(GROSS * self.sizes[x], 1e3 * self._allowed(x)) for x in wrong
            )
            if (is_gross and any(self.noise.values())) or not (probe := next(self._probes, None)):
                break
            for runner in self.runners:
                moved = runner.probed(runner.side.backward, self.point, *probe)
                for leaf, gradient in zip(runner.side.differentiated, moved, strict=True):
                    self.noise[leaf] = max(self.noise[leaf], gap_between(gradient, self.of[leaf]))
        return wrong

    def difference(self) -> Difference | None:
        wrong = self._wrong()
        if not self.are_known:
            wrong = [leaf for leaf in self.of if leaf.is_fresh and self._is_spare(leaf)]
        if wrong and all(map(self._is_spare, wrong)):
            for leaf in wrong:
                leaf.role = self._true_role(leaf)
            if orphans := [leaf for leaf in wrong if leaf.role == "parameter"]:
                return no_partner({x: [y for y in orphans if y in x.leaves] for x in self.sides})
            self._pair()
            wrong = self._wrong()
        return (self._unused(wrong) or self._located(wrong)) if wrong else None

    def _lacks(self, leaf: Leaf, role: str) -> int:
        """How many copies of a leaf its side lacks in a role, going by the leaf's first value."""
        value, count = leaf.values.flat[0], 0
        for side in self.sides:
            held = sum(np.count_nonzero(x.values == value) for x in side.with_role(role))
            count += -held if leaf in side.leaves else held
        return int(count / (np.count_nonzero(leaf.values == value) or 1))

    def _is_spare(self, leaf: Leaf) -> bool:
        """Whether the other side trains fewer copies of it, as of a layer that it has frozen."""
        if leaf.role != "parameter" or self._lacks(leaf, "parameter") >= 0:
            return False
        return leaf.is_fresh or self._lacks(leaf, "frozen") > 0

    def _true_role(self, leaf: Leaf) -> str:
        """It may be a running statistic, have no effect, or be added to another bias."""
        side = next(side for side in self.sides if leaf in side.leaves)
        if side.may_be_frozen(leaf) and self._lacks(leaf, "frozen") > 0:
            return "frozen"
        if not leaf.is_declared and self._lacks(leaf, "buffer") > 0:
            return "buffer"
        if not self.are_known:
            return "parameter"
        others = (x for x in side.with_role("parameter") if x.values.shape == leaf.values.shape)
        is_added = any(
            gap_between(self.of[x], self.of[leaf]) <= NEGLIGIBLE * self.sizes[leaf]
            for x in others
            if x is not leaf
        )
        is_idle = self.sizes[leaf] < NEGLIGIBLE * max(self.sizes.values())
        return "constant" if is_idle or (is_added and not leaf.values.any()) else "parameter"

    def _unused(self, wrong: list[Leaf]) -> Difference | None:
        """Say so if a fresh gain or bias takes no part in the outputs, and its partner does."""
        for side in self.sides if self.are_known else ():
            needed = side.forward.ancestors(side.forward.results)
            slots = zip(side.leaves, side.forward.leaves, strict=True)
            idle = [x for x, slot in slots if x.role == "parameter" and slot not in needed]
            if names := listed([x.name for x in idle if x in wrong and x.is_fresh]):
                other = listed([x.name for x in wrong if x not in side.leaves]) or "used"
                where = (names, other) if side is self.sides[0] else (other, names)
                message = (
                    f"Side {side.label} never uses {names}. That will show once it is trained."
                )
                return Difference("parameters", message, where)
        return None

    def _located(self, wrong: list[Leaf]) -> Difference:
        self.groups.clear()  # they are large
        traces = []
        for runner in self.runners:
            side, program = runner.side, runner.side.backward
            slots = [
                s for s, x in zip(program.results, side.differentiated, strict=True) if x in wrong
            ]
            traces.append(Trace(runner, program, self.point, slots))
        gap, places = align(*traces), [trace.place for trace in traces]
        if any(op.stops_gradients for side in self.sides for op in side.forward.operations):
            forward = [Trace(x, x.side.forward, self.point, []) for x in self.runners]
            for own, other in ((0, 1), (1, 0)):
                if stop := lone_stop(forward[own], forward[other], places[other]):
                    places[own] = stop
                    break
        names = [[x.name for x in wrong if x in side.leaves] for side in self.sides]
        worst = max(min(self.gaps[x][0] / (self.sizes[x] or np.inf), 1) for x in wrong)
        message = (
            f"The outputs agree, but the gradients of {listed(names[0] or names[1])} differ, "
            f"by up to {worst:.1e} of their size."
        )
        for side in self.sides:
            if not all(np.isfinite(self.of[leaf]).all() for leaf in wrong if leaf in side.leaves):
                message += f" Those of side {side.label} are not all finite."
        a, b = map(describe, self.sides, places)
        return Difference("gradient", message, (a, b), gap)

    def displaced_point(self) -> Point:
        """Ones and zeros hide faults: x · 1 + 0 and (x + 0) · 1 are equal."""
        point: Point = {}
        fresh = [
            leaf
            for leaf in self.gaps
            if leaf.role == "parameter" and np.isin(leaf.values, (0, 1)).any()
        ]
        reach = max((2 * self.gaps[leaf][0] + 1e-9 * self.sizes[leaf] for leaf in fresh), default=0)
        for first, second in self.groups if any(leaf.is_fresh for leaf in fresh) else ():
            point |= displaced(first, second, reach)
        for leaf in self.of:
            if leaf.role == "buffer" and leaf.is_fresh and not self._lacks(leaf, "buffer"):
                point[leaf] = leaf.values + 0.3
        return point
