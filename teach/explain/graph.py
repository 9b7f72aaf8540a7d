"""The graph that PyTorch recorded, and what flowed along it in each pass, as plain NumPy."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .subjects.subject import flat

# Of a local derivative. "entrywise": one per entry of the node. "jacobian": node × operand.
Form = Literal["entrywise", "jacobian"]


class Source(NamedTuple):
    """The line of the loss that made a node, cut around the operation."""

    before: str
    operation: str
    after: str


class Operand(NamedTuple):
    name: str
    value: np.ndarray
    definition: str = ""  # of a constant that was worked out on the way


@dataclass(frozen=True, eq=False)
class Node:
    """A value that depends on the variables. Constants are only operands: nothing flows to them."""

    name: str
    value: np.ndarray
    formula: str = ""  # a variable has none
    inputs: tuple["Node", ...] = ()  # one for each use: x · x has two
    operands: tuple[Operand, ...] = ()
    grad_fns: tuple[str, ...] = ()  # what autograd recorded for this operation
    source: Source | None = None
    remark: str = ""
    on_kink: bool = False

    @property
    def kink_warning(self) -> str:
        """What to say of a node that is `on_kink`."""
        if self.formula.startswith("where("):  # its two branches may join smoothly
            return f"{self.equation} changes branch here. If that is a kink, it has no derivative"
        return f"{self.equation} is on a kink here. It has no derivative"

    @property
    def equation(self) -> str:
        return f"{self.name} = {self.formula}" if self.formula else self.name


@dataclass(frozen=True, eq=False)
class Edge:
    """One use of `operand` by `node`, and what one pass sent along it."""

    node: Node
    place: int  # among the node's inputs
    form: Form
    local: np.ndarray | None  # ∂node/∂operand; None for a Jacobian too large to show
    local_formula: str  # empty where we have none
    sent: np.ndarray  # the local derivative, times the node's gradient or the operand's tangent
    sent_formula: str
    total: np.ndarray  # the operand's gradient or the node's tangent, once `sent` is added
    trouble: str  # why a number here is not finite

    @property
    def operand(self) -> Node:
        return self.node.inputs[self.place]


@dataclass(frozen=True, eq=False)
class Pass:
    """Tangents carried from the variables to the outputs, or gradients the other way."""

    nodes: list[Node]  # in the order they were made; every pass has the same ones
    outputs: list[Node]
    forward: bool
    label: str  # the input or output whose seed is 1
    seeds: dict[Node, np.ndarray]
    edges: list[Edge]  # in the order of the pass
    symbols: dict[Node, str]  # for each node's derivative: v₁′, ∂f/∂v₁ or δ

    @property
    def variables(self) -> list[Node]:
        return [node for node in self.nodes if not node.formula]

    @property
    def starts(self) -> list[Node]:
        return self.variables if self.forward else self.outputs

    @property
    def ends(self) -> list[Node]:
        return self.outputs if self.forward else self.variables

    def edges_into(self, node: Node) -> list[Edge]:
        """Return the edges that add to a node's derivative."""
        return [
            edge for edge in self.edges if (edge.node if self.forward else edge.operand) is node
        ]

    def derivative_of(self, node: Node) -> np.ndarray:
        """Return a node's tangent or gradient, once everything has been added."""
        edges = self.edges_into(node)
        return edges[-1].total if edges else self.seeds.get(node, np.zeros_like(node.value))

    @property
    def result(self) -> np.ndarray:
        """The Jacobian times the seed, or the seed times the Jacobian."""
        return flat([*map(self.derivative_of, self.ends)])
