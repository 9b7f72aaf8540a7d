"""A summary in the terminal, and the progress of a descent."""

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
from .summary import Line, Summary, TextTable
from .terminal import TONES, console, plain


def show(summary: Summary, out: Console) -> None:
    for before, item in pairwise([None, *summary]):
        if isinstance(before, TextTable) or isinstance(item, TextTable):
            out.print()
        if isinstance(item, TextTable):
            _show_grid(item, out)
        elif item is not None:
            _show_line(item, out)


def _show_line(line: Line, out: Console) -> None:
    label = Text(f"{line.label:<9}", "bold")
    text = Text(plain(line.text), TONES[line.tone])
    # Into a file or a pipe, a sentence stays on one line, where it can be searched for.
    for part in text.wrap(out, out.width - 9) if out.is_terminal else [text]:
        out.print(label + part, soft_wrap=True)
        label = Text(" " * 9)


def _show_grid(grid: TextTable, out: Console) -> None:
    if grid.title:
        out.print(Text(f" {plain(grid.title)}", "bold"), soft_wrap=True)
    header, *rows = ([Text(plain(cell)) for cell in row] for row in (grid.header, *grid.rows))
    widths = [max(cell.cell_len for cell in column) for column in zip(header, *rows, strict=False)]
    for number, columns in enumerate(_column_groups(widths, out.width)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for column in columns:
            table.add_column(header[column], justify="right" if column else "left", overflow="fold")
        for row in rows:
            table.add_row(*(row[column] for column in columns))
        out.print(*[""] * bool(number), table)
    if grid.caption:
        caption = Text(plain(grid.caption), "dim")
        for part in caption.wrap(out, out.width - 1) if out.is_terminal else [caption]:
            out.print(Text(" ") + part, soft_wrap=True)


def _column_groups(widths: list[int], room: int) -> list[list[int]]:
    """Share the columns among tables that fit, each with the row names, so no number is broken."""
    widths = [min(width, room // 3) + 3 for width in widths]  # longer names are folded
    groups = [[0]]
    for column in range(1, len(widths)):
        if len(groups[-1]) > 1 and sum(widths[i] for i in [*groups[-1], column]) > room + 1:
            groups.append([0])
        groups[-1].append(column)
    return groups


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
