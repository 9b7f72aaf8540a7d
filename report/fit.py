"""A fit or a comparison in the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from time import perf_counter

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..fitting.descent.driver import Progress as OnProgress
from .summary import Grid, Line, Summary
from .terminal import console, plain

_STYLES = {"plain": "", "good": "green", "warning": "yellow", "bad": "red"}


def show(summary: Summary, out: Console) -> None:
    for before, item in pairwise([None, *summary]):
        if isinstance(before, Grid) or isinstance(item, Grid):
            out.print()
        if isinstance(item, Grid):
            _show_grid(item, out)
        elif item is not None:
            _show_line(item, out)


def _show_line(line: Line, out: Console) -> None:
    label = Text(f"{line.label:<9}", "bold")
    text = Text(plain(line.text), _STYLES[line.tone])
    # Into a file or a pipe, a sentence stays on one line, where it can be searched for.
    for part in text.wrap(out, out.width - 9) if out.is_terminal else [text]:
        out.print(label + part, soft_wrap=True)
        label = Text(" " * 9)


def _show_grid(grid: Grid, out: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for number, name in enumerate(grid.header):
        table.add_column(Text(plain(name)), justify="right" if number else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    out.print(table)
    if grid.caption:
        out.print(Text(f" {grid.caption}", "dim"))


@contextmanager
def progress_bar() -> Iterator[OnProgress | None]:
    """Draw a bar once a run has taken half a second, and only on a terminal."""
    out = console(stderr=True)
    if not out.file.isatty():
        yield None
        return
    steps = TextColumn("{task.completed:,} steps")
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        steps,
        TimeElapsedColumn(),
    )
    bar, tasks, began = Progress(*columns, console=out, transient=True), {}, perf_counter()

    def advance(name: str, done: int, total: int | None) -> None:
        if perf_counter() - began > 0.5:
            if name not in tasks:
                tasks[name] = bar.add_task(plain(name), total=total)
                bar.start()
            bar.update(tasks[name], completed=done)

    try:
        yield advance
    finally:
        if tasks:
            bar.stop()
