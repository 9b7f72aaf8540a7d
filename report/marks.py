"""A class's marks, in the terminal and as CSV."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from ..tables.table import count
from ..teach.exercises.marking import Mark, Marks
from .spreadsheet import to_csv
from .terminal import console, plain

COLOURS = {"correct": "green", "wrong": "red", "flagged": "magenta", "error": "yellow"}
MOST_NAMED = 10  # of the files that were not marked
SPELT_OUT = str.maketrans(  # each symbol that a hint of ours can hold
    {"θ": "theta", "ŷ": "y_hat", "∂": "d", "−": "-", "·": "*", "±": "+/-", "½": "1/2"}
    | {"²": "^2", "³": "^3", "ᵀ": "^T", "′": "'", "…": "..."}
)


def marks_csv(marks: Marks) -> str:
    """Excel misreads UTF-8 that has no byte-order mark, and other programs misread the mark."""
    rows = (mark._replace(hint=mark.hint.translate(SPELT_OUT)) for mark in marks)
    return to_csv(Mark._fields, rows)


def show_marks(marks: Marks, out: Console) -> None:
    for file, verdict, hint in marks:
        hint = "" if verdict == "correct" else f"  {plain(hint)}"
        line = Text.assemble((f"{verdict:<9}", COLOURS[verdict]), _one_line(file), (hint, "dim"))
        out.print(line, soft_wrap=True)
    totals = Counter(mark.verdict for mark in marks)
    summary = ", ".join(f"{totals[verdict]:,} {verdict}" for verdict in COLOURS)
    out.print(f"\n{count(len(marks.rows), 'file')}: {summary}.")
    if others := marks.not_marked:
        more = f" and {len(others) - MOST_NAMED:,} more" * (len(others) > MOST_NAMED)
        names = ", ".join(map(_one_line, others[:MOST_NAMED]))
        out.print(
            f"Not marked, since they are no student's .py file: {names}{more}.", soft_wrap=True
        )


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    out = console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _one_line(name: str) -> str:
    return plain(name).replace("\n", r"\n")
