"""`mark`: a folder of students' files in, a verdict and a hint for each out."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from threading import Event
from typing import Any, Literal, NamedTuple

from ...core.support.errors import InputError, whole_number
from ...core.support.memory import available_memory
from ...core.support.threads import available_cores
from ...core.support.usercode import names_python
from ...tables.sources.text import detect_encoding
from .limits import Limits
from .tasks import find_task

Verdict = Literal["correct", "wrong", "flagged", "error"]

LARGEST_FILE = 10**6  # bytes
LONGEST_HINT = 500
NOT_SUBMITTED = (".", "__pycache__", "__MACOSX")  # how the names that systems leave behind start


class Mark(NamedTuple):
    file: str  # within the folder
    verdict: Verdict
    hint: str


@dataclass(frozen=True)
class Marks:
    rows: list[Mark]
    not_marked: list[str]  # whatever else is in the folder

    def __iter__(self) -> Iterator[Mark]:
        return iter(self.rows)


def mark(
    folder: str | Path,
    exercise: str | int,
    *,
    seconds: float = 10,
    memory: float = 2,
    jobs: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Marks:
    """Mark every .py file in a folder and its subfolders. This runs them, and is no sandbox.

    exercise: a name, a number, or the teacher's own model as FILE.py:CLASS.
    seconds, memory: the processor time and the gigabytes that each file may use.
    jobs: how many files run at once. The default is one per core, as far as memory allows.
    progress: is told how many files are done, and of how many.
    """
    folder, exercise = Path(folder), str(exercise)
    limits = Limits(_positive("seconds", seconds), _positive("memory", memory))
    if jobs is None:
        jobs = max(1, min(available_cores(), int(available_memory() / (1e9 * memory))))
    jobs, seed = whole_number("jobs", jobs, 1), whole_number("seed", seed, 0)
    class_name = find_task(exercise, seed).class_name
    teachers = Path(exercise.rpartition(":")[0]) if names_python(exercise) else None
    files, others = _contents(folder, teachers)
    job = {"exercise": exercise, "seed": seed, "deadline": limits.deadline + 10}
    cancelled = Event()

    def mark_file(path: Path) -> Mark:
        try:
            source = _read(path)
            if not re.search(r"(?m)^\s*class\s", source):
                raise InputError(
                    f"It has no class {class_name}, so it was not run. Is it a helper?"
                )
            given = {"path": str(path.absolute()), "source": source}
            verdict, hint = _run(job | given, limits, cancelled)
        except InputError as error:
            verdict, hint = "error", str(error)
        hint = shorten(
            hint.replace(f"{folder.absolute()}{os.sep}", ""), LONGEST_HINT, placeholder=" …"
        )
        return Mark(_name(path, folder), verdict, _encodable(hint))

    with ThreadPoolExecutor(jobs) as pool:
        try:
            marks = [pool.submit(mark_file, path) for path in files]
            for done, _ in enumerate(as_completed(marks), 1):
                if progress:
                    progress(done, len(files))
        finally:  # after Ctrl-C, stop those that are running
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    return Marks([each.result() for each in marks], [_name(path, folder) for path in others])


def _contents(folder: Path, teachers: Path | None) -> tuple[list[Path], list[Path]]:
    """Return the files to mark, and what is left out."""
    if not folder.is_dir():
        raise InputError(
            f"There is no folder {str(folder)!r}. Name the one with the answers in it."
        )
    files, others = [], []
    for root, subfolders, names in os.walk(
        folder, onerror=lambda e: others.append(Path(e.filename))
    ):
        for name in subfolders[:]:
            path = Path(root, name)
            if name.startswith(NOT_SUBMITTED):
                subfolders.remove(name)
            elif path.is_symlink() or any(path.glob("pyvenv.cfg")):
                subfolders.remove(name)
                others.append(path)
        for path in (Path(root, name) for name in names if not name.startswith(".")):
            is_teachers = teachers and os.path.realpath(path) == os.path.realpath(teachers)
            (files if path.suffix.lower() == ".py" and not is_teachers else others).append(path)
    if not files:
        raise InputError(f"There is no .py file to mark in {folder}. Unpack any archives first.")
    return sorted(files), sorted(others)


def _read(path: Path) -> str:
    try:
        if path.is_file() and path.stat().st_size <= LARGEST_FILE:
            with suppress(InputError):  # its advice is about tables
                encoding = detect_encoding(path, path.name, None)
                return path.read_text(encoding, errors="replace").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from error
    raise InputError(f"It is not a text file of up to {LARGEST_FILE:,} bytes.")


def _run(job: dict[str, Any], limits: Limits, cancelled: Event) -> tuple[Verdict, str]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        request, result, scratch = (Path(temporary, name) for name in ("job", "mark", "scratch"))
        scratch.mkdir()
        places = {"result": str(result), "scratch": str(scratch)}
        request.write_text(json.dumps(job | places), encoding="utf-8")
        # -B leaves no __pycache__ among the answers, and -P keeps this folder's files off the path.
        command = [sys.executable, "-B", "-P", "-m", f"{__package__}.worker"]
        ending = limits.run(command, request, cancelled)
        try:
            verdict, hint = json.loads(result.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return "error", ending
    return verdict, hint


def _positive(name: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= 10**6):
        raise InputError(f"{name} must be a number above 0, up to a million, but is {value!r}.")
    return float(value)


def _name(path: Path, folder: Path) -> str:
    return _encodable(path.relative_to(folder).as_posix())


def _encodable(text: str) -> str:
    """Spell out the bytes of a name that came from an archive in another encoding."""
    return text.encode(errors="backslashreplace").decode()
