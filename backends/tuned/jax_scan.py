"""What the tuned JAX mode compiles: the loss and its gradient, as a scan over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...core.layout import Array, Nest
from ...core.support.nests import take_arrays
from ...core.support.table_objective import ModelLoss, Rows, TableObjective
from ...core.trainer import Update
from . import jax_linear
from .jax_plan import JaxPlan
from .storage import lay_out


class Shard(NamedTuple):
    """One worker's data. It is an argument: a closed-over array would be compiled in."""

    constants: list[Array]  # the penalty and the change of parameters
    stacks: list[Any]  # each is (panels of X, y), with the blocks along the first axis


@dataclass(frozen=True, eq=False)
class Scan:
    design: Rows
    plan: JaxPlan
    constants: list[Array]
    model_with: Callable[[list[Array]], ModelLoss]

    @classmethod
    def of(cls, objective: TableObjective, plan: JaxPlan) -> "Scan":
        return cls(objective.design, plan, *take_arrays(objective.model_argument(), jax.device_put))

    def shards(self) -> list[Shard]:
        def stored(array: np.ndarray) -> np.ndarray:
            """Given an array in its order in memory, JAX shares it and keeps that layout."""
            return np.moveaxis(array, 1, -1) if self.plan.blocks.by_column else array

        design = self.design.without_intercept() if self.plan.implied_ones else self.design
        return [
            Shard(self.constants, jax.device_put(jax.tree.map(stored, stacks)))
            for stacks in lay_out(design, self.plan.blocks)
        ]

    def loss(self, phi: Array, shard: Shard) -> Array:
        return self._mean(self._block_loss, self._theta(phi, shard), shard)

    def gradient(self, phi: Array, shard: Shard) -> Array:
        # A change of parameters is differentiated once per step, and not once per block.
        theta, pull_back = jax.vjp(partial(self._theta, shard=shard), phi)
        return pull_back(self._mean(jax.grad(self._block_loss), theta, shard))[0]

    def step(self, update: Update, phi: Array, state: Nest, lr: Array, shard: Shard) -> Nest:
        """Take a step, where one shard holds all the rows."""
        return update(phi, self.gradient(phi, shard), state, lr, xp=jnp)

    def _theta(self, phi: Array, shard: Shard) -> Array:
        return self.model_with(shard.constants).model_theta(jnp.asarray(phi), jnp)

    def _block_loss(self, theta: Array, shard: Shard, block: Any) -> Array:
        (panels, y), by_column = block, self.plan.blocks.by_column
        as_rows = jnp.transpose if by_column else jnp.asarray
        if self.plan.linear:
            X, xp = jax_linear.Multiplier(panels, by_column, self.plan.implied_ones), jax_linear.xp
        else:
            X, xp = as_rows(*panels), jnp
        y = None if y is None else as_rows(y).astype(theta.dtype)
        return self.model_with(shard.constants).of_theta.loss(theta, X, y, xp=xp)

    def _mean(self, work: Callable[..., Array], theta: Array, shard: Shard) -> Array:
        """Return this shard's part of the mean of work(θ, shard, block) over all the rows."""

        def on(block: Any) -> Array:
            # In float64, since float32 would lose digits over many thousands of blocks.
            return work(theta, shard, block).astype(jnp.float64)

        def total(stack: Any) -> Array:
            shape = stack.panels[0].shape
            weight = shape[2 if self.plan.blocks.by_column else 1] / self.design.rows
            first = jax.tree.map(lambda array: array[0], stack)
            if shape[0] == 1:
                return weight * on(first)
            zero = jnp.zeros_like(jax.eval_shape(on, first))
            summed, _ = jax.lax.scan(lambda so_far, block: (so_far + on(block), None), zero, stack)
            return weight * summed

        return reduce(add, map(total, shard.stacks)).astype(theta.dtype)
