"""Cut the rows into cache-sized blocks, so that a step reads X from memory only once.

That is right only for a loss that is a mean over rows, as its model must declare.
"""

from collections.abc import Callable
from functools import reduce
from math import ceil
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ...core.layout import Array
from ...core.support.table_objective import TableObjective
from ...core.support.threads import in_parallel

KB, MB = 2**10, 2**20


class Block(NamedTuple):
    weight: float  # its fraction of all the rows
    X: Array
    y: Array


class Plan(NamedTuple):
    total: int  # rows in all
    rows: int  # per block; the last may have fewer
    workers: int
    by_column: bool = True  # store the long axis last
    panel: int | None = None  # store the columns apart, in groups of this many

    @classmethod
    def whole(cls, objective: TableObjective) -> "Plan":
        return cls(objective.design.rows, objective.design.rows, workers=1)

    @property
    def is_blocked(self) -> bool:
        return self.rows < self.total

    @property
    def longest_sum(self) -> int:
        return min(self.total, self.rows + self.total // self.rows + 1)


def row_bytes(objective: TableObjective) -> int:
    """Estimate the memory that one row takes during a step, its temporaries included."""
    design = objective.design
    return design.row_bytes + 2 * (objective.layout.size // design.columns) * design.dtype.itemsize


def multiplies_by_matrix(objective: TableObjective) -> bool:
    """Such a step is bound by arithmetic; one that multiplies X by a vector, by reading X."""
    parts = objective.model.parts(objective.design.columns, objective.design.outputs)
    return len(next(iter(parts.values()))) > 1


def plan_blocks(
    objective: TableObjective, workers: int, block_bytes: int, shard_bytes: int
) -> Plan:
    """Size the blocks from the shape of the problem alone, so that a run repeats exactly.

    A block and its temporaries take up to `block_bytes`. A worker's blocks are its shard, and
    waking it is worth while only for `shard_bytes` or more.
    """
    total, width = objective.design.rows, row_bytes(objective)
    workers = int(np.clip(total * width // shard_bytes, 1, workers))
    # Work that is done once per block, on θ, must stay small beside the work on its rows.
    count = workers * ceil(total / workers / max(block_bytes // width, 128))
    # An odd multiple of 8 aligns every column, yet spreads them over the cache's sets.
    rows = 8 * (ceil(total / (8 * count)) | 1)
    return Plan.whole(objective) if rows >= total else Plan(total, rows, workers)


def mean_over(
    xp: Any,
    shards: list[list[Block]],
    work: Callable[..., Array],
    theta: Array,
    on_entry: Callable[[], object] | None = None,
) -> Array:
    """Return the mean over all rows of work(θ, X, y), always summed in the same order."""

    def on(block: Block) -> Array:
        _, X, y = block
        return work(theta, X, y if y is None or y.dtype == X.dtype else xp.astype(y, X.dtype))

    def total(blocks: list[Block]) -> Array:
        if on_entry:  # in the worker's own thread
            on_entry()
        *full, last = blocks  # only the last block can be shorter than the others
        result = last.weight * on(last)
        return result + full[0].weight * reduce(add, map(on, full)) if full else result

    return reduce(add, in_parallel(total, shards))
