"""`trigrad exercise`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def exercise(
    name: Annotated[
        str | None, Argument(help="An exercise's name or number. Leave it out for the list.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.py", help="Where to write. It must not exist yet.")
    ] = None,
) -> None:
    """Write a derivation to do, for `trigrad check` to mark."""
    from ..report.terminal import plain
    from ..teach.exercises.catalogue import exercises, find_exercise
    from ..teach.exercises.starter import exercise, reference

    if name is None and out is None:
        for entry in exercises():
            print(f"{entry.number}  {entry.name:<15}{entry.teaches}")
        print("\nStart with: trigrad exercise 1")
        return
    chosen = find_exercise(name or 1)
    path = exercise(chosen.name, out)
    print(plain(f"Wrote {path}. Fill in `{chosen.asks}`, then have it marked:"))
    print(plain(f"\n    trigrad check {reference(chosen, path)}"))
