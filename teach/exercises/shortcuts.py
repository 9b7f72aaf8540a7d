"""Notice, from what runs, that a derivative was not derived by hand.

Nothing here reads the source. An unused import, or a self-test outside the method, is no shortcut.
"""

import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from ...core.support.constants import EPS
from ...core.support.nests import named_leaves
from ...core.support.usercode import source_file, underlying
from .tasks import Arrays, Derivative, Task

# What differentiates, as module:function. Array functions, such as torch.sigmoid, do not.
DIFFERENTIATORS = {
    "PyTorch's autograd": r"torch\.autograd:(grad|backward)$|torch\.autograd\.forward_ad:make_dual",
    "JAX's autodiff": r"jax\._src\.interpreters\.ad:",
    "an autodiff library": r"(autograd|mygrad|tensorflow|numdifftools|micrograd)[.:]",
    "SymPy's derivatives": r"sympy\.core\.function:diff$|.*:_lambdifygenerated$",
    "SciPy's finite differences": r"scipy\.(optimize\._numdiff|differentiate)",
    "one of trigrad's own gradients": r"trigrad\.core\.models\.\w+:gradient$",
}
_PATTERNS = {what: re.compile(pattern) for what, pattern in DIFFERENTIATORS.items()}


class Shortcut(BaseException):
    """Says what the method did. It is no Exception, so that it passes through the checker."""


class Watched:
    """A student's derivative, which gets copies of its arguments and raises at any shortcut."""

    def __init__(self, task: Task, answer: Any) -> None:
        self._task, self._method = task, getattr(answer, task.derivative)
        self._file, self._own = source_file(self._method), _code(self._method)
        self._function = _code(getattr(answer, task.function))
        self._answer_key = Path(source_file(getattr(task.teacher, task.derivative)) or "")
        self._arguments: Arrays = ()
        self._found: str | None = None
        self._imports = 0  # under way; a library calls its own functions as it loads

    def __call__(self, *arguments: Any) -> Any:
        self._arguments = arguments
        copies = [None if array is None else np.array(array) for array in arguments]
        try:
            with _profiled(self._on_event):
                return self._method(*copies)
        except SystemExit as error:
            raise RuntimeError("it calls exit").with_traceback(error.__traceback__) from None
        finally:
            if self._found:
                raise Shortcut(self._found)

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        if event not in ("call", "return") or self._found:
            return
        if frame.f_code.co_name == "_find_and_load":
            self._imports += 1 if event == "call" else -1
        elif event == "call" and not self._imports:
            self._found = self._shortcut_in(frame)
        elif frame.f_code.co_filename == self._file and self._is_complex_step(frame):
            self._found = "takes a complex step, which is a numerical derivative"

    def _shortcut_in(self, frame: FrameType) -> str | None:
        code, function = frame.f_code, self._task.function
        if code.co_name == self._task.derivative and Path(code.co_filename) == self._answer_key:
            return "calls the teacher's own gradient"
        is_function = code.co_name == function or (code is self._function and code is not self._own)
        if is_function and function == "loss":
            return "calls the loss"
        if is_function or code.co_filename == self._file:
            moved = {self._entries_nudged(value) for value in frame.f_locals.values()} - {0}
            # A layer's derivative may recompute its output, but only at the inputs it was given.
            if 1 in moved or (is_function and moved):
                return "evaluates a function at nearby points, as finite differences do"
        name = f"{frame.f_globals.get('__name__')}:{code.co_name}"
        return next(
            (f"uses {what}" for what, known in _PATTERNS.items() if known.match(name)), None
        )

    def _entries_nudged(self, value: Any) -> int:
        """Count where a near copy of an input differs from it. Zeroing an intercept is not near."""
        near = (x for x in self._shaped_like(value) if np.allclose(value, x, rtol=0.01, atol=0))
        return min((int(np.count_nonzero(value.real != x)) for x in near), default=0)

    def _is_complex_step(self, frame: FrameType) -> bool:
        return any(
            value.dtype.kind == "c" and value.imag.any() and np.array_equal(value.real, given)
            for value in frame.f_locals.values()
            for given in self._shaped_like(value)
        )

    def _shaped_like(self, value: object) -> Iterable[np.ndarray]:
        if not (isinstance(value, np.ndarray) and value.dtype.kind in "fc"):
            return ()
        return (given for given in self._arguments if np.shape(given) == value.shape)


def require_formula(task: Task, derivative: Derivative) -> None:
    """Catch finite differences on a pasted copy of the function, by what they lose to rounding.

    If an entry is proportional to an input, a formula still tells an input of 1e-20 from one of 0.
    The function's own value cannot, and so neither can a difference of its values.
    """
    for cases in zip(*map(task.shrunk, (1e-3, 1e-4, 1e-20, 0)), strict=True):
        try:
            large, small, tiny, zero = (_flat(derivative(*arguments)) for arguments in cases)
            is_proportional = np.abs(large - 10 * small) < np.abs(small)
        except Exception:  # the checker will say what is wrong with it
            continue
        is_rounded = all(float(f"{entry:.14f}") == entry for entry in large)  # as by np.round
        if is_proportional.any() and (tiny == zero)[is_proportional].all() and not is_rounded:
            raise Shortcut("loses small derivatives to rounding, as finite differences do")


def require_steady(task: Task, derivative: Derivative) -> None:
    """Catch finite differences of any part, such as an activation, by how they magnify rounding.

    Moving an input by a few units in its last place moves a formula about as little as it moves
    the function. A difference divides that rounding by its step.
    """
    first, *rest = task.arguments()
    moves = 4 * EPS * np.random.default_rng(task.seed).uniform(-1, 1, (8, *first.shape))
    nearby = [(first * (1 + move), *rest) for move in moves]
    own = _jitter([task.value(task.teacher, arguments) for arguments in nearby])
    if _jitter([derivative(*arguments) for arguments in nearby]) > 1000 * max(own, 4 * EPS):
        raise Shortcut("magnifies rounding a thousandfold, as finite differences do")


def _jitter(results: list[Any]) -> float:
    """Return the relative change from one to the next. A median ignores a result's rare jump."""
    rows = np.array([_flat(result) for result in results])
    return np.median(np.abs(np.diff(rows, axis=0)).max(axis=1)) / np.abs(rows).max()


@contextmanager
def _profiled(on_event: Any) -> Iterator[None]:
    before = sys.getprofile(), threading.getprofile()
    threading.setprofile(on_event)
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(before[0])
        threading.setprofile(before[1])


def _code(function: object) -> object:
    return getattr(underlying(function), "__code__", None)


def _flat(result: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for _, leaf in named_leaves(result, "")]).astype(float)
