"""An objective's value and gradient on any arguments, by the plainest means, with no trainer."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...core.layout import Array
from ...core.objective import Objective
from ...core.support.errors import InputError, MissingFramework
from ...core.support.nests import take_arrays
from ..adapters import Adapter, adapter


class Evaluator:
    """NumPy's gradient is the one derived by hand; the other frameworks' is autodiff."""

    def __init__(self, objective: Objective, framework: Adapter, *, jit: bool = True) -> None:
        self.name, self._framework = framework.name, framework
        self._objective = objective.for_framework(self.name)
        self._gradient = self._autodiff
        if jit and self.name == "jax":  # or every call would compile each `scan` afresh
            self._gradient = framework.compile(self._autodiff)

    def loss(self, theta: np.ndarray, args: tuple[Any, ...]) -> float:
        with self._framework.settings():
            return float(self._framework.to_numpy(self._loss(*self._native(theta, args))))

    def gradient(self, theta: np.ndarray, args: tuple[Any, ...]) -> np.ndarray:
        with self._framework.settings():
            if self.name == "numpy":
                return self._objective.hand_gradient(theta, *args)
            return self._framework.to_numpy(self._gradient(*self._native(theta, args)))

    def _native(self, theta: np.ndarray, args: tuple[Any, ...]) -> tuple[Array, list[Array]]:
        self._dtype = theta.dtype
        data, self._arguments = take_arrays(args, self._framework.from_numpy)
        return self._framework.from_numpy(theta.copy()), data

    def _loss(self, theta: Array, data: list[Array]) -> Array:
        loss = self._framework.in_precision(self._objective.loss, self._dtype)
        return loss(theta, *self._arguments(data), xp=self._framework.xp)

    def _autodiff(self, theta: Array, data: list[Array]) -> Array:
        return self._framework.gradient(partial(self._loss, data=data), theta)


def frameworks_of(objective: Objective) -> list[str]:
    """Name the autodiff frameworks for which the objective has a function, native ones first."""
    natives = [name for name in ("torch", "jax") if getattr(objective, name)]
    return list(dict.fromkeys([*natives, *(["torch", "jax"] if objective.function else [])]))


def default_evaluator(objective: Objective) -> Evaluator:
    if objective.gradient:
        return Evaluator(with_numpy_function(objective), adapter("numpy"))
    return Evaluator(objective, first_autodiff(objective))


def first_autodiff(objective: Objective) -> Adapter:
    reasons = []
    for name in frameworks_of(objective):
        try:
            return adapter(name)
        except MissingFramework as error:
            reasons.append(str(error))
    raise MissingFramework("\n".join([f"{objective.name} needs PyTorch or JAX.", *reasons]))


def autodiff_evaluators(
    objective: Objective, theta: np.ndarray, args: tuple[Any, ...], known: Evaluator
) -> list[Evaluator]:
    """Return the frameworks that are installed, and in which the function runs."""
    found = []
    for name in frameworks_of(objective):
        with suppress(Exception):
            evaluator = known if known.name == name else Evaluator(objective, adapter(name))
            evaluator.gradient(theta, args)
            found.append(evaluator)
    return found


def with_numpy_function(objective: Objective) -> Objective:
    """Where there are only native versions, let one of them give NumPy the function's value."""
    if objective.function is not None:
        return objective
    native = Evaluator(objective, first_autodiff(objective))

    def function(params: Any, *args: Any, xp: Any) -> float:
        if xp is not np:
            raise InputError(f"{objective.name} has only native versions, and no `function`.")
        return native.loss(objective.layout.flatten(params), args)

    return objective.with_function(function)
