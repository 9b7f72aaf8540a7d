"""JAX, with the whole loop under one `jit`; on large data, a scan over blocks on each core."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ...core.layout import Array, Nest
from ...core.support.cached import cached_property
from ...core.support.memory import give_back_freed_memory
from ...core.support.table_objective import is_row_mean
from ...core.support.threads import available_cores, in_parallel
from ...core.trainer import Trainer, Update
from ..compiled.jax_compiled import JaxCompiled, loop_of
from .jax_plan import IN_CACHE, JaxPlan, plan_for
from .jax_scan import Scan, Shard


class JaxTuned(JaxCompiled):
    name, mode = "jax", "tuned"

    def prepare(self) -> None:
        objective, plan = self.objective, self.plan
        if plan is None or not is_row_mean(objective):
            super().prepare()
            return
        design, scan = objective.design, Scan.of(objective, plan)
        self.longest_sum = plan.blocks.longest_sum
        self._shards = scan.shards()
        self.data = self._shards[0]
        self.jitted_loss, self.jitted_gradient = plan.jit(scan.loss), plan.jit(scan.gradient)
        self.jitted_loop = plan.jit(loop_of(scan.step), static=1)
        is_large = design.rows * design.row_bytes > IN_CACHE
        self._uncompiled = {self.jitted_loss, self.jitted_gradient} if is_large else set()

    @cached_property
    def plan(self) -> JaxPlan | None:
        """Without one, this is the compiled trainer."""
        if not is_row_mean(self.objective):
            return None
        return plan_for(self.objective, self.threads or available_cores())

    def native_loss(self, theta: Array) -> Array:
        return self._sum_over_shards(self.jitted_loss, theta)

    def native_gradient(self, theta: Array) -> Array:
        return self._sum_over_shards(self.jitted_gradient, theta)

    def native_loop(self, update: Update, theta: Array, state: Nest, lr: Array, steps: int) -> Nest:
        if self.plan is None or len(self._shards) == 1:
            return super().native_loop(update, theta, state, lr, steps)
        return Trainer.native_loop(self, update, theta, state, lr, steps)

    def native_step(self, update: Update, theta: Array, state: Nest, lr: Array) -> Nest:
        """The workers' gradients meet in NumPy, so the update is made there."""
        return update(theta, self.native_gradient(theta), state, lr, xp=np)

    def to_native(self, nest: Nest) -> Nest:
        # The scan takes NumPy arrays as they are, which saves a call for each.
        return super().to_native(nest) if self.plan is None else Trainer.to_native(self, nest)

    def _sum_over_shards(self, jitted: Any, theta: np.ndarray) -> np.ndarray:
        def work(shard: Shard) -> np.ndarray:
            with self.settings():
                return np.array(jitted(theta, shard))

        if self.plan is None:
            return jitted(theta, self.data)
        if jitted in self._uncompiled:
            # In turn, so that the compiler's memory is not needed once for each worker.
            for shard in self._shards:
                jitted.lower(theta, shard).compile()
                give_back_freed_memory()
            self._uncompiled.remove(jitted)
        return reduce(add, in_parallel(work, self._shards))
