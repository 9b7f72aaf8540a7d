"""What one update should give, and how far rounding can move that, for any update rule."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..core.layout import Nest
from ..core.optimizers import Optimizer
from ..core.support.nests import as_arrays, map_arrays, named_leaves
from ..core.support.updates import apply_update, is_plain

NUDGE = 2.0**-30  # far above float64's rounding, and small enough to act linearly


class StepInputs(NamedTuple):
    """All that an update takes, besides the gradient."""

    theta: np.ndarray
    state: Nest
    optimizer: Optimizer
    lr: float

    def result(self, gradient: np.ndarray) -> np.ndarray:
        """Return the next θ and state as one vector, worked in the run's dtype."""
        return joined(*apply_update(self.optimizer, self.theta, gradient, self.state, self.lr))

    def tolerance(self, gradient: np.ndarray, gradient_tolerance: np.ndarray) -> np.ndarray:
        """A rule need not be linear in the gradient, so evaluate it at gradient ± tolerance."""
        exact = self._replace(theta=self.theta.astype(np.float64))
        result, eps = exact.result(gradient), np.finfo(self.theta.dtype).eps
        rounding = 2 * eps * np.maximum(np.abs(joined(self.theta, self.state)), np.abs(result))
        if is_plain(self.optimizer):
            return self.lr * gradient_tolerance + rounding
        # Two patterns of signs, for a rule that mixes entries, as clipping by the norm does.
        patterns = np.copysign(1, [gradient, np.random.default_rng(0).normal(size=len(gradient))])
        moved = [
            gradient + side * signs * gradient_tolerance for signs in patterns for side in (1, -1)
        ]
        return np.abs([exact.result(g) - result for g in moved]).max(axis=0) + rounding

    def own_rounding(self, gradient: np.ndarray) -> np.ndarray:
        """Bound the rule's own rounding, which a difference such as Adam's 1 − βᵗ magnifies.

        Nudge the result of each of its operations in turn, and add up the effects.
        """
        if is_plain(self.optimizer):
            return np.zeros(len(gradient))

        def run(nudged: int) -> tuple[np.ndarray, int]:
            counter = count()
            array_type = _with_hook(
                lambda result: _nudged(result) if next(counter) == nudged else result
            )
            arguments = as_arrays((self.theta, gradient, self.state, self.lr), np.dtype(np.float64))
            arguments = map_arrays(lambda array: array.view(array_type), arguments)
            return joined(*self.optimizer.update(*arguments, xp=np)), next(counter)

        result, operations = run(-1)
        effects = sum(np.abs(run(operation)[0] - result) for operation in range(operations))
        return 4 * np.finfo(self.theta.dtype).eps / NUDGE * np.asarray(effects)


def joined(theta: np.ndarray, state: Nest) -> np.ndarray:
    leaves = (np.asarray(leaf) for _, leaf in named_leaves(state, "state"))
    return np.concatenate([np.asarray(theta), *leaves], axis=None, dtype=np.float64)


def _nudged(result: np.ndarray) -> np.ndarray:
    return result * (1 + NUDGE) if result.dtype.kind == "f" else result


def _with_hook(hook: Callable[[np.ndarray], np.ndarray]) -> type[np.ndarray]:
    """Return a kind of array that passes the result of each operation through the hook."""

    class Hooked(np.ndarray):
        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
            options.pop("out", None)  # `a += b` then binds a new array
            plain = (np.asarray(x) if isinstance(x, Hooked) else x for x in inputs)
            return np.asarray(hook(np.asarray(getattr(ufunc, method)(*plain, **options)))).view(
                Hooked
            )

    return Hooked
