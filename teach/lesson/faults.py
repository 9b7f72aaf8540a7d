"""Two classic mistakes, as backends. Both still arrive at the right θ."""

import numpy as np

from ...core.trainer import Trainer


class _ByHand(Trainer):
    def loss(self, theta: np.ndarray) -> float:
        return float(self.model.loss(theta, self.X, self.y, xp=np))

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self.model.gradient(theta, self.X, self.y)


class Doubled(_ByHand):
    """Forgets that the ½ in J cancels the 2 from the square."""

    name = "doubled gradient"

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return 2 * super().gradient(theta)


class OneAtATime(_ByHand):
    """Overwrites each entry of θ before it works out the next one's derivative."""

    name = "one at a time"

    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        theta = self.as_theta(theta)
        for _ in range(steps):
            for j in range(self.size):
                theta[j] -= lr * self.gradient(theta)[j]
        return theta
