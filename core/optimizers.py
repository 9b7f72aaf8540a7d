"""The update rules. Each is written once, against `xp`, and every backend runs that same code.

Their conventions and defaults are those of `torch.optim`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from .layout import Array, Nest
from .support.errors import require_fractions


class Optimizer(ABC):
    """An update rule: two pure functions. All that it remembers is passed in and out as `state`."""

    def init(self, theta: Array, *, xp: Any) -> Nest:
        """Return the state before the first step: arrays and numbers, in tuples or dicts."""
        return ()

    @abstractmethod
    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        """Return the next θ and the next state."""


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain descent on the full batch: θ ← θ − α∇J(θ). Every entry moves at once."""

    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        return theta - lr * gradient, state


@dataclass(frozen=True)
class Momentum(Optimizer):
    """v ← βv + g, then θ ← θ − αv. Nesterov's form looks ahead: θ ← θ − α(g + βv)."""

    momentum: float = 0.9  # β
    nesterov: bool = False

    def __post_init__(self) -> None:
        require_fractions("momentum", [self.momentum], 1)

    def init(self, theta: Array, *, xp: Any) -> Nest:
        return {"velocity": xp.zeros_like(theta)}

    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        velocity = self.momentum * state["velocity"] + gradient
        direction = gradient + self.momentum * velocity if self.nesterov else velocity
        return theta - lr * direction, {"velocity": velocity}


@dataclass(frozen=True)
class Adam(Optimizer):
    """m and v are running means of g and g², and θ ← θ − α m̂ / (√v̂ + ε).

    Both begin at 0, so after t steps they are too small by 1 − βᵗ. The hats undo that.
    """

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def __post_init__(self) -> None:
        require_fractions("betas", self.betas, 2)
        require_fractions("eps", [self.eps], 1)

    def init(self, theta: Array, *, xp: Any) -> Nest:
        return {"m": xp.zeros_like(theta), "v": xp.zeros_like(theta), "t": 0}

    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        beta1, beta2 = self.betas
        t = state["t"] + 1
        m = beta1 * state["m"] + (1 - beta1) * gradient
        v = beta2 * state["v"] + (1 - beta2) * gradient**2
        m_hat, v_hat = m / (1 - beta1**t), v / (1 - beta2**t)
        return theta - lr * m_hat / (xp.sqrt(v_hat) + self.eps), {"m": m, "v": v, "t": t}


PLAIN_DESCENT = SGD()
