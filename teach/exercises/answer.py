"""Mark one answer: its function must be the teacher's, and its derivative by hand and right."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from ...core.model import Model
from ...core.support.errors import InputError
from ...core.support.usercode import blame, source_file
from ...verify.gradient import GradientCheck
from .shortcuts import Shortcut, Watched, require_formula, require_steady
from .tasks import Task

NOT_DERIVED = "not_derived"


def check_answer(task: Task, subject: Any, names: Mapping[str, Any]) -> GradientCheck:
    """Mark a class, given all the names in its file. Raises InputError if its code fails."""
    if inspect.isabstract(subject) or not callable(getattr(subject, task.function, None)):
        return _changed(task, "is missing")
    answer = _call(task, subject) if isinstance(subject, type) else subject
    method = getattr(answer, task.derivative, None)
    if not callable(method) or getattr(method, "__func__", None) is Model.gradient:
        message = f"There is no `{task.derivative}` method. {_where_is_it(task, answer, names)}"
        return GradientCheck("wrong", message, mistake="no_derivative")
    if not _has_same_function(task, answer):
        return _changed(task, "has been changed, or a setting that it uses has")
    derivative = Watched(task, answer)
    try:
        with np.errstate(all="ignore"):
            _call(task, derivative, *task.arguments(), file=source_file(method))
            require_formula(task, derivative)
        if not (result := task.check(derivative)):
            return result
        with np.errstate(all="ignore"):
            require_steady(task, derivative)
        return _at_another_size(task, derivative, result)
    except Shortcut as shortcut:
        message = f"`{task.derivative}` {shortcut}. The exercise is to derive a formula by hand."
        return GradientCheck("wrong", message, mistake=NOT_DERIVED)


def _call(task: Task, function: Any, *arguments: Any, file: str | None = None) -> Any:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        what = f"`{task.derivative}` fails." if arguments else "The class cannot be created."
        raise InputError(f"{what} {blame(error, file)}") from error


def _has_same_function(task: Task, answer: Any) -> bool:
    """By its values, so that another way of writing it is no change."""
    expected = task.values(task.teacher)
    try:
        values = task.values(answer)
    except (Exception, SystemExit):
        return False
    if values.shape != expected.shape:
        return False
    return bool(np.isclose(values, expected, rtol=1e-8, atol=1e-12)[np.isfinite(expected)].all())


def _changed(task: Task, how: str) -> GradientCheck:
    remedy = "Put it back as it was handed out."
    if task.exercise:
        remedy += f" For a fresh copy: trigrad exercise {task.exercise.number} --out fresh.py"
    return GradientCheck("wrong", f"`{task.function}` {how}. {remedy}", mistake="changed_function")


def _where_is_it(task: Task, answer: Any, names: Mapping[str, Any]) -> str:
    wanted = task.derivative
    if inspect.isfunction(names.get(wanted)):
        return "It is outside the class: indent it."
    code = getattr(getattr(answer, task.function), "__code__", None)
    if wanted in getattr(code, "co_varnames", ()):
        return f"It is inside `{task.function}`: indent it less."
    own = {name.lower(): name for name in vars(type(answer))}
    if nearest := get_close_matches(wanted, own, n=1):
        return f"Is `{own[nearest[0]]}` a misspelling?"
    return "Write it in the class."


def _at_another_size(task: Task, derivative: Watched, first: GradientCheck) -> GradientCheck:
    lead = "It is right for arrays of one size only: look for a size written as a number."
    try:
        second = task.check(derivative, resized=True)
    except InputError:
        return GradientCheck("wrong", f"{lead} At another size, it fails.", first.calls, "shape")
    if second.verdict == "wrong":
        return replace(second, message=f"{lead} {second.message}")
    return replace(first, calls=first.calls + second.calls)
