"""NumPy, in one pass over cache-sized blocks of rows, with a worker on each core."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.table_objective import TableObjective, is_row_mean
from ...core.support.threads import available_cores
from ..numpy_backend import NumpyPlain
from .blocks import MB, Plan, mean_over, multiplies_by_matrix, plan_blocks, row_bytes
from .storage import blocks_of

BLOCK = 4 * MB  # smaller ones fit a faster cache, but the workers then queue for Python's lock
SHARD = 2 * MB  # the least work that is worth waking a worker for
IN_CACHE = 16 * MB  # up to here, BLAS's own threads multiply X by a vector sooner than ours
SMALL_PRODUCT = 950_000  # multiplications up to which OpenBLAS does not first copy the matrices


class NumpyTuned(NumpyPlain):
    name, mode = "numpy", "tuned"

    def prepare(self) -> None:
        objective, plan = self.objective, self.plan
        if plan is None or not is_row_mean(objective):
            super().prepare()
            return
        shards, model = blocks_of(objective.design, plan, np.asarray), objective.model_argument()
        self.longest_sum = plan.longest_sum
        of_theta = model.of_theta.shortest
        loss = partial(mean_over, np, shards, partial(of_theta.loss, xp=np))
        gradient = partial(mean_over, np, shards, of_theta.gradient)
        self.native_loss = lambda theta: loss(model.model_theta(theta, np))
        self.native_gradient = lambda theta: model.pull_back(gradient(model.model_theta(theta, np)))
        if not plan.is_blocked:
            (_, X, y), on_all_rows = shards[0][0], model.shortest.gradient
            self.native_gradient = lambda theta: on_all_rows(theta, X, y)

    @cached_property
    def plan(self) -> Plan | None:
        """The blocks. Without them, this is the plain trainer."""
        if not is_row_mean(self.objective):
            return None
        return _plan(self.objective, self.threads or available_cores())

    def settings(self) -> AbstractContextManager[Any]:
        return self.adapter.settings(1 if self.plan and self.plan.is_blocked else self.threads)


def _plan(objective: TableObjective, workers: int) -> Plan:
    design, size, width = objective.design, objective.layout.size, row_bytes(objective)
    block = BLOCK
    if size <= design.columns and not multiplies_by_matrix(objective):
        if design.rows * width < IN_CACHE:
            return Plan.whole(objective)
    elif size < 16 * design.columns:
        block = min(block, SMALL_PRODUCT // size * width)
    return plan_blocks(objective, workers, block, SHARD)
