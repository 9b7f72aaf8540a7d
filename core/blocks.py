"""Cut the rows into cache-sized blocks, so that a step reads X from memory only once."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .design import Design, Rows
from .model import Array
from .objective import Objective
from .threads import blas_threads, deal, in_parallel


class Block(NamedTuple):
    weight: float  # its share of all the rows
    X: Array
    y: Array


class Stack(NamedTuple):
    """Equal blocks in one allocation: X is (blocks, rows, n), stored with the long axis last."""

    weight: float  # of each block
    X: np.ndarray
    y: Any

    def blocks(self) -> list[Block]:
        return [
            Block(self.weight, X, None if self.y is None else self.y[i])
            for i, X in enumerate(self.X)
        ]


class Plan(NamedTuple):
    rows: int  # per block, at most
    workers: int


def plan_blocks(
    objective: Objective, design: Design, workers: int, block_bytes: int, share_bytes: int
) -> Plan:
    """Size the blocks from the shape of the problem alone, so that a run repeats exactly.

    A block and its temporaries take about `block_bytes`. Waking a worker is worth it only for
    `share_bytes` or more.
    """
    parts = objective.model.parts(design.columns, design.outputs).values()
    units = sum(int(np.prod(shape)) // design.columns for shape in parts)  # temporaries per row
    row_bytes = design.row_bytes + 2 * units * design.dtype.itemsize
    workers = int(np.clip(design.rows * row_bytes // share_bytes, 1, workers))
    # Work that is done once per block, on θ, must stay small beside the work on its rows.
    fewest = 4 * design.columns if objective.mixing is not None else 128
    rows = max(block_bytes // row_bytes, fewest)
    count = workers * max(1, round(design.rows / workers / rows))
    if count == 1 or not splits(objective, design):
        return Plan(design.rows, 1)
    return Plan(-(-design.rows // count), workers)


def lay_out(design: Design, plan: Plan) -> list[list[Stack]]:
    """Return each worker's rows, as one or two stacks of equal blocks."""
    count = -(-design.rows // plan.rows)
    rows, longer = divmod(design.rows, count)  # the first `longer` blocks get a row more

    def build(numbers: Sequence[int]) -> list[Stack]:
        stacks = []
        for size in (rows + 1, rows):
            group = [number for number in numbers if rows + (number < longer) == size]
            if group:
                stack = Stack(size / design.rows, *design.empty(size, len(group), by_column=True))
                for number, block in zip(group, stack.blocks(), strict=True):
                    design.fill(number * rows + min(number, longer), block.X, block.y)
                stacks.append(stack)
        return stacks

    with blas_threads(1):
        return in_parallel(build, deal(range(count), plan.workers))


def mean_over(shares: list[list[Block]], work: Callable[..., Array], theta: Array) -> Array:
    """Return the mean over all rows of work(θ, X, y), always summed in the same order."""

    def total(blocks: list[Block]) -> Array:
        return sum(weight * work(theta, X, y) for weight, X, y in blocks)

    first, *others = in_parallel(total, shares)
    return sum(others, first)


def splits(objective: Objective, design: Design) -> bool:
    """Say whether the loss is a mean over rows, plus a penalty. RMSE, for one, is not."""
    if objective.model.traits.splits:
        return True
    X, y = design.sample(512).as_float64().whole()
    size = objective.model.size(design.columns, design.outputs)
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
