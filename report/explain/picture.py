"""The graph as boxes and arrows, each marked with the steps at which it shows or lights up."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...teach.explain.graph import Edge, Graph, Node
from .arrays import in_brief
from .layout import BOX_HEIGHT, Point, lay_out
from .steps import Step

LETTER = 7.9  # the width of one, in the boxes' monospace font
PADDING, LONGEST = 10, 30


class Gradient(NamedTuple):
    """A node's gradient as it stands from step `start` up to, but not including, step `stop`."""

    text: str
    start: int
    stop: int
    complete: bool


@dataclass(frozen=True)
class Box:
    corner: Point
    title: str
    full_title: str
    value: str
    gradients: list[Gradient]
    lit: list[int]  # the first of these steps gives the value
    shared: bool


@dataclass(frozen=True)
class Arrow:
    path: str
    forward: int
    backward: int
    label: str  # the local derivative, where it is short
    label_at: Point

    @property
    def label_width(self) -> float:
        return (len(self.label) + 0.5) * LETTER


@dataclass(frozen=True)
class GraphPicture:
    size: Point
    box_size: Point
    boxes: list[Box]
    arrows: list[Arrow]


def draw(graph: Graph, steps: list[Step]) -> GraphPicture:
    is_scalar = all(node.value.ndim == 0 for node in graph.nodes)
    letters = min(LONGEST, max(18 if is_scalar else 28, *(len(_title(n)) for n in graph.nodes)))
    width = letters * LETTER + 2 * PADDING
    layout = lay_out(graph, width)
    lit = {n: [i for i, step in enumerate(steps) if n in step.nodes] for n in graph.nodes}
    step_of = {step.edge: i for i, step in enumerate(steps)}

    brief = partial(in_brief, width=letters - len("value  "), digits=4 if is_scalar else 3)

    def box(node: Node) -> Box:
        totals = [edge.total for edge in graph.uses(node)] or [graph.gradient_of(node)]
        starts = lit[node][1:]
        gradients = [
            Gradient(brief(total), start, stop, stop == len(steps))
            for total, start, stop in zip(totals, starts, [*starts[1:], len(steps)], strict=True)
        ]
        title, value = _title(node), brief(node.value)
        short = title if len(title) <= letters else title[: letters - 1] + "…"
        return Box(layout.corners[node], short, title, value, gradients, lit[node], len(totals) > 1)

    arrows = [
        Arrow(layout.paths[e], lit[e.node][0], step_of[e], _label(e), layout.labels[e])
        for e in graph.edges
    ]
    size = layout.width, layout.height
    return GraphPicture(size, (width, BOX_HEIGHT), [*map(box, graph.nodes)], arrows)


def _title(node: Node) -> str:
    return f"{node.name} = {node.formula}" if node.formula else node.name


def _label(edge: Edge) -> str:
    if edge.form == "jacobian" or edge.local is None:
        return ""
    if edge.local.size == 1:
        return f"× {in_brief(edge.local.reshape(()))}"
    return f"× {edge.local_formula}" if 0 < len(edge.local_formula) <= 14 else ""
