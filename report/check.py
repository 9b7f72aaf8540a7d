"""A gradient check in the terminal."""

from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..verify.gradient.result import SHOWN, GradientCheck
from .terminal import plain

COLOURS = {"correct": "green", "wrong": "red", "inconclusive": "yellow"}


def render_check(check: GradientCheck) -> Group:
    """Return the verdict and its sentence, then the suspects, then the notes."""
    headline = Text.assemble(
        (check.headline, f"bold {COLOURS[check.verdict]}"), ": ", plain(check.message)
    )
    suspects = [Padding(_suspects(check), (1, 0, 1, 2), expand=False)] if check.suspects else []
    notes = [*check.notes, *[f"Calls of f: {check.calls:,}."] * bool(check.calls)]
    return Group(headline, *suspects, *(Text(plain(note), "dim") for note in notes))


def _suspects(check: GradientCheck) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("entry", overflow="fold")
    for heading in ("yours", "measured", "±"):
        table.add_column(heading, justify="right", no_wrap=True)
    for s in check.suspects[:SHOWN]:
        table.add_row(
            Text(plain(s.name)), f"{s.claimed:.9g}", f"{s.measured:.9g}", f"{s.error:.0e}"
        )
    if len(check.suspects) > SHOWN:
        table.add_row(f"and {len(check.suspects) - SHOWN:,} more")
    return table
