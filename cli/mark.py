"""`trigrad mark`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def mark(
    folder: Annotated[Path, Argument(help="The students' .py files, in any subfolders.")],
    exercise: Annotated[
        str,
        Option(metavar="NAME", help="Its number or name, or your own model as FILE.py:CLASS."),
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write file, verdict and hint as CSV.")
    ] = None,
    seconds: Annotated[float, Option(help="The processor time that each file may use.")] = 10,
    memory: Annotated[float, Option(help="The gigabytes that each file may use.")] = 2,
    jobs: Annotated[int | None, Option(help="Files at once. Default: one per core.")] = None,
    seed: Annotated[int, Option(help="For the made-up data.")] = 0,
) -> None:
    """Mark a class's answers to an exercise.

    This runs the students' code with your rights. It is no sandbox.
    """
    from ..core.support.files import check_output, write_atomically
    from ..report.marks import marks_csv, progress_bar, show_marks
    from ..report.terminal import console, plain
    from ..teach.exercises.marking import mark

    if out:
        check_output(out, [".csv"])
    console(stderr=True).print("This runs the students' code with your rights. It is no sandbox.")
    with progress_bar() as progress:
        marks = mark(
            folder,
            exercise,
            seconds=seconds,
            memory=memory,
            jobs=jobs,
            seed=seed,
            progress=progress,
        )
    show_marks(marks, console())  # first, in case the file cannot be written
    if out:
        write_atomically(out, marks_csv(marks))
        print(plain(f"Wrote {out}."))
