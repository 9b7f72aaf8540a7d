"""A user's update rule, made to behave alike in every framework and however a run is cut up."""

from typing import Any

import numpy as np

from ..layout import Array, Nest, rebuilt
from ..optimizers import Optimizer
from .errors import InputError
from .nests import as_arrays, named_leaves
from .purity import changed_state
from .usercode import blame, source_file


class UserRule(Optimizer):
    """JAX sorts a dict's keys and fixes each shape, and `lr /= 2` would outlast its step."""

    def __init__(self, rule: Optimizer) -> None:
        self.rule, self.name = rule, type(rule).__name__
        self._example: Nest = None

    def init(self, theta: Array, *, xp: Any) -> Nest:
        """Return the first state, with the shapes that an update gives it."""
        self._example = first = as_arrays(self.rule.init(theta, xp=xp), theta.dtype)
        with np.errstate(all="ignore"):
            _, later = self.update(*as_arrays((theta, theta * 0 + 1, first, 0), theta.dtype), xp=np)
        return _like(first, later, lambda old, new: np.full(np.shape(new), old, theta.dtype))

    def update(
        self, theta: Array, gradient: Array, state: Nest, lr: Array, *, xp: Any
    ) -> tuple[Array, Nest]:
        state = _like(self._example, state, lambda _, leaf: leaf)
        result = self.rule.update(theta, gradient * 1, state, lr * 1, xp=xp)
        if not (
            isinstance(result, tuple) and len(result) == 2 and _shape(result[0]) == theta.shape
        ):
            raise InputError(
                f"{self.name}.update must return a pair: the next θ, and the next state."
            )
        before, after = ([name for name, _ in named_leaves(s, "state")] for s in (state, result[1]))
        if before != after:
            raise InputError(
                f"{self.name}.init gives {before or 'no state'}, but its update returns "
                f"{after or 'no state'}. Give both the same structure."
            )
        return result[0], _like(state, result[1], lambda _, a: xp.asarray(a, dtype=theta.dtype))

    def require_pure(self, theta: np.ndarray) -> None:
        """Try the rule in NumPy. Whatever it kept outside `state` would be lost or frozen."""
        gradient = np.linspace(1, 2, len(theta))

        def step(state: Nest) -> np.ndarray:
            result = self.update(*as_arrays((theta, gradient, state, 0.5), theta.dtype), xp=np)
            return np.concatenate([leaf for _, leaf in named_leaves(result, "")], axis=None)

        try:
            state = self.init(theta.copy(), xp=np)
            with changed_state([self.rule.update]) as changes, np.errstate(all="ignore"):
                is_repeatable = np.array_equal(step(state), step(state), equal_nan=True)
        except InputError:
            raise
        except Exception as error:
            cause = blame(error, source_file(self.rule.update))
            raise InputError(f"The optimizer {self.name} fails in NumPy. {cause}") from error
        if changes or not is_repeatable:
            what = (
                f"changes {changes[0]}" if changes else "gives two results for the same arguments"
            )
            raise InputError(
                f"{self.name}.update {what}. An update must be a pure function: return whatever it "
                "has to remember in `state`, and create that in `init`."
            )


def _like(example: Nest, nest: Nest, convert: Any) -> Nest:
    """Return the nest in the example's containers and order, with convert(old, new) as leaves."""
    if not isinstance(example, dict | list | tuple):
        return None if example is None else convert(example, nest)
    keys = example if isinstance(example, dict) else range(len(example))
    return rebuilt(example, [_like(example[key], nest[key], convert) for key in keys])


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(value, "shape", ()))
