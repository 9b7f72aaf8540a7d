"""NumPy: the gradient is the model's own, derived by hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ..core.support.cached import cached_property
from ..core.support.threads import blas_threads
from ..core.trainer import Trainer, update, with_settings
from .tuned.blocks import MB, Plan, lay_out, mean_over, multiplies_by_matrix, plan_blocks, row_bytes

BLOCK = 4 * MB  # smaller ones fit a faster cache, but the workers then queue for Python's lock
SHARE = 2 * MB  # the least work that is worth waking a worker for
IN_CACHE = 16 * MB  # up to here, BLAS's own threads multiply X by a vector sooner than ours
SMALL_PRODUCT = 950_000  # multiplications up to which OpenBLAS does not first copy the matrices


class NumpyPlain(Trainer):
    """The textbook loop."""

    name = "numpy"

    @with_settings
    def loss(self, theta: np.ndarray) -> float:
        return float(self.model.loss(theta, self.X, self.y, xp=np))

    @with_settings
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self.as_theta(self.model.gradient(theta, self.X, self.y))

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        model, X, y, lr = self.model.bare, self.X, self.y, float(lr)
        for _ in range(steps):
            theta = update(theta, lr, model.gradient(theta, X, y))
        return self.as_theta(theta)

    @contextmanager
    def settings(self) -> Iterator[None]:
        # Overflow is divergence, which the descent reports by name.
        with blas_threads(self.threads), np.errstate(all="ignore"):
            yield


class NumpyTuned(Trainer):
    """One pass over cache-sized blocks of rows, long axis last, with a worker on each core."""

    name = "numpy"
    mode = "tuned"

    def prepare(self) -> None:
        plan = self._plan
        shares = [
            [block for stack in share for block in stack.blocks()]
            for share in lay_out(self.design, plan)
        ]
        self.longest_sum = plan.longest_sum(self.design.rows)
        model, inner = self.model, self.model.of_theta.bare
        loss, gradient = partial(inner.loss, xp=np), inner.gradient

        def mean(work: Callable[..., np.ndarray], phi: np.ndarray) -> np.ndarray:
            return mean_over(np, shares, work, model.model_theta(phi, np))

        self._loss = partial(mean, loss)
        self._gradient = lambda phi: model.pull_back(mean(gradient, phi))
        if plan.rows == self.design.rows:
            _, X, y = shares[0][0]
            on_all_rows = model.bare.gradient
            self._gradient = lambda phi: on_all_rows(phi, X, y)

    @with_settings
    def loss(self, theta: np.ndarray) -> float:
        return float(self._loss(theta))

    @with_settings
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self.as_theta(self._gradient(theta))

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        gradient, rate = self._gradient, np.array(lr, self.dtype)
        for _ in range(steps):
            theta = update(theta, rate, gradient(theta))
        return self.as_theta(theta)

    @cached_property
    def _plan(self) -> Plan:
        model, design = self.model, self.design
        width, block = row_bytes(model, design), BLOCK
        if not (model.model.traits.transposed or multiplies_by_matrix(model, design)):
            if design.rows * width < IN_CACHE:
                return Plan(design.rows, workers=1)
        elif self.size < 16 * design.columns:
            block = min(block, SMALL_PRODUCT // self.size * width)
        return plan_blocks(model, design, self.workers, block, SHARE)

    @contextmanager
    def settings(self) -> Iterator[None]:
        is_blocked = self._plan.rows < self.design.rows
        with blas_threads(1 if is_blocked else self.threads), np.errstate(all="ignore"):
            yield
