"""The graph that PyTorch recorded, and what flowed back along it, as plain NumPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...backends.checks.tolerance import Rounding
from ...core.support.constants import EPS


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
    operands: tuple[Operand, ...] = ()
    grad_fns: tuple[str, ...] = ()  # what autograd recorded for this operation
    source: Source | None = None


@dataclass(frozen=True, eq=False)
class Edge:
    """One use of `operand` by `node`, and the gradient that goes back along it."""

    node: Node
    operand: Node
    # "entrywise": one derivative per entry of the node. "jacobian": (node.size, operand.size).
    form: Literal["entrywise", "jacobian"]
    local: np.ndarray | None  # ∂node/∂operand; None for a Jacobian too large to show
    local_formula: str  # empty where we have none
    sent: np.ndarray  # the node's gradient times the local derivative
    sent_formula: str
    total: np.ndarray  # the operand's gradient, once `sent` is added


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]  # in forward order: the variables first, the output last
    edges: list[Edge]  # in backward order
    gradient: np.ndarray  # flat, from PyTorch's own backward pass

    def uses(self, node: Node) -> list[Edge]:
        return [edge for edge in self.edges if edge.operand is node]

    def gradient_of(self, node: Node) -> np.ndarray:
        """Return the output's derivative by a node, once every use has been added."""
        uses = self.uses(node)
        return uses[-1].total if uses else np.ones_like(node.value)

    @property
    def rounding(self) -> Rounding:
        """The sizes of the values on the way, and of what is summed into the gradient."""
        flows = _largest(edge.sent for edge in self.edges if not edge.operand.formula)
        noise, ones = EPS * _largest(node.value for node in self.nodes), np.ones(len(self.gradient))
        return Rounding(noise * ones, flows * ones, 1, np.dtype(np.float64))


def _largest(arrays: Iterable[np.ndarray]) -> float:
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in arrays), default=0.0)
