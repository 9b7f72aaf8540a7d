"""`explain`: one derivative by hand, by PyTorch and by JAX, and whether they agree."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ...backends.adapters import adapter
from ...backends.checks.reference import Reference
from ...core.models import MODELS, ModelLike, find_model
from ...core.support.cached import cached_property
from ...core.support.display import Displayable
from ...core.support.errors import InputError
from ...fitting.options import Options
from ...tables.examples import given_or_example
from ...tables.load import check_reading
from ...verify.diagnosis import diagnose
from .from_model import model_subject
from .graph import Graph
from .subject import Subject

if TYPE_CHECKING:
    from .program import Program

FIRST_EXAMPLE = "x*y + sin(x)", "x=2,y=3"


@dataclass(frozen=True, repr=False)
class Explanation(Displayable):
    subject: Subject
    graph: Graph  # that PyTorch recorded
    program: Program  # that JAX traced

    @property
    def value(self) -> float:
        return self.graph.nodes[-1].value.item()

    @property
    def gradients(self) -> dict[str, np.ndarray]:
        """Return the flat gradient under "hand" (where there is one), "torch" and "jax"."""
        hand = self.subject.hand.gradient
        autodiff = {"torch": self.graph.gradient, "jax": self.program.gradient}
        return autodiff if hand is None else {"hand": hand} | autodiff

    @property
    def agree(self) -> bool:
        return self._gap(*self.gradients) <= self.tolerance

    @cached_property
    def tolerance(self) -> float:
        """How far apart two right gradients may lie, by the cross-check's rule."""
        reference, rounding = Reference(self.subject.objective), self.graph.rounding
        if not self._gap(*self.gradients) <= reference.tolerance(rounding).max():
            with np.errstate(all="ignore"):
                rounding = reference.with_floor(rounding, self.subject.point)
        return float(reference.tolerance(rounding).max())

    @property
    def verdict(self) -> str:
        """Say in a sentence or two whether the gradients agree, and if not, why."""
        gradients, subject = self.gradients, self.subject
        if self.agree:
            who = "All three" if "hand" in gradients else "PyTorch and JAX"
            gap = self._gap(*gradients)
            return f"{who} agree, " + (f"to within {gap:.0e}." if gap else "to the last bit.")
        if not np.isfinite([gradients["torch"], gradients["jax"]]).all():
            return (
                "Autodiff finds no finite gradient here. Go through the backward pass to the first "
                "local derivative that is ∞ or NaN, such as that of sqrt at 0."
            )
        if self._gap("torch", "jax") > self.tolerance or not subject.columns:
            return (
                "They differ: this point lies on a kink, as abs has at 0. There is no "
                "derivative there, so each follows its own convention. Move the point a little."
            )
        hand, true, rows = gradients["hand"], gradients["torch"], len(subject.constants["X"])
        tolerance = np.array(self.tolerance)
        cause = diagnose(
            hand, true, tolerance, subject.point, rows=rows, names=subject.entries, symbol="θ"
        )
        return f"PyTorch and JAX agree, but the hand gradient does not. {cause.sentence}"

    def to_dict(self) -> dict[str, Any]:
        graph = self.graph
        return {
            "title": self.subject.title,
            "entries": self.subject.entries,
            "at": self.subject.point,
            "constants": self.subject.constants,
            "value": self.value,
            "gradients": self.gradients,
            "agree": self.agree,
            "verdict": self.verdict,
            "derivation": self.subject.hand.text,
            "nodes": [
                _fields(node, "name", "formula", "grad_fns", "value")
                | {"gradient": graph.gradient_of(node)}
                for node in graph.nodes
            ],
            "edges": [
                {"from": edge.node.name, "to": edge.operand.name}
                | _fields(edge, "form", "local", "sent", "total")
                for edge in graph.edges
            ],
            "program": [asdict(line) for line in self.program.lines],
        }

    def __repr__(self) -> str:
        return str(self)

    def _gap(self, *ways: str) -> float:
        with np.errstate(invalid="ignore"):  # ∞ − ∞ is NaN, which is within no tolerance
            gaps = [self.gradients[a] - self.gradients[b] for a, b in combinations(ways, 2)]
            return float(np.abs(gaps).max())


def explain(
    subject: ModelLike | None = None,
    X: Any = None,
    y: Any = None,
    *,
    at: Any = None,
    rows: int = 3,
    scale: str = "auto",
    intercept: bool = True,
    l2: float = 0.0,
    seed: int = 0,
    **reading: Any,
) -> Explanation:
    """Follow one derivative through calculus, PyTorch's graph and JAX's program.

    subject: an expression such as "x*y + sin(x)", or a model in any form that `fit` takes.
    X, y:    a model's data, as for `fit`. The default is a built-in table that suits it.
    at:      an expression's point, such as {"x": 2, "y": 3}, or a model's θ.
    rows:    how many rows of the data to use.
    scale:   as for `fit`, but "auto" only divides large columns by a power of ten.
    """
    check_reading(reading, also=["at", "rows", "scale", "intercept", "l2", "seed"])
    for framework in ("torch", "jax"):
        adapter(framework)  # says how to install one that is missing
    from .backward import record
    from .from_expression import expression_subject
    from .program import trace

    options = Options(scale=scale, intercept=intercept, l2=l2, seed=seed)
    if subject is None and X is None:
        subject, at = FIRST_EXAMPLE[0], FIRST_EXAMPLE[1] if at is None else at
    if isinstance(subject, str) and _is_expression(subject, at):
        if X is not None or l2 or any(reading.values()):
            raise InputError(f"The expression {subject!r} takes only a point, and no data or l2.")
        chosen = expression_subject(subject, at)
    else:
        model = None if subject is None else find_model(subject)
        data = given_or_example(model, X, y, **reading)
        chosen = model_subject(model, data, at, rows, options)
    return Explanation(chosen, record(chosen), trace(chosen))


def _is_expression(text: str, at: Any) -> bool:
    """Tell an expression from a model. A lone word is a model, unless `at` gives it a value."""
    if text.lower().replace("-", "") in MODELS or ".py" in text:
        return False
    return not text.isidentifier() or text in str(at or "")


def _fields(item: object, *names: str) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}
