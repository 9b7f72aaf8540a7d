"""Name a cause by testing it: change one thing near the place, and see if the sides then agree."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, product
from typing import Any

import numpy as np

from .locate import Trace
from .noise import Point, Runner
from .places import weights_used
from .program import Operation, Program
from .sides.base import Leaf

Trial = tuple[str, Runner, Program, Point]

# For an operation of PyTorch's: an argument, its default, and the values to try.
_OPTIONS: dict[str, tuple[str, Any, tuple[Any, ...]]] = {
    "gelu": ("approximate", "none", ("none", "tanh")),
    **dict.fromkeys(["var", "std", "var_mean", "std_mean"], ("correction", 1, (0, 1))),
    "avg_pool2d": ("count_include_pad", True, (False, True)),
    "scaled_dot_product_flash_attention_for_cpu": ("is_causal", False, (False, True)),
}
_ENTRIES_TO_SPEND = 2 * 10**9  # on all the trials together


def value_cause(a: Trace, b: Trace, agrees: Callable[[Runner, Program, Point], bool]) -> str | None:
    """If a changed kernel is the cause, each trace's place moves to where that kernel is used."""
    trials = chain(*map(_options, (b, a)), *map(_kernels, (b, a)), _numbers(b, a), _numbers(a, b))
    entries = max(sum(s.size for op in x.program.operations for s in op.results) for x in (a, b))
    for change, runner, program, point in islice(
        trials, min(40, 2 + _ENTRIES_TO_SPEND // (entries + 1))
    ):
        with suppress(RuntimeError, TypeError):  # the operation may refuse the change
            if agrees(runner, program, point):
                start = (a if runner is a.runner else b).point
                for kernel in (x for leaf, x in point.items() if x is not start.get(leaf)):
                    _move_place(a, kernel)
                    _move_place(b, kernel)
                return f"With {change} in {runner.side.label}, the outputs agree."
    return None


def _move_place(trace: Trace, kernel: np.ndarray) -> None:
    for operation, leaf in _last_weights(trace):
        if np.array_equal(np.sort(leaf.values, None), np.sort(kernel, None)):
            trace.place = operation
            return


def _last_weights(trace: Trace) -> list[tuple[Operation, Leaf]]:
    """Return the weights at the place, then the convolution's kernel that was used last before it.

    A flipped kernel whose windows do not overlap only reorders the results, so it shows later.
    """
    used, operations = weights_used(trace.runner.side, trace.program), trace.program.operations
    if trace.place is None:
        return []
    before = operations[: operations.index(trace.place)][::-1]
    kernels = [(op, leaf) for op in before for leaf in used.get(op, ()) if leaf.values.ndim > 2]
    return [(trace.place, leaf) for leaf in used.get(trace.place, ())] + kernels[:1]


def _edits(trace: Trace, at: Operation, key: Any, new: Any, change: str) -> Iterator[Trial]:
    """Change all the later operations like this one, and then this one alone."""
    old, operations = at.arguments.get(key), trace.program.operations
    alike = [
        op
        for op in operations[operations.index(at) :]
        if op.name == at.name and type(own := op.arguments.get(key)) is type(old) and own == old
    ]
    for chosen in [alike, [at]][: len(alike)]:
        edited = [op.with_argument(key, new) if op in chosen else op for op in operations]
        scope = f" in all {len(chosen)} places" if len(chosen) > 1 else ""
        yield change + scope, trace.runner, replace(trace.program, operations=edited), trace.point


def _options(trace: Trace) -> Iterator[Trial]:
    for operation in trace.near_place()[:4]:
        key, default, choices = _OPTIONS.get(operation.name, ("", None, ()))
        for choice in set(choices) - {operation.arguments.get(key, default)}:
            yield from _edits(trace, operation, key, choice, f"{key}={choice!r}")


def _kernels(trace: Trace) -> Iterator[Trial]:
    for _, leaf in _last_weights(trace):
        for change, kernel in _rearranged(trace.point.get(leaf, leaf.values)):
            point = trace.point | {leaf: kernel.copy()}
            yield f"{leaf.name} {change}", trace.runner, trace.program, point


def _rearranged(kernel: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    n = kernel.ndim
    for i, j in {(0, 1), (n - 2, n - 1)}:
        if n > 1 and kernel.shape[i] == kernel.shape[j]:
            yield "transposed" + f" in axes {i} and {j}" * (n > 2), kernel.swapaxes(i, j)
    if n > 2:  # the channels come last in JAX, and first in PyTorch
        yield "flipped", np.flip(kernel, tuple(range(n - 2)))
        yield "flipped", np.flip(kernel, tuple(range(2, n)))


def _numbers(own: Trace, other: Trace) -> Iterator[Trial]:
    """Try the other side's numbers, such as its eps, in place of this side's: the nearest first."""
    mine, theirs = ([*_written_near(trace)] for trace in (own, other))
    old_values, new_values = ({value for *_, value in found} for found in (mine, theirs))
    swaps = product([x for x in mine if x[2] not in new_values], new_values - old_values)
    ordered = sorted(swaps, key=lambda swap: abs(np.log(abs(swap[0][2] / swap[1]))))
    for (operation, key, old), new in ordered:
        name = f"{key}=" if isinstance(key, str) and key != "other" else ""
        yield from _edits(own, operation, key, new, f"{name}{new:g} in place of {old:g}")


def _written_near(trace: Trace) -> Iterator[tuple[Operation, Any, float]]:
    for operation in trace.near_place():
        for key, value in operation.arguments.items():
            if isinstance(value, float) and 0 < abs(value) < 1e30:
                yield operation, key, float(str(np.float32(value)))


def state_cause(before: np.ndarray, after_a: np.ndarray, after_b: np.ndarray) -> str | None:
    """Fit a's change as k · (b's change) + c · (the old value), as two running averages obey."""
    old, change_a, change_b = (x.ravel() for x in (before, after_a - before, after_b - before))
    if not change_a.any() or not change_b.any():
        return f"Side {'b' if change_a.any() else 'a'} leaves it unchanged."
    for terms in ([change_b], [change_b, old]):
        fit, *_ = np.linalg.lstsq(np.transpose(terms), change_a)
        if len(old) > len(terms) and np.allclose(
            fit @ terms, change_a, 0, 1e-6 * abs(change_a).max()
        ):
            if len(terms) == 1:
                return f"It moves {fit[0]:.4g} times as far in a as in b: their momenta differ."
            n = 1 / (1 - min(fit[0], 1 / fit[0]))
            if n > 1.5 and abs(n - round(n)) < 0.01:
                side, other = "ab" if fit[0] > 1 else "ba"
                return f"Side {side} divides the variance by n − 1, and {other} by n (n = {n:.0f})."
    return None
