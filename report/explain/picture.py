"""The graph as boxes and arrows, each marked with the steps at which it shows or lights up."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...teach.explain.graph import Edge, Node
from ...teach.explain.notation import as_factor
from .arrays import in_brief
from .layout import BOX_HEIGHT, Point, lay_out
from .steps import Step

LETTER = 7.9  # the width of one, in the boxes' monospace font
PADDING, LONGEST = 10, 28


class Timed(NamedTuple):
    """Text that shows from step `start` up to, but not including, step `stop`."""

    text: str
    start: int
    stop: int


@dataclass(frozen=True)
class Box:
    corner: Point
    title: str
    full_title: str
    values: list[Timed]
    derivatives: list[Timed]
    lit: list[int]
    shared: bool


@dataclass(frozen=True)
class Arrow:
    path: str
    lit: list[int]
    labels: list[Timed]  # the local derivative, where it is short
    label_at: Point


@dataclass(frozen=True)
class GraphPicture:
    size: Point
    box_size: Point
    boxes: list[Box]
    arrows: list[Arrow]
    letter: float = LETTER


def draw(nodes: list[Node], steps: list[Step]) -> GraphPicture:
    lines = [f"{m.label} {in_brief(m.value)}" for step in steps for m in step.marks.values()]
    lines += [text for node in nodes for text in (node.equation, f"value {in_brief(node.value)}")]
    lines += [f"{_label(edge)} " * len(edge.node.inputs) for step in steps for edge in step.edges]
    letters = min(LONGEST, max(12, *(len(text) + 1 for text in lines)))
    width = round(letters * LETTER + 2 * PADDING)
    layout, uses = lay_out(nodes, width), Counter(x for node in nodes for x in node.inputs)
    begins = [i for i, step in enumerate(steps) if step.begins_pass]

    def timed(texts: dict[int, str], lasts: bool = False) -> list[Timed]:
        """Let each text stand until the next one, or until another pass begins."""
        stops = [*texts, *([] if lasts else begins), len(steps)]
        return [Timed(text, i, min(s for s in stops if s > i)) for i, text in texts.items()]

    def line(label: str, value: np.ndarray) -> str:
        room = letters - max(len(label), 5) - 1
        return f"{label:<5} {in_brief(value, room, 2 if value.ndim else 4)}"

    def box(node: Node) -> Box:
        values = {i: line("value", node.value) for i, s in enumerate(steps) if node in s.valued}
        marks = {i: line(*s.marks[node]) for i, s in enumerate(steps) if node in s.marks}
        title, is_kept = node.equation, not steps[0].begins_pass  # as reverse mode keeps values
        short = title if len(title) <= letters else title[: letters - 1] + "…"
        texts = timed(values, is_kept), timed(marks)
        return Box(layout.corners[node], short, title, *texts, [*values | marks], uses[node] > 1)

    def arrow(node: Node, place: int) -> Arrow:
        use = node, place
        flows = {i: e for i, s in enumerate(steps) for e in s.edges if (e.node, e.place) == use}
        lit = {*flows, *(i for i, step in enumerate(steps) if node in step.valued)}
        room = width / LETTER / len(node.inputs) - 1
        labels = {i: text for i, edge in flows.items() if 0 < len(text := _label(edge)) <= room}
        return Arrow(layout.paths[use], sorted(lit), timed(labels), layout.labels[use])

    size, arrows = (layout.width, layout.height), [arrow(*use) for use in layout.paths]
    return GraphPicture(size, (width, BOX_HEIGHT), [*map(box, nodes)], arrows)


def _label(edge: Edge) -> str:
    if edge.form == "jacobian" or edge.local is None:
        return ""
    if edge.local.size == 1:
        return f"× {in_brief(edge.local.reshape(()), digits=3)}"
    return f"× {as_factor(edge.local_formula)}" if 0 < len(edge.local_formula) <= 12 else ""
