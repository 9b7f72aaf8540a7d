"""What an exercise asks for: a derivative of one of the teacher's methods, on made-up inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.models import find_model
from ...core.support.errors import InputError
from ...core.support.usercode import blame, load_object, names_python, source_file
from ...verify.gradient import GradientCheck, check_gradient
from ...verify.gradient.model import FEATURES, ROWS, made_up, model_inputs
from .catalogue import Exercise, find_exercise
from .starter import starter

Arrays = tuple[Any, ...]
Derivative = Callable[..., Any]


@dataclass(frozen=True)
class Task(ABC):
    teacher: Any  # an instance of the class that the student was given
    seed: int = 0
    exercise: Exercise | None = None  # unless the class is the teacher's own

    function: ClassVar[str]  # the method that is given
    derivative: ClassVar[str]  # the method to write
    inputs: ClassVar[int]  # how many of its arguments the function takes too

    @property
    def class_name(self) -> str:
        return type(self.teacher).__name__

    @abstractmethod
    def arguments(self, resized: bool = False) -> Arrays:
        """Return the derivative's arguments."""

    @abstractmethod
    def check(self, derivative: Derivative, resized: bool = False) -> GradientCheck:
        """Hold a derivative to the teacher's function."""

    @abstractmethod
    def shrunk(self, factor: float) -> list[Arrays]:
        """Return arguments with one part scaled, to which some entries are then proportional."""

    def value(self, subject: Any, arguments: Arrays) -> Any:
        """Evaluate the function on a derivative's arguments."""
        return getattr(subject, self.function)(*arguments[: self.inputs], xp=np)

    @np.errstate(all="ignore")
    def values(self, subject: Any) -> np.ndarray:
        """Evaluate the function at both sizes, near and far, to tell whether it was changed."""
        values = [
            self.value(subject, (factor * first, *rest))
            for first, *rest in (self.arguments(), self.arguments(resized=True))
            for factor in (1, -1, 0.1, 3)
        ]
        return np.concatenate(values, axis=None).astype(float)

    def _random(self, *shapes: tuple[int, ...]) -> Arrays:
        rng = np.random.default_rng(self.seed)
        return tuple(rng.standard_normal(shape) / 2 for shape in shapes)


class GradientTask(Task):
    """gradient(θ, X, y), of a model's loss."""

    function, derivative, inputs = "loss", "gradient", 3

    def arguments(self, resized: bool = False) -> Arrays:
        return model_inputs(self.teacher, self._table(resized), np.random.default_rng(self.seed))

    def check(self, derivative: Derivative, resized: bool = False) -> GradientCheck:
        table = self._table(resized) if resized else ()
        return check_gradient(self.teacher, derivative, args=table, seed=self.seed)

    def shrunk(self, factor: float) -> list[Arrays]:
        theta, X, y = self.arguments()
        X = _last_column_times(factor, X)
        return [(theta, X, y), (0 * theta, X, y)]  # at θ = 0, no penalty adds to those entries

    def _table(self, resized: bool) -> Arrays:
        size = (23, 5, 4) if resized else (ROWS, FEATURES, 3)
        if self.exercise is None:  # the teacher's own model may be written for so many columns
            size = (size[0], FEATURES, 3)
        return made_up(self.teacher, np.random.default_rng(self.seed), *size)


class JvpTask(Task):
    """jvp(x, A, v), of forward(x, A)."""

    function, derivative, inputs = "forward", "jvp", 2

    def arguments(self, resized: bool = False) -> Arrays:
        k, n = (4, 7) if resized else (5, 3)
        return self._random((n,), (k, n), (n,))

    def check(self, derivative: Derivative, resized: bool = False) -> GradientCheck:
        x, A, _ = self.arguments(resized)
        return check_gradient(
            lambda x: self.teacher.forward(x, A, xp=np),
            x=x,
            jvp=lambda x, v: derivative(x, A, v),
            seed=self.seed,
        )

    def shrunk(self, factor: float) -> list[Arrays]:
        x, A, v = self.arguments()
        return [(x, A, factor * v), (x, _last_column_times(factor, A), np.eye(len(x))[-1])]


class VjpTask(Task):
    """vjp(X, W, b, dY), of forward(X, W, b)."""

    function, derivative, inputs = "forward", "vjp", 3

    def arguments(self, resized: bool = False) -> Arrays:
        m, n, k = (4, 6, 2) if resized else (7, 3, 5)
        return self._random((m, n), (n, k), (k,), (m, k))

    def check(self, derivative: Derivative, resized: bool = False) -> GradientCheck:
        return check_gradient(
            lambda X, W, b: (self.teacher.forward(X, W, b, xp=np), (X, W, b)),
            x=self.arguments(resized)[:-1],
            backward=lambda dY, inputs: derivative(*inputs, dY),
            seed=self.seed,
        )

    def shrunk(self, factor: float) -> list[Arrays]:
        X, W, b, dY = self.arguments()
        return [
            (_last_column_times(factor, X), W, b, dY),
            (X, _last_column_times(factor, W.T).T, b, dY),
        ]


TASKS = {task.derivative: task for task in (GradientTask, JvpTask, VjpTask)}


def find_task(exercise: str | int, seed: int = 0) -> Task:
    """Return the task for an exercise's name or number, or for a model as FILE.py:CLASS."""
    if not names_python(str(exercise)):
        chosen, names = find_exercise(exercise), {}
        # So the teacher's function is the very one that was handed out.
        exec(compile(starter(chosen), "<starter>", "exec"), names)
        return TASKS[chosen.asks](names[chosen.model](), seed, chosen)
    model = load_object(str(exercise))
    if not isinstance(model, type):
        raise InputError(f"{exercise} is not a class. Name the trigrad.Model that was handed out.")
    task = GradientTask(find_model(model), seed)
    try:
        first = task.values(task.teacher)[0]
    except Exception as error:
        cause = blame(error, source_file(task.teacher.loss))
        raise InputError(f"{exercise}'s loss fails on {ROWS} made-up rows. {cause}") from error
    if not np.isfinite(first):
        raise InputError(
            f"{exercise}'s loss is {first} on the made-up rows on which answers are marked. "
            f"It must accept {FEATURES} features of either sign, and any θ near its start."
        )
    return task


def _last_column_times(factor: float, matrix: np.ndarray) -> np.ndarray:
    return matrix * np.append(np.ones(matrix.shape[1] - 1), factor)
