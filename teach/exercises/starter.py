"""`exercise`: write a starter file, and never over anything."""

import os
import shlex
from pathlib import Path
from string import Template
from textwrap import indent

from ...core.support.errors import InputError
from ...core.support.files import check_output, write_atomically
from .catalogue import ASSETS, Exercise, exercises, find_exercise


def exercise(name: str | int = 1, out: str | Path | None = None) -> Path:
    """Write the starter file for an exercise, given by name or number, and return its path."""
    chosen = find_exercise(name)
    path = Path(out or f"ex{chosen.number}_{chosen.name.replace('-', '_')}.py")
    if not path.name.isprintable():  # the name goes into a comment, which a line break would end
        raise InputError(f"Cannot write {str(path)!r}: choose a name with no control characters.")
    if os.path.lexists(path):
        raise InputError(
            f"{path} already exists and may hold your work, so it is left as it is. "
            "For a fresh copy, give another name with --out."
        )
    write_atomically(check_output(path, [".py"]), starter(chosen, path.name))
    return path


def reference(chosen: Exercise, path: str | Path) -> str:
    """Return FILE.py:NAME as one would type it at a shell."""
    return shlex.quote(f"{path}:{chosen.model}")


def starter(chosen: Exercise, file: str = "") -> str:
    is_model = chosen.asks == "gradient"
    return Template((ASSETS / "starter.txt").read_text(encoding="utf-8")).substitute(
        vars(chosen),
        count=len(exercises()),
        reference=reference(chosen, file),
        watch=chosen.watch or reference(chosen, file),
        given="loss" if is_model else "forward",
        forbidden="`loss`, " * is_model + "finite differences or autodiff",
        imports="\nimport trigrad\n" * is_model,
        bases="(trigrad.Model)" * is_model,
        task=indent(chosen.task, "    ").strip(),
        code=indent(chosen.code, "    ").rstrip(),
    )
