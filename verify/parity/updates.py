"""Give both optimisers the same gradients from the same parameters, step after step."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from ...backends.adapters import adapter
from ...core.support.constants import EPS
from ...core.support.errors import InputError
from .gradients import Gradients
from .noise import EPS32
from .result import Difference
from .sides.base import Leaf, Side
from .textbook import Observed, update_cause

# Each step's multiple of the gradient. Small ones show eps and decay, and large ones clipping.
SCALES = (1e-3, 1, -0.5, 0.25, 4, -1e-5, 0.1, -2, 1e-2, 0.5)
SAMPLE = 64  # entries of each array that are kept, to find the cause


class TorchOptimizer:
    def __init__(self, side: Side, make: Any, leaves: list[Leaf]) -> None:
        import torch

        self.tensors = [
            torch.tensor(x.values, dtype=torch.float64).requires_grad_() for x in leaves
        ]
        made: Any = make(self.tensors) if callable(make) else make
        # It may hold the model's own parameters. The copy holds ours in their place.
        ours, held = dict(zip(leaves, self.tensors, strict=True)), getattr(side, "tensors", {})
        memo = {id(tensor): tensor for tensor in self.tensors}
        made = deepcopy(
            made, memo | {id(held[leaf]): ours[leaf] for leaf in leaves if leaf in held}
        )
        self.optimizer = getattr(made, "optimizer", made)
        self.scheduler = None if made is self.optimizer else made
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise InputError(
                f"The optimiser of side {side.label} must have optax's init and update, or be a "
                f"function of the parameters that returns a torch.optim one. It gave {made!r:.60}."
            )
        self.optimizer.state.clear()
        if self.scheduler:  # a copy lacks the hook by which a scheduler sees its optimiser step
            self.optimizer.step = partial(type(self.optimizer).step, self.optimizer)
            self.optimizer.step._wrapped_by_lr_sched = self.optimizer._opt_called = True  # pyright: ignore
        self.name = f"torch.optim.{type(self.optimizer).__name__}"

    def step(self, thetas: list[np.ndarray], gradients: list[np.ndarray]) -> list[np.ndarray]:
        for tensor, theta, gradient in zip(self.tensors, thetas, gradients, strict=True):
            tensor.detach().numpy()[...] = theta
            tensor.grad = tensor.new_tensor(gradient)
        self.optimizer.step()
        if self.scheduler:
            self.scheduler.step()
        return [x.detach().numpy() - theta for x, theta in zip(self.tensors, thetas, strict=True)]


class OptaxOptimizer:
    name = "optax"

    def __init__(self, side: Side, rule: Any, leaves: list[Leaf]) -> None:
        self.side, self.rule, self.leaves, self.state = side, rule, leaves, None

    def step(self, thetas: list[np.ndarray], gradients: list[np.ndarray]) -> list[np.ndarray]:
        import jax

        with adapter("jax").settings():
            params, gradient = (self._nest(jax.device_put(x)) for x in (thetas, gradients))
            if self.state is None:
                self.state = self.rule.init(params)
            updates, self.state = self.rule.update(gradient, self.state, params)
            places = jax.tree.leaves(self._nest(list(range(len(thetas)))))
            found = dict(zip(places, jax.tree.leaves(updates), strict=True))
        return [np.asarray(found[place]) for place in range(len(thetas))]

    def _nest(self, arrays: list[Any]) -> Any:
        return self.side.trained_nest(dict(zip(self.leaves, arrays, strict=True)))


def compare_updates(found: Gradients, optimizers: tuple[Any, Any], steps: int) -> Difference | None:
    leaves_a, leaves_b = ([x for group in found.groups for x in group[i].leaves] for i in (0, 1))
    rules = [*map(_optimizer, found.sides, optimizers, (leaves_a, leaves_b))]
    ends = np.cumsum([leaf.values.size for leaf in leaves_a])
    partners = _partners(found)

    def for_b(arrays: list[np.ndarray]) -> list[np.ndarray]:
        flat = np.concatenate(arrays, axis=None)
        return [np.asarray(flat[places]) for places in partners]

    thetas_a = [np.array(found.point.get(x, x.values), float) for x in leaves_a]
    gradients_a = [np.nan_to_num(found.of[x], posinf=0, neginf=0) for x in leaves_a]
    found.of.clear()  # they are large
    thetas, gradients = (thetas_a, for_b(thetas_a)), (gradients_a, for_b(gradients_a))
    largest = [np.zeros(places.shape, np.float32) for places in partners]  # of each entry's updates
    history, first = [[] for _ in partners], None
    for step in range(steps):
        scale, updates = SCALES[step % len(SCALES)], []
        for side, rule, theta, gradient in zip(found.sides, rules, thetas, gradients, strict=True):
            with side.blaming_the_user(" in its optimiser's step"):
                updates.append(rule.step(theta, [np.asarray(scale * g) for g in gradient]))
        for theta, update in zip(thetas_a, updates[0], strict=True):
            theta += update
        updates[0] = for_b(updates[0])
        for bound, update in zip(largest, updates[0], strict=True):
            np.fmax(bound, np.abs(update), out=bound)
        floor = EPS * max(float(bound.max(initial=0)) for bound in largest)
        for i, (theta, a, b) in enumerate(zip(thetas[1], *updates, strict=True)):
            # A schedule may be worked out in float32, even where the parameters are in float64.
            allowed = 32 * EPS32 * largest[i] + 8 * EPS * np.abs(theta) + floor
            at = np.linspace(0, a.size - 1, min(a.size, SAMPLE)).astype(int)
            given = scale * gradients[1][i].flat[at]
            history[i].append([given, *(x.flat[at] for x in (theta, allowed, a, b))])
            if first is None and not np.all((gaps := np.abs(a - b)) <= allowed):
                worst = np.searchsorted(ends, partners[i].flat[np.argmax(gaps - allowed)], "right")
                first = step, i, leaves_a[worst], float(gaps.max() / np.abs([a, b]).max())
            theta += a
    if first is None:
        return None
    step, i, leaf_a, gap = first
    where = f"{rules[0].name}, {leaf_a.name}", f"{rules[1].name}, {leaves_b[i].name}"
    given, theta, allowed, *updates = np.array(history[i][:20]).swapaxes(0, 1)
    cause = update_cause(*(Observed(theta, given, update, allowed) for update in updates))
    message = (
        f"From the same gradients, the optimisers' updates differ by {gap:.1e} of their size "
        f"at step {step + 1}."
    )
    return Difference("update", message, where, gap, cause)


def _optimizer(side: Side, given: Any, leaves: list[Leaf]) -> TorchOptimizer | OptaxOptimizer:
    with side.blaming_the_user(" in making its optimiser"):
        return (OptaxOptimizer if hasattr(given, "update") else TorchOptimizer)(side, given, leaves)


def _partners(found: Gradients) -> list[np.ndarray]:
    """Return, for each of b's parameters, where its entries are among a's laid end to end."""
    partners, start = [], 0
    while found.groups:  # they are large, so each is dropped
        a, b = found.groups.pop(0)
        partners += b.split(start + b.partners_in(a)[0])
        start += a.ends[-1]
    return partners
