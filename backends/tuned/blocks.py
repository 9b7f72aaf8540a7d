"""Cut the rows into cache-sized blocks, so that a step reads X from memory only once."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby, pairwise
from math import ceil
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ...core.model import Array
from ...core.objective import Objective
from ...core.support.memory import give_back_freed_memory
from ...core.support.threads import blas_threads, deal, in_parallel
from ...fitting.scaling.design import Design, Rows

KB, MB = 2**10, 2**20


class Block(NamedTuple):
    weight: float  # its share of all the rows
    X: Array
    y: Array


class Stack(NamedTuple):
    """Equal blocks side by side: each panel of X is (blocks, rows, columns)."""

    weight: float  # of each block
    panels: list[np.ndarray]
    y: Any

    def blocks(self) -> list[Block]:
        (whole,) = self.panels
        return [
            Block(self.weight, X, None if self.y is None else self.y[i])
            for i, X in enumerate(whole)
        ]


class Plan(NamedTuple):
    rows: int  # per block; the last may have fewer
    workers: int
    by_column: bool = True  # store the long axis last
    panel: int | None = None  # store the columns apart, in groups of this many

    def longest_sum(self, rows: int) -> int:
        return min(rows, self.rows + rows // self.rows + 1)


def row_bytes(objective: Objective, design: Design) -> int:
    """Estimate the memory that one row takes during a step, its temporaries included."""
    outputs = objective.size(design) // design.columns
    return design.row_bytes + 2 * outputs * design.dtype.itemsize


def multiplies_by_matrix(objective: Objective, design: Design) -> bool:
    """Such a step is bound by arithmetic; one that multiplies X by a vector, by reading X."""
    return len(next(iter(objective.model.parts(design.columns, design.outputs).values()))) > 1


def plan_blocks(
    objective: Objective, design: Design, workers: int, block_bytes: int, share_bytes: int
) -> Plan:
    """Size the blocks from the shape of the problem alone, so that a run repeats exactly.

    A block and its temporaries take up to `block_bytes`. Waking a worker is worth it only for
    `share_bytes` or more.
    """
    width = row_bytes(objective, design)
    workers = int(np.clip(design.rows * width // share_bytes, 1, workers))
    # Work that is done once per block, on θ, must stay small beside the work on its rows.
    count = workers * ceil(design.rows / workers / max(block_bytes // width, 128))
    # An odd multiple of 8 aligns every column, yet spreads them over the cache's sets.
    rows = 8 * (ceil(design.rows / (8 * count)) | 1)
    if rows >= design.rows or not splits(objective, design):
        return Plan(design.rows, 1)
    return Plan(rows, workers)


def lay_out(design: Design, plan: Plan) -> list[list[Stack]]:
    """Return each worker's rows: a stack of equal blocks, and for the last worker what is left."""

    def stack(starts: Sequence[int], rows: int) -> Stack:
        part = design.take(slice(starts[0], starts[-1] + rows))
        X, y = part.stack(len(starts), plan.by_column, plan.panel, compact=is_blocked)
        return Stack(rows / design.rows, X, y)

    def build(starts: Sequence[int]) -> list[Stack]:
        by_length = groupby(starts, lambda start: min(plan.rows, design.rows - start))
        return [stack(list(group), rows) for rows, group in by_length]

    is_blocked = plan.rows < design.rows
    if is_blocked:
        give_back_freed_memory()
    # Once glibc has freed one large array, it keeps smaller ones for reuse. Until then, each
    # block's temporaries go back to the system and cost page faults at every step.
    np.empty(31 * 2**20, np.uint8)
    with blas_threads(1):
        return in_parallel(build, deal(range(0, design.rows, plan.rows), plan.workers))


def mean_over(
    xp: Any, shares: list[list[Block]], work: Callable[..., Array], theta: Array
) -> Array:
    """Return the mean over all rows of work(θ, X, y), always summed in the same order."""

    def on(block: Block) -> Array:
        _, X, y = block
        return work(theta, X, y if y is None or y.dtype == X.dtype else xp.astype(y, X.dtype))

    def total(blocks: list[Block]) -> Array:
        *full, last = blocks  # only the last block can be shorter than the others
        result = last.weight * on(last)
        return result + full[0].weight * reduce(add, map(on, full)) if full else result

    return reduce(add, in_parallel(total, shares))


def splits(objective: Objective, design: Design) -> bool:
    """Say whether the loss is a mean over rows, plus a penalty. RMSE, for one, is not."""
    if objective.model.traits.splits:
        return True
    X, y = design.sample(512).as_float64().whole()
    size = objective.size(design)
    rng = np.random.default_rng(0)
    typical = 1 / max(float(np.abs(X).max()), 1.0) if objective.mixing is None else 1.0
    edges = sorted({0, *(len(X) // part for part in (64, 7, 3)), len(X)})

    def values(theta: np.ndarray, rows: slice) -> np.ndarray:
        data: Rows = X[rows], None if y is None else y[rows]
        gradient = objective.gradient(theta, *data) if objective.model.has_gradient else []
        return np.append(gradient, objective.loss(theta, *data, xp=np))

    def splits_at(theta: np.ndarray) -> bool:
        pieces = np.array(
            [(b - a) / len(X) * values(theta, slice(a, b)) for a, b in pairwise(edges)]
        )
        gap = np.abs(pieces.sum(axis=0) - values(theta, slice(None)))
        return bool(np.all(gap <= 1e-11 * np.abs(pieces).sum(axis=0)))

    try:
        with np.errstate(all="ignore"):
            return all(splits_at(rng.standard_normal(size) * typical * s) for s in (0.03, 0.3))
    except Exception:  # a loss that cannot take a part of the rows does not split
        return False
