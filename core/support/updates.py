"""Find an update rule by name, make its first state, and hand it to a trainer."""

import numpy as np

from ..layout import Nest
from ..optimizers import PLAIN_DESCENT, SGD, Adam, Momentum, Optimizer
from ..trainer import Trainer
from .errors import InputError, unknown
from .nests import as_arrays, map_leaves, named_leaves
from .purity import changed_state
from .usercode import blame, load_object, source_file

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
    return found


def is_plain(optimizer: Optimizer) -> bool:
    return type(optimizer) is SGD


def is_built_in_rule(optimizer: Optimizer) -> bool:
    return type(optimizer) in (SGD, Momentum, Adam)


def describe_optimizer(optimizer: Optimizer) -> str:
    """Return its name, with any settings that are not the defaults."""
    names = (name for name, default in OPTIMIZERS.items() if default == optimizer)
    return next(names, repr(optimizer) if is_built_in_rule(optimizer) else type(optimizer).__name__)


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
    """Return the first state, as arrays with the shapes that an update gives them."""
    state = as_arrays(optimizer.init(theta.copy(), xp=np), theta.dtype)
    if is_built_in_rule(optimizer):
        return state
    _, after = apply_update(optimizer, theta, np.ones_like(theta), state, 0.0)
    before = dict(named_leaves(state, "state"))
    later = dict(named_leaves(after, "state"))
    if list(before) != list(later):
        raise InputError(
            f"{describe_optimizer(optimizer)}.init gives {list(before) or 'no state'}, but its "
            f"update returns {list(later) or 'no state'}. Give both the same structure."
        )
    shapes = {id(leaf): later[name].shape for name, leaf in before.items()}
    return map_leaves(lambda a: a if a is None else np.full(shapes[id(a)], a, a.dtype), state)


def require_pure_rule(optimizer: Optimizer, theta: np.ndarray) -> None:
    """Try a user's rule in NumPy. Whatever it kept outside `state` would be lost or frozen."""
    name, gradient = describe_optimizer(optimizer), np.linspace(1, 2, len(theta))

    def step() -> np.ndarray:
        result = apply_update(optimizer, theta, gradient, initial_state(optimizer, theta), 0.5)
        return np.concatenate([leaf for _, leaf in named_leaves(result, "")], axis=None)

    try:
        state = as_arrays(optimizer.init(theta.copy(), xp=np), theta.dtype)
        with changed_state([optimizer.update]) as changes, np.errstate(all="ignore"):
            result = optimizer.update(theta.copy(), gradient.copy(), state, np.array(0.5), xp=np)
        is_pair = isinstance(result, tuple) and len(result) == 2
        if not is_pair or np.shape(result[0]) != theta.shape:
            raise InputError(f"{name}.update must return a pair: the next θ, and the next state.")
        is_repeatable = np.array_equal(step(), step(), equal_nan=True)
    except InputError:
        raise
    except Exception as error:
        cause = blame(error, source_file(optimizer.update))
        raise InputError(f"The optimizer {name} fails in NumPy. {cause}") from error
    if changes or not is_repeatable:
        what = f"changes {changes[0]}" if changes else "gives two results for the same arguments"
        raise InputError(
            f"{name}.update {what}. An update must be a pure function: return whatever it has to "
            "remember in `state`, and create that in `init`."
        )
