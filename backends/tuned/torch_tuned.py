"""PyTorch, with autograd's operations recorded once and replayed, on blocks where it may."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch

from ...core.support.cached import cached_property
from ...core.support.nests import map_arrays, take_arrays
from ...core.support.table_objective import ModelLoss, TableObjective, is_row_mean
from ...core.support.threads import available_cores
from ..adapters.torch_adapter import use_threads
from ..torch_backend import TorchPlain
from .blocks import MB, Plan, mean_over, plan_blocks, row_bytes
from .storage import blocks_of
from .torch_replay import record
from .torch_trace import gradient_function

BLOCK = 3 * MB  # smaller ones fit a faster cache, but each operation has a fixed cost
SHARD = 4 * MB  # the least work that is worth waking a worker for
IN_CACHE = 12 * MB  # up to here, PyTorch's own threads do better than ours

Gradient = Callable[[torch.Tensor], torch.Tensor]


class TorchTuned(TorchPlain):
    name, mode = "torch", "tuned"
    is_traced = True

    def prepare(self) -> None:
        objective, plan = self.objective, self.plan
        if plan is None or not is_row_mean(objective):
            super().prepare()
            return
        self.longest_sum = plan.longest_sum
        self._shards = blocks_of(objective.design, plan, torch.from_numpy)
        self._model: ModelLoss = map_arrays(torch.from_numpy, objective.model_argument())
        # Nothing here refers back to the trainer, so its blocks are freed as soon as it is.
        J, of_theta = self.J, self._model.of_theta
        self._block_loss = lambda theta, X, y: J(theta, X, y, of_theta)
        one_thread = partial(use_threads, 1) if plan.workers > 1 else None
        self._mean = partial(mean_over, self.xp, self._shards, on_entry=one_thread)

    def native_loss(self, theta: torch.Tensor) -> torch.Tensor:
        if self.plan is None:
            return super().native_loss(theta)
        return self._mean(self._block_loss, self._model.model_theta(theta, self.xp))

    def native_gradient(self, theta: torch.Tensor) -> Any:
        return self._gradient(theta)

    @cached_property
    def _gradient(self) -> Gradient:
        """It is recorded at first use, as JAX compiles."""
        start, J = self.to_native(self.initial_theta()), self.J
        if self.plan is None:
            data, arguments = take_arrays(self.args, torch.from_numpy)
            replay = _recorded(lambda theta, *data: J(theta, *arguments([*data])), start, *data)
            return lambda theta: replay(theta, *data)

        model, adapter = self._model, self.adapter
        blocks = {len(X): (X, y) for shard in self._shards for _, X, y in shard}
        if not self.plan.is_blocked:
            ((X, y),) = blocks.values()
            replay = _recorded(lambda phi, X, y: J(phi, X, y, model), start, X, y)
            return lambda phi: replay(phi, X, y)

        theta = model.model_theta(start, self.xp)
        replays = {
            rows: _recorded(self._block_loss, theta, X, y if y is None else y.to(X.dtype))
            for rows, (X, y) in blocks.items()
        }
        mean = partial(self._mean, lambda theta, X, y: replays[X.shape[0]](theta, X, y))
        if theta is start:
            return mean

        def through_preconditioner(phi: torch.Tensor) -> torch.Tensor:
            theta, pull_back = adapter.vjp(partial(model.model_theta, xp=adapter.xp), phi)
            return pull_back(mean(theta))

        return through_preconditioner

    @cached_property
    def plan(self) -> Plan | None:
        """The blocks, where the loss is a mean over rows."""
        if not is_row_mean(self.objective):
            return None
        return _plan(self.objective, self.threads or available_cores())

    def settings(self) -> AbstractContextManager[Any]:
        return self.adapter.settings(1 if self.plan and self.plan.workers > 1 else self.threads)


def _plan(objective: TableObjective, workers: int) -> Plan:
    if objective.design.rows * row_bytes(objective) < IN_CACHE:
        return Plan.whole(objective)
    return plan_blocks(objective, workers, BLOCK, SHARD)


def _recorded(loss: Callable[..., torch.Tensor], *example: Any) -> Callable[..., torch.Tensor]:
    eager = gradient_function(loss)
    return record(eager, *example) or eager
