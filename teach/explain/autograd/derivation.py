"""Draw PyTorch's record as the derivation is written: in its names, and in its steps."""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ....backends.adapters.torch_adapter import ADAPTER
from .. import notation
from ..matching import match
from ..notation import Notation
from ..subjects.subject import Subject, Worked
from . import sweeps
from .naming import assigned_to
from .passes import Graph
from .recorder import Call, Tape, Value, record


def graphs(here: Subject, generic: Subject, order: int) -> list[Graph]:
    """Return the graph at both points, in the derivation's own names."""
    tapes = [record(here), record(generic)]
    if len(tapes[0].values) != len(tapes[1].values):  # the code took another branch
        generic, tapes[1] = here, record(here)
    at_generic = dict(zip(*(tape.values for tape in tapes), strict=True))
    worked, other = (subject.hand.work(subject.point) for subject in (here, generic))
    counts = Counter(line.name for line in worked)  # a name that is set twice means no one thing
    lines = {line.name: line for line in worked if counts[line.name] == 1}
    numbers = {b.name: (lines[b.name].value, b.value) for b in other if b.name in lines}

    values = {name: pair for name, pair in numbers.items() if name[0] not in "δ∂∇"}
    named = match(values, {a: (a.array, b.array) for a, b in at_generic.items()})
    # A sum and its terms have one gradient. δ belongs to the one with a name that is no part of θ.
    first = {value for value, name in named.items() if not lines[name].formula.startswith("θ[")}
    a, b = map(_gradients, tapes)
    ranked = sorted((v for v in at_generic if v in a), key=lambda value: value not in first)
    rest = {n: pair for n, pair in numbers.items() if n not in named.values() and n[0] != "∇"}
    rest = {n: pair for n, pair in rest.items() if n[0] == "δ" or not here.hand.is_built_in}
    symbols = match(rest, {value: (a[value], b[at_generic[value]]) for value in ranked})

    def graph(tape: Tape, named: dict[Value, str], symbols: dict[Value, str]) -> Graph:
        for value, name in named.items():
            is_free = value not in tape.names and name not in tape.names.values()
            if is_free and (here.hand.is_built_in or not assigned_to(value)):
                tape.names[value] = name
        _join_steps(tape, {value: lines[name] for value, name in named.items()}, symbols, lines)
        return Graph(tape, symbols, order)

    def carried_over(names: dict[Value, str]) -> dict[Value, str]:
        return {at_generic[value]: name for value, name in names.items()}

    shown = graph(tapes[0], named, symbols)
    return [shown, graph(tapes[1], carried_over(named), carried_over(symbols))]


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
