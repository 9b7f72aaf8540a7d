"""Mark one file, in a process of its own: a job on standard input, and the mark in a file."""

import faulthandler
import json
import linecache
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ...core.support.errors import InputError
from ...core.support.usercode import blame
from .answer import NOT_DERIVED, check_answer
from .catalogue import exercise_of
from .tasks import Task, find_task


def main() -> None:
    job = json.load(sys.stdin)
    faulthandler.dump_traceback_later(job["deadline"], exit=True)  # in case the marker is killed
    task = find_task(job["exercise"], job["seed"])
    os.chdir(job["scratch"])  # whatever the file writes lands here, and not among the others
    try:
        mark = _mark(task, job["path"], job["source"])
    except InputError as error:
        mark = "error", str(error)
    except BaseException as error:
        advice = {SystemExit: "It calls exit.", EOFError: "It waits for input."}.get(type(error))
        mark = "error", f"{advice or 'It fails to run.'} {blame(error, job['path'])}"
    Path(job["result"]).write_text(json.dumps(mark), encoding="utf-8")
    os._exit(0)  # without waiting for any thread that the file started


def _mark(task: Task, path: str, source: str) -> tuple[str, str]:
    names = _run(path, source)
    result = check_answer(task, _find_class(task, names, path), names)
    if result.verdict == "inconclusive":
        return "error", f"It could be neither confirmed nor refuted. {result.message}"
    return "flagged" if result.mistake == NOT_DERIVED else result.verdict, result.message


def _run(path: str, source: str) -> dict[str, Any]:
    sys.path.append(str(Path(path).parent))  # last, so that a stray numpy.py harms no one else
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    module = sys.modules["submission"] = ModuleType("submission")
    module.__file__ = path
    exec(compile(source, path, "exec"), vars(module))
    return vars(module)


def _find_class(task: Task, names: dict[str, Any], path: str) -> type:
    """Return the class of the exercise's name or, if it was renamed, the only one like it."""
    own = {n: c for n, c in names.items() if isinstance(c, type) and c.__module__ == "submission"}
    if task.class_name in own:
        return own[task.class_name]
    alike = {found for found in own.values() if hasattr(found, task.function)}
    if len(alike) != 1:
        raise InputError(f"It has no class {task.class_name}.")
    other = exercise_of(found := alike.pop(), path)
    if other and task.exercise and other != task.exercise:
        raise InputError(f"It answers exercise {other.number}, {other.name}.")
    return found


if __name__ == "__main__":
    main()
