"""Whether the three ways agree, by the cross-check's tolerance, and if they do not, why."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ...backends.adapters import adapter
from ...backends.checks.reference import Reference
from ...backends.checks.tolerance import UNKNOWN_SUM, Rounding
from ...core.objective import Objective
from ...core.support.errors import InputError
from ...verify.diagnosis import diagnose
from .graph import Pass
from .subjects.subject import Subject

if TYPE_CHECKING:  # it imports JAX, which a report must not need
    from .program import Program

WAYS = {"hand": "By hand", "torch": "PyTorch", "jax": "JAX"}


class Verdict(NamedTuple):
    text: str
    tone: Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Derivative:
    """A matrix of derivatives, as each way gives it. A gradient is a matrix of one row."""

    name: str
    entries: list[list[str]]
    ways: dict[str, np.ndarray]
    tolerance: np.ndarray

    def gap(self, *ways: str) -> np.ndarray:
        return np.ptp([self.ways[way] for way in ways or self.ways], axis=0)

    def agree(self, *ways: str) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # ∞ − ∞ is NaN, which is within no tolerance
            return self.gap(*ways) <= self.tolerance


def tolerance(
    subject: Subject, order: int, weights: np.ndarray, gap: np.ndarray, passes: list[Pass]
) -> np.ndarray:
    """Return the tolerance for one row, which is the gradient of a weighted sum of the outputs."""

    def weighted(name: str, theta: Any, constants: Any) -> Any:
        framework = adapter(name)
        outputs = subject.differentiated(order, constants, framework)(subject.layout.split(theta))
        joined = framework.xp.concat([y.reshape(-1) for y in outputs])
        return (
            sum(float(weights[j]) * joined[j] for j in np.flatnonzero(weights).tolist())
            + 0 * theta[0]
        )

    natives = {name: partial(weighted, name) for name in ("torch", "jax")}
    reference = Reference(Objective(None, subject.point, args=(subject.constants,), **natives))
    rounding = reference.rounding(subject.point)
    # At a kink the noise would excuse any convention, and here their difference is the lesson.
    is_smooth = not any(node.on_kink for node in passes[0].nodes)
    noise, size = (np.nan_to_num(a, posinf=0) for a in (rounding.noise * is_smooth, rounding.size))
    # The graph shows what is summed. A hand gradient is held to the size of the last sums; with
    # no code of the user's in question, any step may have lost digits, as 1 − tanh² does.
    last = [e.sent for p in passes for n in p.ends for e in p.edges_into(n)]
    size = np.fmax(size, _largest(_terms(passes) if subject.hand.tex or order == 2 else last))
    rounding = replace(rounding, noise=noise, size=size)
    if (gap > reference.tolerance(rounding))[np.isfinite(gap)].any():
        rounding = reference.with_floor(rounding, subject.point)
    return reference.tolerance(rounding)


def require_faithful(one: Pass, own: np.ndarray) -> None:
    """Never show steps that do not add up to what PyTorch gave for the whole function."""
    size = np.full(len(own), _largest(_terms([one])))
    allowed = Rounding(0 * size, size, 1, size.dtype).tolerance(UNKNOWN_SUM, UNKNOWN_SUM)
    if (np.abs(one.result - own) > allowed)[np.isfinite(own)].any():
        raise InputError(
            "The steps of this function cannot be shown one at a time: it draws random numbers, "
            "has a backward rule of its own, or changes an array through a slice of it. "
            "Write `a = a + b` in place of `a += b`, or use `trigrad check`."
        )


def _terms(passes: list[Pass]) -> list[np.ndarray]:
    return [a for one in passes for a in (*one.seeds.values(), *(e.sent for e in one.edges))]


def _largest(arrays: list[np.ndarray]) -> float:
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in arrays), default=0.0)


def conclude(
    subject: Subject, derivatives: list[Derivative], passes: list[Pass], program: "Program"
) -> Verdict:
    kink = next((node.kink_warning for node in passes[0].nodes if node.on_kink), None)
    convention = f"{kink}, so each way follows a convention. Move the point a little."
    wrong = next((d for d in derivatives if not d.agree().all()), None)
    if wrong is None:
        agreement = _agreement(derivatives)
        return (
            Verdict(f"{agreement} But {convention}", "warning")
            if kink
            else Verdict(agreement, "good")
        )

    name, trouble = wrong.name, subject.hand.trouble
    if lost := [WAYS[way] for way in ("torch", "jax") if not np.isfinite(wrong.ways[way]).all()]:
        who = "Autodiff" if len(lost) == 2 else lost[0]
        steps = {e.node: e.trouble for one in passes for e in one.edges if e.trouble}
        causes = [f"At {node.equation}: {why}" for node, why in steps.items()][:2]
        lines = [line for line in program.lines if not np.isfinite(line.value).all()][:1]
        first = [f"In JAX, that begins at {x.name} = {x.primitive}({x.arguments})." for x in lines]
        text = " ".join([f"{who} finds no finite {name} here.", *(causes or first), trouble])
    elif kink:
        text = f"They differ on the {name}: {convention}"
    elif not wrong.agree("torch", "jax").all():
        text = (
            f"PyTorch and JAX differ on the {name}. If each has a version of its own, "
            "`trigrad parity` finds where the two part."
        )
    elif trouble:
        text = f"PyTorch and JAX agree on the {name}. {trouble}"
    elif subject.hand.tex:
        text = (
            f"PyTorch and JAX agree on the {name}, but differ from the exact formula by "
            f"{wrong.gap().max():.0e}: a step has lost digits to rounding."
        )
    else:
        rows = len(subject.constants["X"]) if subject.columns else None
        both = wrong.ways["hand"], wrong.ways["torch"], wrong.tolerance, subject.point
        cause = diagnose(*both, rows=rows, names=subject.entries, symbol="θ")
        text = f"PyTorch and JAX agree, but the hand gradient does not. {cause.sentence}"
    return Verdict(text.strip(), "bad")


def _agreement(derivatives: list[Derivative]) -> str:
    gap = max(derivative.gap().max() for derivative in derivatives)
    margin = f"to within {gap:.0e}." if gap else "to the last bit."
    first, last = (
        "All three" if "hand" in derivatives[n].ways else "PyTorch and JAX" for n in (0, -1)
    )
    if first == last:
        return f"{first} agree, {margin}"
    return f"{first} agree on the gradient, and {last} on the second derivatives, {margin}"
