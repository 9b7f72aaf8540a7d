"""What the tuned JAX mode compiles: the loss and its gradient, as a scan over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...core.model import Array
from ...core.objective import Objective
from ...core.trainer import update
from ...fitting.scaling.design import Design
from . import jax_linear
from .blocks import lay_out
from .jax_plan import JaxPlan


class Share(NamedTuple):
    """One worker's data. It is an argument: a closed-over array would be compiled in."""

    constants: dict[str, Array]  # the objective's
    stacks: list[Any]  # each is (panels of X, y), with the blocks along the first axis


@dataclass(frozen=True, eq=False)
class Scan:
    objective: Objective
    design: Design
    plan: JaxPlan

    def shares(self) -> list[Share]:
        def stored(array: np.ndarray) -> np.ndarray:
            """Given an array in its order in memory, JAX shares it and keeps that layout."""
            return np.moveaxis(array, 1, -1) if self.plan.blocks.by_column else array

        design, constants = self.design, jax.device_put(self.objective.constants)
        if self.plan.implied_ones:
            design = replace(design, units=replace(design.units, intercept=False))
        return [
            Share(constants, jax.device_put([jax.tree.map(stored, (X, y)) for _, X, y in stacks]))
            for stacks in lay_out(design, self.plan.blocks)
        ]

    def loss(self, phi: Array, share: Share) -> Array:
        return self._mean(self._block_loss, self._theta(phi, share), share)

    def gradient(self, phi: Array, share: Share) -> Array:
        # A change of parameters is differentiated once per step, and not once per block.
        theta, pull_back = jax.vjp(partial(self._theta, share=share), phi)
        return pull_back(self._mean(jax.grad(self._block_loss), theta, share))[0]

    def loop(self, phi: Array, lr: Array, steps: Array, share: Share) -> Array:
        """Run the whole descent, where one share holds all the rows."""
        return jax.lax.fori_loop(0, steps, lambda _, p: update(p, lr, self.gradient(p, share)), phi)

    def _theta(self, phi: Array, share: Share) -> Array:
        return replace(self.objective, **share.constants).model_theta(phi, jnp)

    def _block_loss(self, theta: Array, share: Share, block: Any) -> Array:
        (panels, y), by_column = block, self.plan.blocks.by_column
        as_rows = jnp.transpose if by_column else jnp.asarray
        if self.plan.linear:
            X, xp = jax_linear.Multiplier(panels, by_column, self.plan.implied_ones), jax_linear.xp
        else:
            X, xp = as_rows(*panels), jnp
        y = None if y is None else as_rows(y).astype(theta.dtype)
        return replace(self.objective, **share.constants).of_theta.loss(theta, X, y, xp=xp)

    def _mean(self, work: Callable[..., Array], theta: Array, share: Share) -> Array:
        """Return this share's part of the mean of work(θ, share, block) over all the rows."""

        def on(block: Any) -> Array:
            # In float64, since float32 would lose digits over many thousands of blocks.
            return work(theta, share, block).astype(jnp.float64)

        def total(stack: Any) -> Array:
            shape = stack[0][0].shape
            weight = shape[2 if self.plan.blocks.by_column else 1] / self.design.rows
            first = jax.tree.map(lambda array: array[0], stack)
            if shape[0] == 1:
                return weight * on(first)
            zero = jnp.zeros_like(jax.eval_shape(on, first))
            summed, _ = jax.lax.scan(lambda so_far, block: (so_far + on(block), None), zero, stack)
            return weight * summed

        return reduce(add, map(total, share.stacks)).astype(theta.dtype)
