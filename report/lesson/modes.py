"""Chapter 5's table, as it stands after each step of each pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...teach.explain.graph import Edge, Node, Pass
from ...teach.lesson.modes import Modes
from .wording import number

Words = dict[str, str]
Derivatives = dict[Node, np.ndarray]


def runs(modes: Modes) -> list[dict[str, Any]]:
    """Return a run for each pass, in the form that lesson.js describes."""
    passes = [("tangent", _forward(one)) for one in modes.forward]
    passes.append(("gradient", _reverse(modes.reverse, modes.stored)))
    return [
        {
            "words": {"heading": heading},
            "frames": [{"words": words | {"frame": step}} for step, words in enumerate(frames)],
        }
        for heading, frames in passes
    ]


def _forward(one: Pass) -> Iterator[Words]:
    tangents, name = dict(one.seeds), one.symbols
    seeds = " and ".join(f"{name[node]} = {_short(tangents[node])}" for node in one.variables)
    said = f"A prime marks a tangent, or slope by {one.label}, so start with {seeds}."
    yield _table(one, one.variables[-1], tangents, said)
    for node in one.nodes[len(one.variables) :]:
        edges, tangents[node] = one.edges_into(node), one.derivative_of(node)
        terms = [_product(edge, name[edge.operand], tangents[edge.operand]) for edge in edges]
        formula, worked = (" + ".join(column) for column in zip(*terms, strict=True))
        said = f"{name[node]} = {formula}\n= {worked} = {_short(tangents[node])}"
        if node in one.outputs:
            said += f"\nThat is ∂f/∂{one.label}. The other slope needs a pass of its own."
        yield _table(one, node, tangents, said)


def _reverse(one: Pass, stored: list[Node]) -> Iterator[Words]:
    (output,), name = one.outputs, one.symbols
    said = "First go forward, with no slopes. Store each value that the way back will need."
    yield _table(one, one.variables[-1], {}, said, stored)
    for node in one.nodes[len(one.variables) :]:
        rules = [edge.local_formula for edge in one.edges if edge.node is node]
        needed = [it.name for it in stored if any(it.name in rule for rule in rules)]
        said = f"{node.equation} = {_short(node.value)}\nGoing back, this step needs "
        yield _table(one, node, {}, f"{said}{' and '.join(needed) or 'no value'}.", stored)

    gradients = dict(one.seeds)
    yield _table(one, None, gradients, f"Now go back. Start with {name[output]} = 1.", stored)
    for edge in one.edges:
        formula, worked = _product(edge, name[edge.node], gradients[edge.node])
        said = f"{name[edge.operand]} gets {formula}\n= {worked} = {_short(edge.sent)}"
        if edge.operand in gradients:
            said += f"\n{edge.operand.name} was used twice, so add: {_short(edge.total)}."
        if edge is one.edges[-1]:
            said += "\nOne pass has given both slopes."
        gradients[edge.operand] = edge.total
        yield _table(one, None, gradients, said, stored)


def _table(
    one: Pass, newest: Node | None, slopes: Derivatives, said: str, stored: Sequence[Node] = ()
) -> Words:
    """A value is dropped once nothing more will read it. On the way back, `newest` is None."""
    made = one.nodes.index(newest) if newest else len(one.nodes)
    in_use = {*one.outputs, *(it for node in one.nodes[made:] for it in (node, *node.inputs))}
    words = {"said": said}
    for row, node in enumerate(one.nodes):
        value, slope = _short(node.value), _short(slopes[node]) if node in slopes else ""
        if row > made:
            value = ""
        elif node in stored:
            value = f"stored: {value}"
        elif node not in in_use:
            value, slope = "dropped", "" if one.forward else slope
        words |= {f"value{row}": value, f"slope{row}": slope}
    return words


def _product(edge: Edge, symbol: str, arriving: np.ndarray) -> tuple[str, str]:
    """Return the local derivative times what arrives, in symbols and in numbers."""
    assert edge.local is not None
    rule = f"({edge.local_formula})" if " " in edge.local_formula else edge.local_formula
    return f"{rule} × {symbol}", f"{_short(edge.local)} × {_short(arriving)}"


def _short(value: np.ndarray) -> str:
    return number(float(value), 4)
