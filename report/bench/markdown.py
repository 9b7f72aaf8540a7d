"""A benchmark as Markdown, alone or in its place within a longer page."""

import re
from collections.abc import Sequence
from itertools import groupby

from ...bench.results import Benchmark
from ..summary import Line, Summary, TextTable
from ..terminal import plain
from .advice import jacobian_modes, what_to_use
from .code import listings, meaning
from .summary import conditions, details, findings, heading, legend, opening, overview

START, END = "<!-- trigrad bench: start -->", "<!-- trigrad bench: end -->"


def markdown(run: Benchmark, changes: Summary, existing: str = "") -> str:
    """Return the report. If `existing` has the two markers, replace only what is between them."""
    choices = what_to_use(run)
    blocks = [f"**{_escaped(opening(run))}**", *_blocks([*jacobian_modes(run), choices])]
    blocks = blocks if choices.rows else []
    blocks += _blocks([*changes, *findings(run), *conditions(run), overview(run)])
    blocks += [_escaped(meaning(run)), "<details>\n<summary>The code that was timed</summary>"]
    for title, file, code in listings(run):
        blocks += [f"**{title}**, from `{file}`", f"```py\n{code}\n```"]
    blocks += ["</details>", "<details>\n<summary>Every cell</summary>", _escaped(legend(run))]
    for case, cells in run.by_case().items():
        blocks += [f"**{_escaped(heading(case))}**", *_blocks(details(case, cells))]
    report = "\n\n".join([START, *blocks, "</details>", END])
    # A marker counts only on a line of its own, so that a page can also mention it.
    place = re.search(rf"(?ms)^{START}\s*?$.*?^{END}", existing)
    return existing[: place.start()] + report + existing[place.end() :] if place else report + "\n"


def _blocks(summary: Summary) -> list[str]:
    blocks = []
    for _, group in groupby(summary, type):
        items = list(group)
        blocks += [_table(item) for item in items if isinstance(item, TextTable)]
        blocks.append("\n".join(_bullet(item) for item in items if isinstance(item, Line)))
    return [block for block in blocks if block]


def _bullet(line: Line) -> str:
    return "- " + f"**{line.label}:** " * bool(line.label) + _escaped(line.text)


def _table(grid: TextTable) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    lines = [row(grid.header), "|---" * len(grid.header) + "|", *map(row, grid.rows)]
    return "\n".join(lines) + f"\n\n{_escaped(grid.caption)}" * bool(grid.caption)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(plain(text).split()))
