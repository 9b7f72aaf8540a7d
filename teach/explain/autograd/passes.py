"""From PyTorch's record to a graph that a reader can follow, and the passes over it."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ....backends.adapters.torch_adapter import ADAPTER
from .. import notation
from ..graph import Edge, Node, Pass
from ..matching import match
from ..notation import Notation, Word, fill, number
from ..subjects.subject import Subject, Worked, cut
from . import sweeps
from .naming import Names, assigned_to
from .recorder import Call, Tape, Value, record
from .second_order import add_gradient

LARGEST_JACOBIAN = 400  # entries
KINKED = ("abs", "relu", "leaky_relu", "clamp", "clip", "max", "min")
KINKED += ("maximum", "minimum", "amax", "amin")


def graphs(here: Subject, generic: Subject, order: int) -> list["Graph"]:
    """Return the graph at both points, in the derivation's own names."""
    tapes = [record(here), record(generic)]
    if len(tapes[0].values) != len(tapes[1].values):  # the code took another branch
        generic, tapes[1] = here, record(here)
    twins = dict(zip(*(tape.values for tape in tapes), strict=True))
    sheet, other = (subject.hand.work(subject.point) for subject in (here, generic))
    counts = Counter(line.name for line in sheet)  # a name that is set twice means no one thing
    lines = {line.name: line for line in sheet if counts[line.name] == 1}
    numbers = {b.name: (lines[b.name].value, b.value) for b in other if b.name in lines}

    values = {name: pair for name, pair in numbers.items() if name[0] not in "δ∂∇"}
    named = match(values, {a: (a.array, b.array) for a, b in twins.items()})
    # A sum and its terms have one gradient. δ belongs to the one with a name that is no part of θ.
    first = {value for value, name in named.items() if not lines[name].formula.startswith("θ[")}
    a, b = map(_gradients, tapes)
    ranked = sorted((value for value in twins if value in a), key=lambda value: value not in first)
    rest = {n: pair for n, pair in numbers.items() if n not in named.values() and n[0] not in "∂∇"}
    symbols = match(rest, {value: (a[value], b[twins[value]]) for value in ranked})

    def graph(tape: Tape, named: dict[Value, str], symbols: dict[Value, str]) -> Graph:
        for value, name in named.items():
            is_free = value not in tape.names and name not in tape.names.values()
            if is_free and (here.hand.is_built_in or not assigned_to(value)):
                tape.names[value] = name
        _join_steps(tape, {value: lines[name] for value, name in named.items()}, symbols, lines)
        return Graph(tape, symbols, order)

    twin = [{twins[value]: name for value, name in names.items()} for names in (named, symbols)]
    return [graph(tapes[0], named, symbols), graph(tapes[1], *twin)]


def _gradients(tape: Tape) -> dict[Value, np.ndarray]:
    flows = sweeps.backward(tape.values, {v: torch.ones_like(v.snapshot) for v in tape.outputs})
    return {f.value.inputs[f.position]: ADAPTER.to_numpy(f.total) for f in flows}


def _join_steps(
    tape: Tape, named: dict[Value, Worked], symbols: dict[Value, str], lines: dict[str, Worked]
) -> None:
    """Make one node of what the derivation takes in one step, with its formula for each share."""
    for value, line in named.items():
        if line.is_one_step:
            _join(tape, value, line.formula)
    tape.prune()
    for value in (value for value, line in named.items() if line.is_one_step):
        for position, operand in value.inputs.items():
            line = lines.get(symbols.get(operand, f"∂J/∂{tape.names.get(operand)}"))
            uses = sum([*other.inputs.values()].count(operand) for other in tape.values)
            if line and uses == 1 and (written := value.call.notation):
                sent = {**written.sent, position: notation.literal(line.formula)}
                value.call = replace(value.call, notation=written._replace(sent=sent))


def _join(tape: Tape, last: Value, formula: str) -> None:
    """Make one call of all those between a value and the named values that it comes from."""
    inner, edge = {last: last.call}, {}
    for value in reversed(tape.values):
        for operand in value.inputs.values() if value in inner else ():
            (edge if operand in tape.names else inner)[operand] = operand.call
    calls = {value: inner[value] for value in tape.values if value in inner}
    operands = [value for value in tape.values if value in edge]

    def joined(*arguments: Tensor) -> Tensor:
        tensors = dict(zip(operands, arguments, strict=True))
        for value, call in calls.items():
            known = {at: tensors[v] for at, v in call.operands.items() if v in tensors}
            tensors[value] = call.repeat(known)
        return tensors[last]

    written = Notation(notation.literal(formula))
    if all(call.name in notation.MOVES for call in calls.values()):
        written = Notation(formula.replace("θ", "{0}"), *({0: text} for text in notation.MOVED))
    last.grad_fns = tuple(name for value in calls for name in value.grad_fns)
    last.call, last.source = Call(joined, operands, notation=written), None


class Graph:
    """A tape with a node for each value, ready to be swept from any seed."""

    def __init__(self, tape: Tape, symbols: dict[Value, str], order: int) -> None:
        self._names = Names(tape)
        self._symbols = symbols if order == 1 else {}
        self.values = [output.array for output in tape.outputs]
        if order == 2:
            add_gradient(tape, self._names, symbols)
        self._tape, self._nodes, self._local = tape, {}, cache(_local)
        for value in tape.values:
            self._nodes[value] = self._node(value)

    def sweep(self, forward: bool, seed: np.ndarray, label: str) -> Pass:
        tape, nodes, names = self._tape, self._nodes, self._names
        starts = tape.variables if forward else tape.outputs
        seeds = dict(zip(starts, cut(seed, [value.array for value in starts]), strict=True))
        if not forward:  # nothing flows back from an output whose seed is 0
            seeds = {value: piece for value, piece in seeds.items() if piece.any()}
        symbols = {v: f"{names[v]}′" if forward else f"∂{label}/∂{names[v]}" for v in nodes}
        symbols |= {} if forward else self._symbols

        totals, edges = dict(seeds), []
        tensors = {value: torch.from_numpy(piece) for value, piece in seeds.items()}
        for flow in (sweeps.forward if forward else sweeps.backward)(tape.values, tensors):
            ends = flow.value, flow.value.inputs[flow.position]
            source, target = reversed(ends) if forward else ends
            edges.append(self._edge(flow, forward, symbols[source], totals[source]))
            totals[target] = edges[-1].total
        return Pass(
            nodes=[*nodes.values()],
            outputs=[nodes[value] for value in tape.outputs],
            forward=forward,
            label=label,
            seeds={nodes[value]: piece for value, piece in seeds.items()},
            edges=edges,
            symbols={nodes[value]: symbol for value, symbol in symbols.items()},
        )

    def _node(self, value: Value) -> Node:
        call, names = value.call, self._names
        formula = notation.formula(call, names.words(call))
        read = [v for at, v in call.operands.items() if at in value.inputs or names[v] in formula]
        return Node(
            name=names[value],
            value=value.array,
            formula=formula,
            inputs=tuple(self._nodes[operand] for operand in value.inputs.values()),
            operands=tuple(map(names.operand, dict.fromkeys(read))),
            grad_fns=value.grad_fns,
            source=value.source,
            remark=value.remark,
            on_kink=_is_on_kink(value),
        )

    def _edge(self, flow: sweeps.Flow, forward: bool, symbol: str, arriving: np.ndarray) -> Edge:
        value, position = flow.value, flow.position
        call, node, words = value.call, self._nodes[value], self._names.words(value.call)
        (form, local), (template, sent) = (
            self._local(value, position),
            notation.derivative(call, position),
        )
        sent_formula = "" if forward else fill(sent, words, node.name, symbol)
        if forward and notation.is_linear(call):
            tangent = [Word(symbol) if at == position else w for at, w in enumerate(words)]
            sent_formula = notation.formula(call, tangent)
        edge = Edge(
            node=node,
            place=[*value.inputs].index(position),
            form=form,
            local=local,
            local_formula=fill(template, words, node.name),
            sent=ADAPTER.to_numpy(flow.sent),
            sent_formula=sent_formula,
            total=ADAPTER.to_numpy(flow.total),
            trouble="",
        )
        return replace(edge, trouble=_trouble(edge, arriving, call, template))


def _local(value: Value, position: int) -> tuple[str, np.ndarray | None]:
    """Return a derivative per entry if each entry reads only its own, or else the Jacobian."""
    call, result, at = value.call, value.snapshot, value.inputs[position].snapshot

    def pulled(gradient: Tensor, at: Tensor) -> np.ndarray:
        return ADAPTER.to_numpy(sweeps.pull_back(call, position, gradient, {position: at}))

    with suppress(RuntimeError, IndexError, ValueError):  # the shapes do not line up
        spread = at.expand(result.shape)
        probe = np.array(np.random.default_rng(0).uniform(1, 2, result.shape))
        slopes = pulled(torch.ones_like(result), spread)
        again = ADAPTER.to_numpy(call.repeat({position: spread}))
        pairs = (
            (pulled(torch.tensor(probe).to(result), spread), slopes * probe),
            (again, value.array),
        )
        if all(a.shape == b.shape and np.allclose(a, b, 1e-9, 0, True) for a, b in pairs):
            return "entrywise", slopes
    if not 0 < result.numel() * at.numel() <= LARGEST_JACOBIAN:
        return "jacobian", None
    seeds = torch.eye(result.numel(), dtype=result.dtype).reshape(-1, *result.shape)
    return "jacobian", np.array([pulled(seed, at).ravel() for seed in seeds])


def _is_on_kink(value: Value) -> bool:
    """Say whether a local derivative depends on the side from which this point is reached."""
    call = value.call
    if call.name == "where" and (test := call.arguments[0].call).name in ("gt", "ge", "lt", "le"):
        a, b = (side.snapshot if isinstance(side, Value) else side for side in test.arguments)
        return any(side.tracked for side in test.operands.values()) and bool((a == b).any())
    for position, operand in value.inputs.items() if call.name in KINKED else ():
        at, ones = operand.snapshot, torch.ones_like(value.snapshot)
        # Each entry moves by another amount, which breaks ties between entries too.
        sizes = torch.linspace(1, 2, at.numel(), dtype=at.dtype).reshape(at.shape)
        step = sizes * (1e-13 * at.abs() + 1e-300)
        left, right = (
            sweeps.pull_back(call, position, ones, {position: at + s}) for s in (-step, step)
        )
        if not torch.equal(left, right):
            return True
    return False


def _trouble(edge: Edge, arriving: np.ndarray, call: Call, template: str) -> str:
    """Say why a number is not finite, at the step where that begins."""
    local = np.zeros(()) if edge.local is None else edge.local
    if np.isnan(arriving).any() or np.isfinite(edge.total).all():
        return ""
    said = []
    if not np.isfinite(local).all():
        worked = ""
        is_scalar = all(value.snapshot.ndim == 0 for value in call.operands.values())
        if is_scalar and " " in template:
            numbers = [a.snapshot.item() if isinstance(a, Value) else a for a in call.arguments]
            out = notation.as_factor(number(edge.node.value.item()))
            worked = f" is {fill(template, numbers, out)}, which"
        outcome = "has no real value" if np.isnan(local).any() else "is infinite"
        said.append(f"∂{edge.node.name}/∂{edge.operand.name}{worked} {outcome}.")
    if np.isnan(edge.sent).any() and not np.isnan(local).any():
        said.append("∞ · 0 has no value, so the product is NaN.")
    return " ".join(said)
