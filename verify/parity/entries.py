"""Pair the entries of two sets of arrays, and compare a result that each entry has.

An entry's partner is the one with the same value and the nearest result, such as a gradient. No
layout is ever worked out, so transposed, fused and stacked arrays need no special case.
"""

from collections.abc import Mapping

import numpy as np

from .noise import Point, compressed
from .sides.base import Leaf

Results = Mapping[Leaf, np.ndarray]


class Entries:
    """Some leaves laid end to end, as the complex numbers value + i · result, which sort so."""

    def __init__(self, results: Results, point: Point) -> None:
        self.leaves = list(results)
        self.ends = np.cumsum([0, *(leaf.values.size for leaf in results)])
        keys = np.empty(self.ends[-1], complex)
        for leaf, part in zip(results, self.split(keys), strict=True):
            part.real = compressed(
                point.get(leaf, leaf.values) if leaf.folded is None else leaf.folded
            )
            part.imag = compressed(results[leaf])
        order = np.argsort(np.real(keys))
        self.order = order[np.argsort(keys[order], kind="stable")]  # quick when nearly sorted
        self.keys = keys[self.order]

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        spans = zip(self.leaves, self.ends, self.ends[1:], strict=False)
        return [flat[start:end].reshape(leaf.values.shape) for leaf, start, end in spans]

    def partners_in(self, other: "Entries") -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's partner's position, and their results' gap: ∞ if there is none."""
        gaps, partners = np.full(len(self.keys), np.inf), np.zeros(len(self.keys), int)
        for start in range(0, len(self.keys) if len(other.keys) else 0, 2**18):  # to save memory
            keys, places = self.keys[start : start + 2**18], self.order[start : start + 2**18]
            around = (np.searchsorted(other.keys, keys) - [[1], [0]]).clip(0, len(other.keys) - 1)
            apart = other.keys[around] - keys
            apart = np.where(np.real(apart) == 0, np.abs(np.imag(apart)), np.inf)
            gaps[places] = apart.min(axis=0)
            partners[places] = other.order[np.where(apart[0] <= apart[1], *around)]
        return partners, gaps

    def gaps_to(self, other: "Entries") -> dict[Leaf, tuple[float, list[Leaf]]]:
        """Return each leaf's largest gap, and the leaves that hold its partners, the most first."""
        partners, gaps = map(self.split, self.partners_in(other))
        found = {}
        for leaf, places, gap in zip(self.leaves, partners, gaps, strict=True):
            counts = np.bincount(np.searchsorted(other.ends, places[gap < np.inf], "right") - 1)
            holders = [other.leaves[i] for i in np.argsort(-counts) if counts[i]]
            found[leaf] = float(gap.max(initial=0)), holders
        return found


def displaced(a: Entries, b: Entries, reach: float) -> Point:
    """Move fresh ones and zeros apart, as training would, and each entry's partner with it.

    Entries whose results are within `reach` cannot be told apart. They move together, and only if
    both sides have as many of them.
    """
    rng = np.random.default_rng(0)
    shifts = [np.zeros(len(side.keys), np.float32) for side in (a, b)]
    for value in (0, 1):
        spans = [slice(*np.searchsorted(x.keys, [value - 1e9j, value + 1e9j])) for x in (a, b)]
        results = [np.imag(side.keys[span]) for side, span in zip((a, b), spans, strict=True)]
        merged = np.sort(np.concatenate(results))
        starts = merged[np.diff(merged, prepend=-np.inf) > reach]
        groups = [np.searchsorted(starts, result, "right") - 1 for result in results]
        counts = [np.bincount(group, minlength=len(starts)) for group in groups]
        steps = rng.uniform(0.05, 0.25, len(starts)) * rng.choice([-1, 1], len(starts))
        for side, shift, span, group in zip((a, b), shifts, spans, groups, strict=True):
            shift[side.order[span]] = (steps * (counts[0] == counts[1]))[group]
    return {
        leaf: leaf.values + part
        for side, shift in zip((a, b), shifts, strict=True)
        for leaf, part in zip(side.leaves, side.split(shift), strict=True)
        if part.any()
    }
