"""Give both optimisers the same gradients from the same parameters, step after step."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from ...backends.adapters import adapter
from ...core.support.constants import EPS
from ...core.support.errors import InputError
from .entries import Entries, Results
from .noise import EPS32, Point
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


def compare_updates(
    sides: tuple[Side, Side],
    optimizers: tuple[Any, Any],
    groups: list[tuple[Entries, Entries]],
    gradients: Results,
    point: Point,
    steps: int,
) -> Difference | None:
    leaves_a, leaves_b = ([leaf for group in groups for leaf in group[i].leaves] for i in (0, 1))
    starts = np.cumsum([0, *(a.ends[-1] for a, _ in groups)])
    partners = [
        places + start
        for (a, b), start in zip(groups, starts, strict=False)
        for places in b.split(b.partners_in(a)[0])
    ]
    groups.clear()  # they are large
    ends = np.cumsum([leaf.values.size for leaf in leaves_a])
    theta = np.concatenate([point.get(x, x.values) for x in leaves_a], axis=None, dtype=float)
    gradient = np.nan_to_num(
        np.concatenate([gradients[x] for x in leaves_a], axis=None), posinf=0, neginf=0
    )

    def for_a(flat: np.ndarray) -> list[np.ndarray]:
        parts = zip(leaves_a, np.split(flat, ends[:-1]), strict=True)
        return [part.reshape(leaf.values.shape) for leaf, part in parts]

    def for_b(flat: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(flat[places]) for places in partners]

    rules = []
    for side, given, leaves in zip(sides, optimizers, (leaves_a, leaves_b), strict=True):
        with side.blaming_the_user(" in making its optimiser"):
            rules.append(
                (OptaxOptimizer if hasattr(given, "update") else TorchOptimizer)(
                    side, given, leaves
                )
            )

    samples = [np.linspace(0, p.size - 1, min(p.size, SAMPLE)).astype(int) for p in partners]
    history, first, largest = [[] for _ in partners], None, np.zeros_like(theta)
    for step in range(steps):
        given, updates = gradient * SCALES[step % len(SCALES)], []
        for side, rule, split in zip(sides, rules, (for_a, for_b), strict=True):
            with side.blaming_the_user(" in its optimiser's step"):
                updates.append(rule.step(split(theta), split(given)))
        update = np.concatenate(updates[0], axis=None)
        largest = np.fmax(largest, np.abs(update))
        # A schedule may be worked out in float32, even where the parameters are in float64.
        allowed = 32 * EPS32 * largest + 8 * EPS * np.abs(theta) + EPS * largest.max()
        for number, (places, update_b) in enumerate(zip(partners, updates[1], strict=True)):
            at, gaps = places.flat[samples[number]], np.abs(update[places] - update_b)
            history[number].append(
                (theta[at], given[at], allowed[at], update[at], update_b.flat[samples[number]])
            )
            if first is None and not np.all(gaps <= allowed[places]):
                worst = places.flat[np.argmax(gaps - allowed[places])]
                size = max(np.abs(update[places]).max(), np.abs(update_b).max())
                first = (
                    step,
                    number,
                    leaves_a[np.searchsorted(ends, worst, "right")],
                    gaps.max() / size,
                )
        theta = theta + update
    if first is None:
        return None
    step, number, leaf_a, gap = first
    where = f"{rules[0].name}, {leaf_a.name}", f"{rules[1].name}, {leaves_b[number].name}"
    theta, given, allowed, *updates = np.array(history[number][:20]).swapaxes(0, 1)
    cause = update_cause(*(Observed(theta, given, update, allowed) for update in updates))
    message = (
        f"From the same gradients, the optimisers' updates differ by {gap:.1e} of their size "
        f"at step {step + 1}."
    )
    return Difference("update", message, where, float(gap), cause)
