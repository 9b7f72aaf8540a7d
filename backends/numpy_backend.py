"""NumPy: the gradient is derived by hand."""

import numpy as np

from .adapters.numpy_adapter import ADAPTER
from .base import FrameworkTrainer


class NumpyPlain(FrameworkTrainer):
    name, adapter = "numpy", ADAPTER

    def native_loss(self, theta: np.ndarray) -> np.ndarray:
        return self.J(theta, *self.args)

    def native_gradient(self, theta: np.ndarray) -> np.ndarray:
        return self.objective.hand_gradient(theta, *self.args)
