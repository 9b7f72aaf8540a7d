"""Copy the rows into memory as a plan lays them out. This is a trainer's only copy of X."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...core.layout import Array
from ...core.support.memory import aligned_empty, give_back_freed_memory, keep_temporaries_in_memory
from ...core.support.table_objective import Rows
from ...core.support.threads import blas_threads, in_parallel, partition
from .blocks import Block, Plan


class Stack(NamedTuple):
    """Equal blocks side by side: each panel of X is (blocks, rows, columns)."""

    panels: list[np.ndarray]
    y: Any


def lay_out(design: Rows, plan: Plan) -> list[list[Stack]]:
    """Return each worker's shard: a stack of equal blocks, and for the last worker what is left."""

    def shard(starts: Sequence[int]) -> list[Stack]:
        by_length = groupby(starts, lambda start: min(plan.rows, design.rows - start))
        return [_stack(design, plan, list(group), rows) for rows, group in by_length]

    if plan.is_blocked:
        give_back_freed_memory()
    keep_temporaries_in_memory()
    with blas_threads(1):
        return in_parallel(shard, partition(range(0, design.rows, plan.rows), plan.workers))


def blocks_of(design: Rows, plan: Plan, convert: Callable[[Any], Array]) -> list[list[Block]]:
    """Return each worker's blocks, one by one, as a framework's arrays."""
    return [
        [
            Block(len(X) / design.rows, convert(X), None if y is None else convert(y[number]))
            for (panel,), y in shard
            for number, X in enumerate(panel)
        ]
        for shard in lay_out(design, plan)
    ]


def _stack(design: Rows, plan: Plan, starts: list[int], rows: int) -> Stack:
    def empty(*width: int, dtype: DTypeLike = design.dtype) -> np.ndarray:
        if plan.by_column:
            return np.moveaxis(aligned_empty((len(starts), *width, rows), dtype), -1, 1)
        return aligned_empty((len(starts), rows, *width), dtype)

    edges = [*range(0, design.columns, plan.panel or design.columns), design.columns]
    panels, y = [empty(right - left) for left, right in pairwise(edges)], None
    if design.target_shape is not None:
        is_compact = design.one_hot and plan.is_blocked  # a byte per entry
        y = empty(*design.target_shape, dtype=np.int8 if is_compact else design.dtype)

    # Columns are written fastest 256 rows or more at a time, unless those take over 4 MB.
    piece = max(2**19 // design.row_bytes, min(256, 2**22 // design.row_bytes), 1)
    together = piece // rows or 1  # several short blocks, or part of a long one
    for block, row in product(range(0, len(starts), together), range(0, rows, piece)):
        here = np.s_[block : block + together, row : row + piece]
        shape, first = panels[0][here].shape[:2], starts[block] + row
        is_cut = len(panels) > 1
        X = np.empty((*shape, design.columns), design.dtype) if is_cut else panels[0][here]
        design.write(slice(first, first + prod(shape)), X, None if y is None else y[here])
        if is_cut:
            for panel, (left, right) in zip(panels, pairwise(edges), strict=True):
                panel[here] = X[..., left:right]
    return Stack(panels, y)
