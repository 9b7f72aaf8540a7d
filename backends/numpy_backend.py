"""NumPy: the gradient is the model's own, derived by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ..core.blocks import lay_out, mean_over, plan_blocks
from ..core.threads import blas_threads
from ..core.trainer import Trainer, update, with_settings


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
        plan = plan_blocks(self.model, self.design, self.workers, 2**21, 2**21)
        shares = [
            [block for stack in share for block in stack.blocks()]
            for share in lay_out(self.design, plan)
        ]
        self.longest_sum = plan.rows + sum(map(len, shares))
        model = self.model.bare
        self._loss = partial(mean_over, shares, partial(model.loss, xp=np))
        self._gradient = partial(mean_over, shares, model.gradient)
        if plan.rows == self.design.rows:
            _, X, y = shares[0][0]
            self._gradient = lambda theta: model.gradient(theta, X, y)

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

    @contextmanager
    def settings(self) -> Iterator[None]:
        with blas_threads(1), np.errstate(all="ignore"):  # the workers already fill the cores
            yield
