"""Chapter 5: finite differences, forward mode and reverse mode; how exact, and how costly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...backends.adapters import adapter
from ...backends.registry import MODES
from ...core.layout import Array
from ...core.models import MLP
from ...core.support.timing import seconds_per_call
from ...core.trainer import Trainer
from ...fitting.fit import make_trainer
from .material import Material
from .modes import stored_by

STEP_SIZES = np.logspace(-15, -1, 43)
WIDTHS = (1, 4, 16, 64, 256)  # of the network whose gradient is timed
TIMED_ROWS = 64


@dataclass(frozen=True)
class Cost:
    """One whole gradient, by one method."""

    passes: int
    seconds: float
    error: float  # relative to the hand gradient


@dataclass(frozen=True, eq=False)
class Derivatives:
    step_sizes: np.ndarray
    errors: dict[str, np.ndarray]  # of each kind of difference, at each step size
    autodiff_errors: dict[str, float]  # by backend
    costs: dict[int, dict[str, Cost]]  # by the number of parameters, then by method
    timed_rows: int
    stored: int  # numbers that PyTorch keeps for the widest network's backward pass


def measure_derivatives(material: Material) -> Derivatives:
    # Logistic regression, because central differences are exact on a parabola.
    X, y = material.standardised()
    trainers = {name: make_trainer(name, "logistic", X, y > 0, mode="plain") for name in MODES}
    by_hand, theta = trainers.pop("numpy"), np.array([0.7, -1.3])
    J, exact = by_hand.loss, by_hand.gradient(theta)
    errors = {
        name: np.array([_error(difference(J, theta, h), exact) for h in STEP_SIZES])
        for name, difference in (("one-sided", one_sided), ("central", central))
    }
    autodiff = {name: _error(trainer.gradient(theta), exact) for name, trainer in trainers.items()}
    X, y = material.standardised(TIMED_ROWS)
    networks = [make_trainer("numpy", MLP(width), X, y, mode="plain") for width in WIDTHS]
    costs = {network.size: _costs(network) for network in networks}
    return Derivatives(STEP_SIZES, errors, autodiff, costs, len(y), _stored(networks[-1]))


def one_sided(J: Callable[[np.ndarray], float], theta: np.ndarray, h: float) -> np.ndarray:
    here = J(theta)
    return np.array([(J(theta + h * e) - here) / h for e in np.eye(len(theta))])


def central(J: Callable[[np.ndarray], float], theta: np.ndarray, h: float) -> np.ndarray:
    return np.array([(J(theta + h * e) - J(theta - h * e)) / (2 * h) for e in np.eye(len(theta))])


def _costs(by_hand: Trainer) -> dict[str, Cost]:
    """Time all three methods in JAX, each pass compiled, so that only the method differs."""
    jax = adapter("jax")
    theta, n = by_hand.initial_theta(), by_hand.size

    def loss(theta: np.ndarray) -> Array:
        return by_hand.model.loss(theta, by_hand.X, by_hand.y, xp=jax.xp)

    J, gradient = jax.compile(loss), jax.compile(lambda theta: jax.gradient(loss, theta))
    along = jax.compile(lambda theta, e: jax.jvp(loss, theta, e)[1])
    methods = {
        "finite differences": (n + 1, lambda: one_sided(lambda t: float(J(t)), theta, 1e-8)),
        "forward mode": (n, lambda: np.array([float(along(theta, e)) for e in np.eye(n)])),
        "reverse mode": (1, lambda: np.array(gradient(theta))),
    }
    costs = {}
    with jax.settings():
        for name, (passes, method) in methods.items():
            error = _error(method(), by_hand.gradient(theta))  # this first call also compiles
            costs[name] = Cost(passes, seconds_per_call(method), error)
    return costs


def _stored(network: Trainer) -> int:
    torch, start = adapter("torch"), network.initial_theta()
    X, y = torch.from_numpy(network.X), torch.from_numpy(network.y)
    kept = stored_by(lambda theta: network.model.loss(theta, X, y, xp=torch.xp), start)
    return sum(array.size for array in kept)


def _error(gradient: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(gradient - exact) / np.linalg.norm(exact))
