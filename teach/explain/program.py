"""The program that JAX traces for a value and its gradient, run so that each line has a result."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, jaxpr_as_fun

from ...backends.adapters.jax_adapter import ADAPTER
from .naming import numbered
from .notation import number
from .subject import Scope, Subject

_SETTINGS = ("y", "axes")  # worth showing: the power of integer_pow, and the axes of a reduction


@dataclass(frozen=True)
class ProgramLine:
    name: str
    primitive: str
    arguments: str
    value: np.ndarray
    backward: bool

    @property
    def accumulates(self) -> bool:
        return self.primitive == "add_any"  # JAX's sum of the gradients of a value used twice


@dataclass(frozen=True)
class Program:
    lines: list[ProgramLine]
    results: list[str]  # the lines that hold the value, then each variable's gradient
    gradient: np.ndarray
    text: str  # as JAX prints it


def trace(subject: Subject) -> Program:
    inputs, count = subject.variables | subject.constants, len(subject.variables)

    def function(*arrays: Any) -> Any:
        scope: Scope = dict(zip(inputs, arrays, strict=True))
        return subject.function(scope, jnp)

    with ADAPTER.settings():
        arrays = [jnp.array(array) for array in inputs.values()]
        with jax.disable_jit():  # or each jax.numpy function would be one opaque line
            closed = jax.make_jaxpr(jax.value_and_grad(function, range(count)))(*arrays)
        # Run that very program, asking for every value in it besides its results.
        jaxpr = closed.jaxpr
        made = [(eqn, var) for eqn in jaxpr.eqns for var in eqn.outvars]
        everything = jaxpr.replace(outvars=[*(var for _, var in made), *jaxpr.outvars])
        run = jax.jit(jaxpr_as_fun(closed.replace(jaxpr=everything)))
        values = [np.array(value) for value in run(*arrays)]

    names = dict(zip(jaxpr.invars, inputs, strict=True))
    names |= {var: numbered("k", place) for place, var in enumerate(jaxpr.constvars, 1)}
    names |= {var: numbered("t", place) for place, (_, var) in enumerate(made, 1)}

    def word(atom: Any) -> str:
        return number(float(atom.val)) if isinstance(atom, Literal) else names[atom]

    lines = []
    for (eqn, var), value in zip(made, values, strict=False):
        settings = [f"{key}={eqn.params[key]}" for key in _SETTINGS if key in eqn.params]
        arguments = ", ".join([*map(word, eqn.invars), *settings])
        inner = eqn.params.get("call_jaxpr")  # a function with a derivative rule of its own
        primitive = inner.jaxpr.debug_info.func_name if inner else eqn.primitive.name
        is_backward = "transpose" in str(eqn.source_info.name_stack)
        lines.append(ProgramLine(names[var], primitive, arguments, value, is_backward))
    gradient = np.concatenate(values[-count:], axis=None)
    return Program(lines, [*map(word, jaxpr.outvars)], gradient, str(closed))
