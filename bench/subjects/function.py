"""The value and the derivatives of any objective."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ...backends.adapters import adapter, adapter_of
from ...backends.registry import PORTABLE
from ...core.layout import Nest
from ...core.objective import Objective
from ...core.support.cached import cached_property
from ...core.support.errors import InputError, TrigradError
from ...core.support.nests import take_arrays
from ...core.support.usercode import blame, source_file
from ...fitting.options import Options
from ...fitting.problem import Problem
from .base import Calls, Candidate, Subject, Task, flat, leaves
from .copying import pickled
from .descent import Steps
from .function_check import ARGS, FunctionCheck, Sample, version_of

OPERATIONS = ("value", "gradient", "jvp", "jacfwd", "jacrev", "hvp", "step")
OF_ONE_NUMBER = ("gradient", "hvp", "step")
NATIVE = f" {ARGS} Or give code for one framework as Objective(None, start, torch=... or jax=...)."


class Function(Subject):
    def __init__(self, objective: Objective, sample: Sample, threads: int) -> None:
        self.sample, self._threads = sample, threads
        # Apart, so that no cell imports the framework of another's native version.
        self._natives = {n: pickled(getattr(objective, n)) for n in ("torch", "jax")}
        self._objective = objective.replace(torch=None, jax=None)

    def objective(self, *natives: str) -> Objective:
        loaded = {name: pickle.loads(self._natives[name]) for name in natives}
        return self._objective.replace(**loaded)

    def cell_bytes(self, operation: str) -> int:
        """A Jacobian starts from an identity, with a row for each pass, and is held twice."""
        n, m = self._objective.layout.size, self.sample.outputs
        passes = {"jacfwd": n, "jacrev": m}.get(operation, 4)
        data = sum(getattr(leaf, "nbytes", 0) for leaf in leaves(self._objective.args))
        return 4 * data + 2 * passes * (n + m) * self._objective.dtype.itemsize

    @contextmanager
    def settings(self, candidate: Candidate) -> Iterator[None]:
        """The process is ours, so the run's dtype can be the default, as in a user's script."""
        framework, dtype = adapter(candidate.framework or "numpy"), self._objective.dtype
        with ExitStack() as held:
            if framework.name == "torch":
                torch = framework.xp
                held.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(getattr(torch, dtype.name))
            held.enter_context(framework.user_settings(dtype == np.float64))
            held.enter_context(np.errstate(all="ignore"))
            yield

    def task(self, candidate: Candidate, operation: str) -> Task:
        name = candidate.framework
        # NumPy's trainer may need a native version for the loss.
        needs_all = operation == "step" and name not in self._natives
        objective = self.objective(*(n for n in self._natives if needs_all or n == name))
        if operation == "step":
            options = Options(steps=1, dtype=objective.dtype, threads=self._threads)
            return _StepsWithAnswer(Problem(objective, options), candidate, self.sample)
        return _Derivative(objective, candidate, operation, self.sample)

    def mismatch(self, candidate: Candidate, operation: str, answer: Any) -> str | None:
        return self._check.mismatch(candidate.framework, operation, answer)

    @cached_property
    def _check(self) -> FunctionCheck:
        return FunctionCheck(self.objective(*self._natives), self.sample)


class _StepsWithAnswer(Steps):
    def __init__(self, problem: Problem, candidate: Candidate, sample: Sample) -> None:
        super().__init__(problem, candidate)
        self._points = sample.points

    def answer(self) -> Any:
        super().answer()
        return [np.asarray(self.trainer.gradient(theta.copy()), float) for theta in self._points]


class _Derivative(Calls):
    """The parameters are passed as their own arrays, and the data as arguments."""

    def __init__(
        self, objective: Objective, candidate: Candidate, operation: str, sample: Sample
    ) -> None:
        self._objective, self._operation, self._sample = objective, operation, sample
        self._framework = adapter(candidate.framework or "numpy")
        self._at = self._bind(compiled=candidate.mode == "compiled")
        self._start = self._native(sample.points[0])
        super().__init__(self._at(self._start))

    def _native(self, theta: np.ndarray) -> list[Any]:
        return [self._framework.from_numpy(x.copy()) for x in self._objective.layout.split(theta)]

    def _bind(self, compiled: bool) -> Callable[[list[Any]], Callable[[], Nest]]:
        objective, framework, layout = self._objective, self._framework, self._objective.layout
        data, arguments = take_arrays(objective.arguments(), framework.from_numpy)
        function, args = version_of(objective, framework), arguments(data)

        if framework.name == "numpy":
            by_hand: Any = function if self._operation == "value" else objective.gradient
            return lambda x: partial(by_hand, layout.nest(x), *args)
        module = import_module(f".{framework.name}_operations", __package__)
        operation, v = getattr(module, self._operation), self._native(self._sample.direction)
        if not compiled:
            operation = getattr(module, f"plain_{self._operation}", operation)
        nest = (lambda x: x[0]) if isinstance(objective.start, np.ndarray) else layout.nest

        # JAX would write arrays that are closed over into its program. PyTorch does not.
        must_pass_data = compiled and framework.name == "jax"

        def work(x: list[Any], v: list[Any], data: list[Any]) -> Nest:
            given = arguments(data) if must_pass_data else args
            return operation(lambda x: function(nest(x), *given), x, v)

        run, finished = framework.compile(work) if compiled else work, framework.finished
        return lambda x: lambda: finished(run(x, v, data))

    def first(self) -> None:
        objective, name = self._objective, self._framework.name
        advice = (PORTABLE + NATIVE) * (not getattr(objective, name, None))
        try:
            super().first()
        except (TrigradError, MemoryError):
            raise
        except Exception as error:
            code = (objective.for_framework(name).function, objective.gradient)
            cause = max((blame(error, source_file(f)) for f in code if f), key=len)
            raise InputError(cause + advice) from error
        if {adapter_of(leaf).name for leaf in leaves(self._returned)} != {name}:
            raise InputError(f"It returns another library's arrays, not {name}'s.{advice}")

    def answer(self) -> Any:
        return [self._summary(self._at(self._native(x))()) for x in self._sample.points]

    def check_timed_run(self, times: int) -> str | None:
        if not np.array_equal(flat(self._start), self._sample.points[0]):
            return "It changes its parameters, so it was not timed at the start. Change a copy."
        return None

    def _summary(self, result: Nest) -> np.ndarray:
        """Return a Jacobian as uᵀJ, in which any wrong entry shows, and all else whole."""
        layout, weights = self._objective.layout, self._sample.weights
        if self._operation == "gradient" and self._framework.name == "numpy":
            return layout.flatten(result).astype(np.float64)
        if self._operation not in ("jacfwd", "jacrev"):
            return flat(result)
        blocks, total = iter(leaves(result)), np.zeros(layout.size)
        for u in weights:  # there is a block for each output, and within it for each input
            for part in layout.parts:
                block = self._framework.to_numpy(next(blocks))
                total[part.place] += u.ravel() @ block.reshape(u.size, -1)
        return total
