"""The result: one derivative by hand, by PyTorch and by JAX, and whether they agree."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.support.display import Displayable
from .graph import Pass
from .subjects.subject import Subject, Worked
from .verdict import Derivative, Verdict

if TYPE_CHECKING:
    from .program import Program


@dataclass(frozen=True, repr=False)
class Explanation(Displayable):
    subject: Subject
    values: list[np.ndarray]  # one for each output
    worked: list[Worked]  # the hand gradient's lines
    passes: list[Pass]  # those that are stepped through; with a `vector`, the last starts from it
    vector: np.ndarray | None  # v, in the Hessian-vector product
    program: Program  # that JAX traced, on the first pass
    derivatives: list[Derivative]  # the gradient or Jacobian; for order 2, the Hessian and Hv too
    conclusion: Verdict

    @property
    def graph(self) -> Pass:
        return self.passes[0]

    @property
    def forward(self) -> bool:
        return self.graph.forward

    @property
    def order(self) -> int:
        return 1 if self.vector is None else 2

    @property
    def value(self) -> Any:
        """A number, or with several outputs an array."""
        return self.values[0].item() if len(self.values) == 1 else np.array(self.values)

    @property
    def jacobians(self) -> dict[str, np.ndarray]:
        """A row per output, under "hand" (where there is one), "torch" and "jax"."""
        return self.derivatives[0].ways

    @property
    def gradients(self) -> dict[str, np.ndarray]:
        """The flat gradient of each way. With several outputs, a row for each."""
        return {way: J[0] if len(J) == 1 else J for way, J in self.jacobians.items()}

    @property
    def hessians(self) -> dict[str, np.ndarray]:
        return self.derivatives[1].ways if self.order == 2 else {}

    @property
    def hvps(self) -> dict[str, np.ndarray]:
        """The Hessian times `vector`, which autodiff finds in one pass."""
        ways = self.derivatives[2].ways if self.order == 2 else {}
        return {way: product[0] for way, product in ways.items()}

    @property
    def matrix(self) -> Derivative:
        """What the passes fill: by columns in forward mode, and by rows in reverse."""
        return self.derivatives[self.order - 1]

    @property
    def pass_counts(self) -> dict[str, int]:
        """How many passes each mode takes to fill that matrix."""
        rows, columns = self.matrix.tolerance.shape
        return {"forward": columns, "reverse": rows}

    @property
    def agree(self) -> bool:
        return self.conclusion.tone != "bad"

    @property
    def verdict(self) -> str:
        """Say in a sentence or two whether the ways agree, and if not, why."""
        return self.conclusion.text

    def to_dict(self) -> dict[str, Any]:
        subject, graph = self.subject, self.graph
        passes = [_pass_as_dict(one) for one in self.passes]
        derivative = "tangent" if self.forward else "gradient"
        return {
            "title": subject.title,
            "mode": "forward" if self.forward else "reverse",
            "outputs": subject.outputs,
            "entries": subject.entries,
            "at": subject.point,
            "constants": {n: c for n, c in subject.constants.items() if isinstance(c, np.ndarray)},
            **_fields(self, "order", "value", "gradients", "jacobians", "pass_counts"),
            **(_fields(self, "hessians", "vector", "hvps") if self.order == 2 else {}),
            **_fields(self, "agree", "verdict"),
            "derivation": subject.hand.text,
            "worked": [_fields(line, "name", "formula", "value") for line in self.worked],
            "nodes": [
                _fields(node, "name", "formula", "grad_fns", "value")
                | {derivative: graph.derivative_of(node)}
                for node in graph.nodes
            ],
            "edges": passes[0]["edges"],
            "passes": passes,
            "program": [asdict(line) for line in self.program.lines],
        }

    def __repr__(self) -> str:
        return str(self)


def _pass_as_dict(one: Pass) -> dict[str, Any]:
    edges = []
    for edge in one.edges:
        ends = (edge.operand, edge.node) if one.forward else (edge.node, edge.operand)
        numbers = _fields(edge, "form", "local", "sent", "total")
        edges.append({"from": ends[0].name, "to": ends[1].name} | numbers)
    seeds = {node.name: seed for node, seed in one.seeds.items()}
    return {"label": one.label, "seeds": seeds, "edges": edges, "result": one.result}


def _fields(item: object, *names: str) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}
