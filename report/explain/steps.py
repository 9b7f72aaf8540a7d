"""The forward and backward passes as a list of steps, for the terminal and the page alike."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ...teach.explain.graph import Edge, Graph, Node
from .arrays import in_full


class Fact(NamedTuple):
    label: str
    formula: str
    value: str


@dataclass(frozen=True)
class Step:
    phase: Literal["forward", "backward"]
    title: str
    facts: list[Fact]
    remark: str = ""
    nodes: list[Node] = field(default_factory=list)  # whose value or gradient changes
    edge: Edge | None = None
    recap: list[Fact] = field(default_factory=list)  # values of earlier steps that this one reads


def steps(graph: Graph, output: str) -> list[Step]:
    variables = [node for node in graph.nodes if not node.formula]
    facts = [Fact("value", node.name, in_full(node.value)) for node in variables]
    return [
        Step("forward", "Start from the variables", facts, _reuse(graph, variables), variables),
        *(_forward(graph, node) for node in graph.nodes if node.formula),
        _seed(graph.nodes[-1], output),
        *(_backward(graph, edge, output) for edge in graph.edges),
    ]


def _forward(graph: Graph, node: Node) -> Step:
    known = {edge.operand.name for edge in graph.edges if edge.node is node}
    facts, recap = [], []
    for name, value, definition in node.operands:
        if name in known:
            recap.append(Fact("reads", name, in_full(value)))
        elif name != in_full(value):
            formula = f"{name} = {definition}" if definition else name
            (facts if definition else recap).append(Fact("constant", formula, in_full(value)))
    facts.append(Fact("value", node.name, in_full(node.value)))
    title = f"{node.name} = {node.formula}"
    return Step("forward", title, facts, _reuse(graph, [node]), [node], recap=recap)


def _reuse(graph: Graph, nodes: list[Node]) -> str:
    return " ".join(
        f"{node.name} will be used {'twice' if uses == 2 else f'{uses} times'}, "
        f"so its gradient will be a sum of {uses} shares."
        for node in nodes
        if (uses := len(graph.uses(node))) > 1
    )


def _seed(last: Node, output: str) -> Step:
    fact = Fact("gradient", f"∂{output}/∂{last.name}", in_full(np.ones_like(last.value)))
    remark = (
        f"{output} changes by as much as itself, so the backward pass starts from 1. It then takes "
        "the nodes newest first: by a node's turn, everything that used it has sent its share."
    )
    return Step("backward", f"Start from {output}", [fact], remark, [last])


def _backward(graph: Graph, edge: Edge, output: str) -> Step:
    node, operand, uses = edge.node, edge.operand, graph.uses(edge.operand)
    arriving, place = f"∂{output}/∂{node.name}", uses.index(edge)
    is_complete = edge is uses[-1]
    total = f"∂{output}/∂{operand.name}" + ("" if is_complete else " so far")
    facts = [_local(edge), Fact("share", _share(edge, arriving), in_full(edge.sent))]
    if place:
        facts.append(Fact("add to", "the earlier shares", in_full(uses[place - 1].total)))
    facts.append(Fact("gradient", total, in_full(edge.total)))

    remark = ""
    if not is_complete:
        waiting = " and ".join(dict.fromkeys(use.node.name for use in uses[place + 1 :]))
        remark = f"Share {place + 1} of {len(uses)}: more is to come from {waiting}."
        if operand.formula:
            remark += f" {operand.name} must wait for it before passing anything on."
    elif place:
        remark = (
            f"Share {place + 1} of {len(uses)}: it is added, and never written over what was "
            f"there. {total} is now complete."
        )
    recap = [Fact("arrives", arriving, in_full(graph.gradient_of(node)))]
    title = f"Back through {node.name} = {node.formula}, to {operand.name}"
    return Step("backward", title, facts, remark, [operand], edge, recap)


def _local(edge: Edge) -> Fact:
    formula = f"∂{edge.node.name}/∂{edge.operand.name}"
    if edge.local_formula:
        formula += f" = {edge.local_formula}"
    if edge.local is None:
        size = f"{edge.node.value.size} × {edge.operand.value.size}"
        return Fact("local", formula, f"a {size} Jacobian, never formed")
    return Fact("local", formula, in_full(edge.local))


def _share(edge: Edge, arriving: str) -> str:
    if edge.sent_formula:
        return edge.sent_formula
    if edge.form == "jacobian":
        return f"localᵀ @ {arriving}"
    was_broadcast = edge.operand.value.size < edge.node.value.size
    return (
        f"{arriving} · local" + f", summed over the copies of {edge.operand.name}" * was_broadcast
    )
