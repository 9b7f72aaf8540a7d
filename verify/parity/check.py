"""`parity`: the stages in order, up to the first difference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.support.errors import InputError, whole_number
from ...core.support.wording import joined
from .gradients import Gradients
from .noise import Point, Runner, share_constants
from .parameters import named_pairs, pair_parameters
from .result import Difference, Parity, Stage, listed
from .sides import read_side
from .sides.base import Inconclusive, Side
from .updates import compare_updates
from .values import (
    EPS_FACTOR,
    ForwardPass,
    changed_state,
    compare_outputs,
    compare_own_dtypes,
    compare_shapes,
    compare_state,
    with_larger_eps,
)

SHRINKING = 8  # with smaller weights, a norm's eps weighs far more
_TESTED = {
    "parameters": "parameters",
    "value": "outputs",
    "gradient": "gradients",
    "state": "state",
    "update": "updates",
}


def parity(
    a: Any,
    b: Any,
    inputs: Any = (),
    optimizers: Any = None,
    loss: Any = None,
    steps: int = 10,
    names: Mapping[str, str] | None = None,
) -> Parity:
    """Compare two implementations, and find the first place where they differ.

    a, b: each a PyTorch, NNX or Equinox model, (function, params) or (function, params, state).
    inputs: a tuple of the arguments that both are called with.
    optimizers: a pair, each from optax or a function from parameters to a torch.optim one.
    loss: a function of the output, or a pair of them. Without it, a random direction is used.
    steps: how many updates to compare.
    names: a's parameter names mapped to b's, where values do not settle the pairs.
    """
    inputs = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    steps = whole_number("steps", steps, 1)
    losses = loss if isinstance(loss, tuple | list) else (loss, loss)
    if len(losses) != 2 or not (loss is None or all(map(callable, losses))):
        raise InputError("loss must be a function of the output, or a pair with one for each side.")
    is_pair = type(optimizers) in (tuple, list) and len(optimizers) == 2
    if optimizers is not None and not is_pair:
        raise InputError(
            "optimizers must be a pair, such as (lambda p: torch.optim.Adam(p), optax.adam(1e-3))."
        )
    try:
        sides = read_side("a", a, inputs, losses[0]), read_side("b", b, inputs, losses[1])
        return _Stages(*sides, names, optimizers, steps).result()
    except Inconclusive as reason:
        return Parity("inconclusive", str(reason))


def assert_parity(a: Any, b: Any, inputs: Any = (), *args: Any, **options: Any) -> Parity:
    """Raise AssertionError, with the whole report, unless `parity` finds that the sides agree."""
    __tracebackhide__ = True
    if not (result := parity(a, b, inputs, *args, **options)):
        raise AssertionError(str(result))
    return result


class _Stages:
    def __init__(self, a: Side, b: Side, names: Any, optimizers: Any, steps: int) -> None:
        self.sides, self.optimizers, self.steps = (a, b), optimizers, steps
        self.named, self.notes = named_pairs(a, b, names), []
        self.buffers = {side: side.with_role("buffer") for side in self.sides}
        leaves = a.leaves + b.leaves
        weights = [leaf for leaf in leaves if leaf.role in ("parameter", "frozen")] or leaves
        is_single = any(leaf.values.dtype == np.float32 for leaf in weights)
        self.dtype = np.dtype(np.float32 if is_single or not leaves else np.float64)
        for leaf in leaves:
            leaf.values = leaf.values.astype(self.dtype, copy=False)
        self.a, self.b = Runner(a, self.dtype), Runner(b, self.dtype)

    def result(self) -> Parity:
        passed: dict[Stage, None] = {}
        frameworks = tuple(side.adapter.name for side in self.sides)
        for stage, difference in self._findings():
            if difference:
                passed.pop(difference.stage, None)
                message = " ".join(filter(None, [difference.message, difference.cause]))
                return Parity(
                    "mismatch", message, difference, tuple(passed), frameworks, tuple(self.notes)
                )
            passed[stage] = None
        tested = joined(_TESTED[stage] for stage in _TESTED if stage in passed)
        message = f"The {tested} agree to within rounding."
        if "numpy" in frameworks:
            message += " A NumPy side has no autodiff, so only values were compared, not gradients."
        return Parity("agree", message, None, tuple(passed), frameworks, tuple(self.notes))

    def _findings(self) -> Iterator[tuple[Stage, Difference | None]]:
        a, b, note = self.a, self.b, self.notes.append
        if any(side.with_role("parameter", "frozen") for side in self.sides):
            yield "parameters", pair_parameters(a, b, self.named, note)
        share_constants(a, b)

        yield "value", compare_shapes(*self.sides)
        forward = ForwardPass(a, {}), ForwardPass(b, {})
        yield "value", self._compare_as_given(*forward)
        yield "value", compare_own_dtypes(*forward, self.dtype)
        if any(np.isnan(output).any() for output in forward[0].outputs):
            raise Inconclusive("Both sides return NaN for these inputs. Compare them on others.")

        yield "value", _at(f"With every eps {EPS_FACTOR} times larger", with_larger_eps(a, b))

        gradients = Gradients(a, b, {}, self.named)
        stage = "gradient" if gradients.are_known and gradients.gaps else "value"
        yield stage, gradients.difference()
        if broken := [x.name for x in a.side.leaves if not np.isfinite(gradients.of[x]).all()]:
            raise Inconclusive(f"On both sides, the gradients of {listed(broken)} are not finite.")
        if any(side.branches_on_values for side in self.sides):
            note("The code reads tensors' values, so it was compared at the given parameters only.")
        else:
            if point := gradients.displaced_point():
                preface = "With the fresh ones and zeros moved, as training would move them"
                yield "value", _at(preface, self._compare_at(point))
                del gradients
                gradients = Gradients(a, b, point, self.named)
                if gradients.are_known:
                    yield stage, _at(preface, gradients.difference())
            weights = [leaf for side in self.sides for leaf in side.with_role("parameter")]
            if small := {leaf: leaf.values / SHRINKING for leaf in weights}:
                preface = f"With the parameters {SHRINKING} times smaller"
                yield "value", _at(preface, self._compare_at(small))

        if changed := [leaf.name for side in forward for leaf in changed_state(side)]:
            if all(side.can_change_state for side in self.sides):
                yield "state", compare_state(*forward)
            else:
                note(
                    f"{listed(changed)} changed. To compare that, "
                    "give the other side as (function, params, state)."
                )
        if self.optimizers and not (gradients.are_known and a.side.with_role("parameter")):
            raise Inconclusive(
                "The values agree, but optimisers need parameters with gradients on both sides."
            )
        if self.optimizers:
            yield "update", compare_updates(gradients, self.optimizers, self.steps)

    def _compare_at(self, point: Point) -> Difference | None:
        return compare_outputs(ForwardPass(self.a, point), ForwardPass(self.b, point))

    def _compare_as_given(self, a: ForwardPass, b: ForwardPass) -> Difference | None:
        if not (difference := compare_outputs(a, b)):
            return None
        for side, other in (self.sides, self.sides[::-1]):
            if any(operation.kind == "random" for operation in side.forward.operations):
                raise Inconclusive.from_randomness(f"Side {side.label} draws random numbers")
            sizes = {leaf.values.size for leaf in self.buffers[other]}
            lost = (x for x in self.buffers[side] if x.role == "constant")
            if names := [leaf.name for leaf in lost if leaf.values.size in sizes]:
                self.notes.append(
                    f"In {side.label}, {listed(names)} match no buffer in {other.label}."
                )
        # A gap that is barely above rounding may be noticed only some way past its place.
        if (difference.gap or 1) < 1e-4 and (clearer := with_larger_eps(self.a, self.b)):
            return replace(difference, where=clearer.where)
        return difference


def _at(preface: str, difference: Difference | None) -> Difference | None:
    if difference is None:
        return None
    message = difference.message[0].lower() + difference.message[1:]
    return replace(
        difference, message=f"As given, they agree to within rounding. {preface}, {message}"
    )
