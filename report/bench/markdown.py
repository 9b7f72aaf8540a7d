"""A benchmark as Markdown, alone or in its place within a longer page."""

import re
from collections.abc import Sequence
from itertools import groupby

from ...bench.results import Benchmark
from ..summary import Grid, Line, Summary
from ..terminal import plain
from .summary import LEGEND, conditions, details, fastest, findings, speeds

START, END = "<!-- trigrad bench: start -->", "<!-- trigrad bench: end -->"


def markdown(run: Benchmark, changes: Summary, existing: str = "") -> str:
    """Return the report. If `existing` has the two markers, replace only what is between them."""
    blocks = _blocks([*conditions(run), *changes, fastest(run), *findings(run), speeds(run)])
    blocks += ["<details>\n<summary>Every cell</summary>", _escaped(LEGEND)]
    for workload, cells in run.by_workload().items():
        blocks += [f"**{_escaped(str(workload))}**", *_blocks(details(cells))]
    report = "\n\n".join([START, *blocks, "</details>", END])
    # A marker counts only on a line of its own, so that a page can also mention it.
    place = re.search(rf"(?ms)^{START}\s*?$.*?^{END}", existing)
    return existing[: place.start()] + report + existing[place.end() :] if place else report + "\n"


def _blocks(summary: Summary) -> list[str]:
    blocks = []
    for _, group in groupby(summary, type):
        items = list(group)
        blocks += [_table(item) for item in items if isinstance(item, Grid)]
        blocks.append("\n".join(_bullet(item) for item in items if isinstance(item, Line)))
    return [block for block in blocks if block]


def _bullet(line: Line) -> str:
    return "- " + f"**{line.label}:** " * bool(line.label) + _escaped(line.text)


def _table(grid: Grid) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    lines = [row(grid.header), "|---" * len(grid.header) + "|", *map(row, grid.rows)]
    return "\n".join(lines) + f"\n\n{_escaped(grid.caption)}" * bool(grid.caption)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(plain(text).split()))
