"""Find an update rule by name, make its first state, and hand it to a trainer."""

import numpy as np

from ..layout import Nest
from ..optimizers import PLAIN_DESCENT, SGD, Adam, Momentum, Optimizer
from ..trainer import Trainer
from .errors import InputError, unknown
from .nests import as_arrays
from .user_rule import UserRule
from .usercode import load_object

OPTIMIZERS: dict[str, Optimizer] = {"sgd": PLAIN_DESCENT, "momentum": Momentum(), "adam": Adam()}

OptimizerLike = str | Optimizer | type[Optimizer]


def find_optimizer(optimizer: OptimizerLike) -> Optimizer:
    """Return the rule for a name, a FILE.py:NAME reference, a class or an instance."""
    found: object = optimizer
    if isinstance(optimizer, str):
        found = load_object(optimizer) if ":" in optimizer else OPTIMIZERS.get(optimizer.lower())
        if found is None:
            raise unknown("optimizer", optimizer, [*OPTIMIZERS, "FILE.py:CLASS"])
    if isinstance(found, type) and issubclass(found, Optimizer):
        try:
            found = found()
        except TypeError as error:
            raise InputError(f"Could not create the optimizer: {error}.") from error
    if not isinstance(found, Optimizer):
        raise InputError(
            f"{optimizer!r:.80} is not an update rule that every backend can run. Choose sgd, "
            "momentum or adam, or subclass trigrad.Optimizer and write `update`."
        )
    return found if type(found) in (SGD, Momentum, Adam, UserRule) else UserRule(found)


def is_plain(optimizer: Optimizer) -> bool:
    return type(optimizer) is SGD


def describe_optimizer(optimizer: Optimizer) -> str:
    """Return its name, with any settings that are not the defaults."""
    names = (name for name, default in OPTIMIZERS.items() if default == optimizer)
    return optimizer.name if isinstance(optimizer, UserRule) else next(names, repr(optimizer))


def advance(
    trainer: Trainer, optimizer: Optimizer, theta: np.ndarray, state: Nest, lr: float, steps: int
) -> tuple[np.ndarray, Nest]:
    """Take steps. A backend's own `run` knows only plain descent, so other rules bypass it."""
    if is_plain(optimizer):
        return trainer.as_theta(trainer.run(theta.copy(), lr, steps)), state
    return trainer.run_with(optimizer, theta, state, lr, steps)


def apply_update(
    optimizer: Optimizer, theta: np.ndarray, gradient: np.ndarray, state: Nest, lr: float
) -> tuple[np.ndarray, Nest]:
    """Apply the rule once, in NumPy and in θ's dtype, to copies of its arguments."""
    with np.errstate(all="ignore"):
        result = optimizer.update(*as_arrays((theta, gradient, state, lr), theta.dtype), xp=np)
    return as_arrays(result, theta.dtype)


def initial_state(optimizer: Optimizer, theta: np.ndarray) -> Nest:
    return as_arrays(optimizer.init(theta.copy(), xp=np), theta.dtype)
