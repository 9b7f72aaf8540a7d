"""Place a graph's nodes in rows, from the variables at the top to the outputs at the bottom."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from ...teach.explain.graph import Node

BOX_HEIGHT, ROW_GAP, COLUMN_GAP, LANE, MARGIN = 72, 46, 18, 12, 8

Point = tuple[float, float]
Use = tuple[Node, int]  # a node, and a place among its inputs
Slot = Node | tuple[Use, int]  # a box, or a use's lane through a row that it only passes


@dataclass(frozen=True)
class GraphLayout:
    width: float
    height: float
    corners: dict[Node, Point]
    paths: dict[Use, str]  # SVG, from the operand down to its user
    labels: dict[Use, Point]


def lay_out(nodes: list[Node], box_width: float) -> GraphLayout:
    level = dict.fromkeys(nodes, 0)  # rows above the bottom
    for node in reversed(nodes):
        for operand in node.inputs:
            level[operand] = max(level[operand], level[node] + 1)
    top = max(level.values())
    level |= {node: top for node in nodes if not node.formula and not level[node]}  # never used

    rows: dict[int, list[Slot]] = defaultdict(list)
    below: dict[Slot, list[Slot]] = defaultdict(list)
    routes: dict[Use, list[Slot]] = {}
    for node in nodes:
        rows[level[node]].append(node)
    for use in ((node, place) for node in nodes for place in range(len(node.inputs))):
        node, operand = use[0], use[0].inputs[use[1]]
        lanes = [(use, row) for row in range(level[operand] - 1, level[node], -1)]
        routes[use] = [operand, *lanes, node]
        for lane in lanes:
            rows[lane[1]].append(lane)
        for upper, lower in pairwise(routes[use]):
            below[upper].append(lower)

    x = _centres(rows, below, box_width)
    left = min(x[slot] - _width(slot, box_width) / 2 for slot in x) - MARGIN
    right = max(x[slot] + _width(slot, box_width) / 2 for slot in x) + MARGIN
    x = {slot: centre - left for slot, centre in x.items()}
    y = {s: MARGIN + (top - row) * (BOX_HEIGHT + ROW_GAP) for row in rows for s in rows[row]}

    def port(use: Use, end: int, beside: int) -> float:
        """Spread the arrows that meet one side of a box, in the order of where they lead."""
        box = routes[use][end]
        others = sorted(
            (e for e in routes if routes[e][end] is box), key=lambda e: x[routes[e][beside]]
        )
        return x[box] + box_width * ((others.index(use) + 0.5) / len(others) - 0.5)

    paths, labels = {}, {}
    for use, route in routes.items():
        across = [port(use, 0, 1), *(x[lane] for lane in route[1:-1]), port(use, -1, -2)]
        gaps = [
            (a, b, y[slot] + BOX_HEIGHT)
            for (a, b), slot in zip(pairwise(across), route, strict=False)
        ]
        paths[use] = "M" + " L".join(_bend(*gap) for gap in gaps)
        labels[use] = across[-1], gaps[-1][2] + ROW_GAP / 2  # above its own port, clear of others
    corners: dict[Node, Point] = {node: (x[node] - box_width / 2, y[node]) for node in nodes}
    return GraphLayout(right - left, max(y.values()) + BOX_HEIGHT + MARGIN, corners, paths, labels)


def _centres(
    rows: dict[int, list[Slot]], below: dict[Slot, list[Slot]], box_width: float
) -> dict[Slot, float]:
    """Working upwards, stand each row side by side over whatever it feeds."""
    x: dict[Slot, float] = {}
    for row in range(len(rows)):
        wanted = {slot: fmean([x[lower] for lower in below[slot]] or [0]) for slot in rows[row]}
        cursor = 0.0
        for slot in sorted(wanted, key=wanted.__getitem__):
            x[slot] = cursor + _width(slot, box_width) / 2
            cursor += _width(slot, box_width) + COLUMN_GAP
        boxes = [slot for slot in wanted if isinstance(slot, Node)]
        shift = -fmean(x[box] for box in boxes)
        x |= {slot: x[slot] + shift for slot in wanted}
    return x


def _width(slot: Slot, box_width: float) -> float:
    return box_width if isinstance(slot, Node) else LANE


def _bend(a: float, b: float, start: float) -> str:
    middle, end = start + ROW_GAP / 2, start + ROW_GAP
    return f"{a:.0f},{start} C{a:.0f},{middle} {b:.0f},{middle} {b:.0f},{end}"
