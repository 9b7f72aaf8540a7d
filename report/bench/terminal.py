"""A benchmark in the terminal, while it runs and when it is done."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from ...bench.results import Benchmark
from ...fitting.descent.driver import Progress as OnProgress
from ..fit import show
from ..summary import Line, Summary, TextTable
from ..terminal import console, plain
from .advice import jacobian_modes, what_to_use
from .code import meaning
from .summary import conditions, details, findings, heading, legend, opening


def show_benchmark(run: Benchmark, changes: Summary, out: Console) -> None:
    def show_heading(text: str) -> None:
        out.print(Text(plain(text), "bold"), soft_wrap=True)

    choices = what_to_use(run)
    if choices.rows:
        show_heading(opening(run))
        show([*jacobian_modes(run)], out)
        for name, short, long in choices.rows:
            show_heading(f"\n{name}")
            show([Line("Short", short), Line("Long", long)], out)
        out.print()
        show([Line("Runs", choices.caption)], out)
    modes = Line("Modes", f"{meaning(run)} With --out r.html or r.md, the report has their code.")
    show([modes, *conditions(run)], out)
    for case, cells in run.by_case().items():
        show_heading(f"\n{heading(case)}")
        for item in details(case, cells):
            if isinstance(item, TextTable):
                out.print(_narrow(item))
            else:
                show([item], out)
    out.print()
    show([Line("Key", legend(run)), *findings(run), *changes], out)


def _narrow(grid: TextTable) -> Table:
    """Ten columns fit a terminal of 80 only without padding."""
    name, *others = grid.header
    figures = (Column(title, justify="right", overflow="fold", min_width=5) for title in others)
    table = Table(Column(name, overflow="fold"), *figures, box=box.SIMPLE_HEAD, show_edge=False)
    table.padding = 0
    for row in grid.rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    return table


@contextmanager
def progress_with_time_left() -> Iterator[OnProgress]:
    """Draw a bar on a terminal. In a log, write a line for each stage."""
    out, began = console(stderr=True), perf_counter()
    words = (
        TextColumn(text, markup=False) for text in ("{task.fields[left]}", "{task.description}")
    )
    bar = Progress(BarColumn(16), *words, console=out, transient=True, refresh_per_second=1)
    task = bar.add_task("Starting", total=None, left="")

    def advance(doing: str, done: int, total: int | None) -> None:
        nonlocal began
        if not done:  # whatever came before is no guide to the pace
            began = perf_counter()
        left = ""
        if total and 0 < done < total:
            minutes, seconds = divmod(round((perf_counter() - began) * (total - done) / done), 60)
            left = f"{minutes}:{seconds:02} left"
        bar.update(task, description=plain(doing), completed=done, total=total, left=left)
        if not out.is_terminal:
            out.print(plain(doing) + f" ({left})" * bool(left), soft_wrap=True)

    if not out.is_terminal:
        yield advance
        return
    with bar:
        yield advance
