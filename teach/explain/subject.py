"""What is differentiated: a model on a few rows, or an expression at a point."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.layout import Array
from ...core.objective import Objective

Scope = dict[str, Array]


@dataclass(frozen=True)
class Derivation:
    """The gradient by calculus, with no autodiff."""

    text: str
    gradient: np.ndarray | None  # None for a model that has no hand gradient
    tex: list[str] = field(default_factory=list)  # the text again, where it can be typeset
    code: str = ""  # the model's own methods


@dataclass(frozen=True)
class Subject:
    title: str
    output: str  # what the result is called: J or f
    function: Callable[[Scope, Any], Array]  # (scope, xp); it may name results by adding to scope
    variables: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]
    entries: list[str]  # a name for each entry of the flat gradient
    hand: Derivation
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # a model's rows, for display
    notes: list[str] = field(default_factory=list)
    source: str | None = None  # where the rows came from

    @property
    def objective(self) -> Objective:
        def function(variables: Scope, constants: Scope, *, xp: Any) -> Array:
            return self.function(variables | constants, xp)

        return Objective(function, self.variables, args=(self.constants,))

    @property
    def point(self) -> np.ndarray:
        return np.concatenate(list(self.variables.values()), axis=None)
