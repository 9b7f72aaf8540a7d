"""From a tape to nodes that a reader can follow, and from a sweep to the edges of a pass."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from ....backends.adapters.torch_adapter import ADAPTER
from .. import notation
from ..graph import Edge, Node, Pass
from ..notation import Word, fill
from ..subjects.subject import cut
from . import sweeps
from .local import is_on_kink, local_derivative, trouble
from .naming import Names
from .recorder import Tape, Value
from .second_order import add_gradient


class Graph:
    """A tape with a node for each value, ready to be swept from any seed."""

    def __init__(self, tape: Tape, symbols: dict[Value, str], order: int) -> None:
        self._names = Names(tape)
        self._symbols = symbols if order == 1 else {}
        self.values = [output.array for output in tape.outputs]
        if order == 2:
            add_gradient(tape, self._names, symbols)
        self._tape, self._nodes, self._local = tape, {}, cache(local_derivative)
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
            on_kink=is_on_kink(value),
        )

    def _edge(self, flow: sweeps.Flow, forward: bool, symbol: str, arriving: np.ndarray) -> Edge:
        value, position = flow.value, flow.position
        call, node, words = value.call, self._nodes[value], self._names.words(value.call)
        form, local = self._local(value, position)
        template, sent = notation.derivative(call, position)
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
        return replace(edge, trouble=trouble(edge, arriving, call, template))
