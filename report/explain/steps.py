"""An explanation's passes as a list of steps, for the terminal and the page alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.support.wording import joined
from ...teach.explain import Explanation
from ...teach.explain.graph import Edge, Node, Pass
from ...teach.explain.notation import constant, number
from .arrays import SIDE, in_brief, in_full, in_part


class Fact(NamedTuple):
    label: str
    formula: str
    value: str


class NodeDerivative(NamedTuple):
    """A node's gradient or tangent, as a step leaves it."""

    label: str
    value: np.ndarray


@dataclass(frozen=True)
class Step:
    heading: str  # of its pass
    title: str
    facts: list[Fact]  # the last is what the step arrives at
    remark: str = ""
    node: Node | None = None  # whose operation it runs, in either direction
    recap: list[Fact] = field(default_factory=list)  # values of earlier steps that this one reads
    valued: list[Node] = field(default_factory=list)  # the nodes that get their value
    marks: dict[Node, NodeDerivative] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)  # along which a derivative flows
    begins_pass: bool = False

    @property
    def phase(self) -> str:
        return "backward" if self.heading.startswith("Backward") else "forward"

    @property
    def total(self) -> str:
        """What the step arrives at, in a few words."""
        _, name, value = self.facts[-1]
        if "[" in value:  # an array is too long
            arrays = [mark.value for mark in self.marks.values()] or [n.value for n in self.valued]
            value = in_brief(arrays[-1], 20, 3) if arrays else ""
        return f"{name} = {value}" if value else ""


def steps(result: Explanation) -> list[Step]:
    found = [] if result.forward else [*_values(result.graph)]
    total = result.pass_counts["forward" if result.forward else "reverse"]
    for place, one in enumerate(result.passes):
        is_product = result.order == 2 and one is result.passes[-1]
        which = " for Hv" if is_product else f" {place + 1} of {total}" * (total > 1)
        heading = ("Forward pass" if one.forward else "Backward pass") + which
        found += (_tangents if one.forward else _gradients)(one, heading, is_product)
        if is_product:
            remark = "One pass gave the whole product, and the Hessian was never formed."
            fact = Fact("product", "Hv", in_full(one.result))
            found.append(Step(heading, "The Hessian times v", [fact], remark))
        elif one.forward or total > 1 or result.order == 2:
            found.append(_filled(result, place, heading))
    return found


def _values(graph: Pass) -> Iterator[Step]:
    """Reverse mode first runs the function, and keeps every value."""
    heading, variables = "Forward pass", graph.variables
    facts = [Fact("value", node.name, in_full(node.value)) for node in variables]
    remark = _reuse(graph, variables)
    yield Step(heading, "Start from the variables", facts, remark, valued=variables)
    for node in (node for node in graph.nodes if node.formula):
        remark = _paragraph(node.remark, _reuse(graph, [node]))
        facts, recap = _operands(node)
        yield Step(heading, node.equation, facts, remark, node, recap, valued=[node])


def _operands(node: Node) -> tuple[list[Fact], list[Fact]]:
    """Return what is new in working out a node, ending in its value, and what is only read."""
    known, facts, recap = {operand.name for operand in node.inputs}, [], []
    for name, value, definition in node.operands:
        if name in known:
            recap.append(Fact("reads", name, in_full(value)))
        elif value.ndim or name != constant(value.item()):
            formula = f"{name} = {definition}" if definition else name
            (facts if definition else recap).append(Fact("constant", formula, in_full(value)))
    return [*facts, Fact("value", node.name, in_full(node.value))], recap


def _reuse(graph: Pass, nodes: list[Node]) -> str:
    return " ".join(
        f"{node.name} will be used {'twice' if uses == 2 else f'{uses} times'}, "
        f"so its gradient will be a sum of {uses} shares."
        for node in nodes
        if len(graph.outputs) == 1 and (uses := len(graph.edges_into(node))) > 1
    )


def _gradients(one: Pass, heading: str, is_product: bool) -> Iterator[Step]:
    facts = [Fact("seed", one.symbols[node], in_full(seed)) for node, seed in one.seeds.items()]
    remark = (
        f"{one.label} changes by as much as itself, so the pass starts from 1. It then takes the "
        "nodes newest first: by a node's turn, everything that used it has sent its share."
    )
    if is_product:
        remark = "Hv is the gradient of the one number g·v, so the seeds are the entries of v."
    facts = facts or [Fact("seed", "v", "0")]
    marks = {node: NodeDerivative("grad", seed) for node, seed in one.seeds.items()}
    yield Step(heading, f"Start from {one.label}", facts, remark, marks=marks, begins_pass=True)
    yield from (_share(one, edge, heading) for edge in one.edges)


def _share(one: Pass, edge: Edge, heading: str) -> Step:
    node, operand, uses = edge.node, edge.operand, one.edges_into(edge.operand)
    arriving, place, is_complete = one.symbols[node], uses.index(edge), edge is uses[-1]
    total = one.symbols[operand] + ("" if is_complete else " so far")
    was_broadcast = operand.value.size < node.value.size
    product = f"{arriving} · local" + f", summed over the copies of {operand.name}" * was_broadcast
    product = product if edge.form == "entrywise" else f"localᵀ @ {arriving}"
    facts = [_local(edge), Fact("share", edge.sent_formula or product, in_full(edge.sent))]
    if place:
        facts.append(Fact("add to", "the earlier shares", in_full(uses[place - 1].total)))
    facts.append(Fact("gradient", total, in_full(edge.total)))

    remark = ""
    if not is_complete:
        waiting = joined(dict.fromkeys(use.node.name for use in uses[place + 1 :]))
        remark = f"Share {place + 1} of {len(uses)}: more is to come from {waiting}."
        if operand.formula:
            remark += f" {operand.name} must wait for it before passing anything on."
    elif place:
        remark = (
            f"Share {place + 1} of {len(uses)}: it is added, and never written over what was "
            f"there. {total} is now complete."
        )
    label = "grad" if is_complete else "so far"
    if is_complete and not total.startswith("∂"):
        label = total[:7]
        remark += f" {total} is the derivation's name for ∂{one.label}/∂{operand.name}."
    return Step(
        heading,
        f"Back through {node.equation}, to {_role(edge)}",
        facts,
        _paragraph(edge.trouble, _kink(node), remark.strip()),
        node,
        recap=[Fact("arrives", arriving, in_full(one.derivative_of(node)))],
        marks={operand: NodeDerivative(label, edge.total)},
        edges=[edge],
    )


def _tangents(one: Pass, heading: str, is_product: bool) -> Iterator[Step]:
    """Forward mode makes each node's value and tangent together, and need keep neither."""
    marks = {node: NodeDerivative("tangent", seed) for node, seed in one.seeds.items()}
    facts = [fact for node in one.variables for fact in _dual(one, node, with_parts=False)]
    has_others = sum(seed.size for seed in one.seeds.values()) > 1
    title = f"Seed {one.label} with 1" + ", and the rest with 0" * has_others
    remark = (
        f"Each value carries a tangent, marked ′: its derivative by {one.label}. "
        "The pair is a dual number, value + tangent·ε, where ε² = 0."
    )
    if is_product:
        title, remark = "Seed the variables with v", "Each tangent is then a derivative along v."
    yield Step(heading, title, facts, remark, valued=one.variables, marks=marks, begins_pass=True)

    for node in (node for node in one.nodes if node.formula):
        edges, facts = one.edges_into(node), []
        for edge in edges:
            tangent = one.symbols[edge.operand]
            product = f"local {'·' if edge.form == 'entrywise' else '@'} {tangent}"
            facts += [_local(edge), Fact("term", edge.sent_formula or product, in_full(edge.sent))]
        remarks = [edge.trouble for edge in edges] + [_kink(node), node.remark]
        remarks.append("The tangent is the sum of the terms." * (len(edges) > 1))
        reads = [f for x in dict.fromkeys(node.inputs) for f in _dual(one, x, with_parts=False)]
        yield Step(
            heading,
            node.equation,
            [*facts, *_dual(one, node, with_parts=True)],
            _paragraph(*remarks),
            node,
            recap=[fact._replace(label="reads") for fact in reads],
            valued=[node],
            marks={node: NodeDerivative("tangent", one.derivative_of(node))},
            edges=edges,
        )


def _dual(one: Pass, node: Node, with_parts: bool) -> list[Fact]:
    value, tangent = node.value, one.derivative_of(node)
    parts = [Fact("value", node.name, in_full(value))]
    parts.append(Fact("tangent", one.symbols[node], in_full(tangent)))
    if value.ndim:
        return parts
    sign = "−" if tangent < 0 else "+"
    dual = f"{number(value.item())} {sign} {number(abs(tangent.item()))}·ε"
    return parts * with_parts + [Fact("dual", node.name, dual)]


def _filled(result: Explanation, place: int, heading: str) -> Step:
    """Show the matrix as it stands once this pass has given it a column, or a row."""
    name, matrix = result.matrix.name, np.zeros(result.matrix.tolerance.shape)
    known = np.zeros(matrix.shape, bool)
    for done, one in enumerate(result.passes[: place + 1]):
        where = np.s_[:, done] if result.forward else np.s_[done]
        matrix[where], known[where] = one.result, True
    line = "entry" if name == "gradient" else "column" if result.forward else "row"
    left = matrix.shape[result.forward] - place - 1
    remark = f"Each pass gives one {line}. " + (f"{left} to go." if left else "It is complete.")
    if left and place + 1 == len(result.passes) - (result.order == 2):
        remark += " They go the same way, and are not stepped through."
    fact = Fact("so far" if left else "result", name, in_part(matrix, known))
    return Step(heading, f"{line.title()} {place + 1} of the {name}", [fact], remark)


def _local(edge: Edge) -> Fact:
    """Return a local derivative. A Jacobian is written out only if it is small, and is used."""
    role, local = _role(edge), edge.local
    by = role if role == edge.operand.name else f"({role.removeprefix('the ')})"
    formula = f"∂{edge.node.name}/∂{by}" + f" = {edge.local_formula}" * bool(edge.local_formula)
    is_used = bool(edge.local_formula) or not edge.sent_formula
    if local is not None and (edge.form == "entrywise" or (is_used and max(local.shape) <= SIDE)):
        return Fact("local", formula, in_full(local))
    size = f"{edge.node.value.size} × {edge.operand.value.size}"
    return Fact("local", formula, f"a {size} Jacobian, never formed")


def _role(edge: Edge) -> str:
    """Name an operand, and say which use is meant if its node has it twice."""
    name, inputs = edge.operand.name, edge.node.inputs
    if inputs.count(edge.operand) == 1:
        return name
    if len(inputs) > 2:
        return f"{name} as argument {edge.place + 1}"
    side = ("left", "right")[edge.place]
    return f"the {side} factor {name}" if " · " in edge.node.formula else f"the {side} {name}"


def _kink(node: Node) -> str:
    return f"{node.kink_warning}, so autodiff follows a convention." if node.on_kink else ""


def _paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
