"""The program that JAX traces for one pass, run so that each line has a result."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, jaxpr_as_fun

from ...backends.adapters.jax_adapter import ADAPTER
from ...core.support.nests import named_leaves, take_arrays
from .graph import Node, Pass
from .matching import Pair, match
from .notation import constant, numbered
from .subjects.subject import Subject, cut, flat

_SETTINGS = ("y", "axes")  # worth showing: the power of integer_pow, and the axes of a reduction


@dataclass(frozen=True)
class ProgramLine:
    name: str
    primitive: str
    arguments: str
    value: np.ndarray
    backward: bool  # it depends on the seed, in reverse mode
    tangent: bool  # the same, in forward mode
    in_graph: bool  # its name is that of the same quantity in PyTorch's graph

    @property
    def accumulates(self) -> bool:
        return self.primitive == "add_any"  # JAX's sum of two shares, or of two terms


@dataclass(frozen=True)
class Program:
    lines: list[ProgramLine]
    seeds: dict[str, np.ndarray]
    results: list[str]  # the lines that hold what the pass is for
    text: str  # as JAX prints it


class Traced:
    """One pass, traced once and then run from any point and seed."""

    def __init__(self, subject: Subject, forward: bool, order: int) -> None:
        self._subject, self._forward = subject, forward
        self._data, constants = take_arrays(subject.constants, ADAPTER.from_numpy)
        self._variables = [*subject.variables.values()]
        is_like_inputs = forward or order == 2
        self._seeds = self._variables if is_like_inputs else [np.zeros(())] * len(subject.outputs)

        def one_pass(variables: list[Any], seeds: list[Any], data: list[Any]) -> Any:
            function = subject.differentiated(order, constants(data), ADAPTER)
            if forward:
                return jax.jvp(function, (variables,), (seeds,))
            outputs, pull_back = jax.vjp(function, variables)
            return outputs, pull_back(
                [u.astype(y.dtype) for u, y in zip(seeds, outputs, strict=True)]
            )

        with jax.disable_jit():  # or each jax.numpy function would be one opaque line
            trace = jax.make_jaxpr(one_pass, return_shape=True)
            self._closed, (outputs, _) = trace(self._variables, self._seeds, self._data)
        # Run that very program, asking for every value in it besides its results.
        jaxpr = self._closed.jaxpr
        self._made = [(eqn, var) for eqn in jaxpr.eqns for var in eqn.outvars]
        self._results = jaxpr.outvars[len(outputs) :]
        everything = jaxpr.replace(outvars=[*(var for _, var in self._made), *self._results])
        self._compiled = jax.jit(jaxpr_as_fun(self._closed.replace(jaxpr=everything)))
        leaves = (pair for n, c in constants(self._data).items() for pair in named_leaves(c, n))
        self._data_names = {id(leaf): name for name, leaf in leaves}

    def product(self, seed: np.ndarray) -> np.ndarray:
        """Return the Jacobian times the seed, or the seed times the Jacobian."""
        return flat(self._run(self._subject.point, seed)[len(self._made) :])

    def program(self, here: Pass, generic: Pass) -> Program:
        """Return the lines of a pass, in the names that its graph uses."""
        jaxpr, runs = self._closed.jaxpr, []
        for one in (here, generic):
            point, seed = [n.value for n in one.variables], [*map(one.derivative_of, one.starts)]
            runs.append([*map(_as_numbers, self._run(flat(point), flat(seed)))])
        numbers = {var: (a, b) for (_, var), a, b in zip(self._made, *runs, strict=False)}
        seeded = self._seeded()
        # Equal numbers cannot tell a result from the copy before it, but its place can.
        ends = zip(self._results, here.ends, strict=True)
        results = {
            var: node for var, node in ends if not isinstance(var, Literal) and var in seeded
        }
        shared = _shared_names(here, generic, numbers, seeded, results)

        seeds = [here.symbols[n] if self._forward else f"seed_{n.name}" for n in here.starts]
        inputs = [*self._subject.variables, *seeds, *(self._data_names[id(a)] for a in self._data)]
        names = dict(zip(jaxpr.invars, inputs, strict=True)) | shared
        names |= {var: numbered("k", place) for place, var in enumerate(jaxpr.constvars, 1)}

        def word(atom: Any) -> str:
            is_number = isinstance(atom, Literal)
            return constant(np.asarray(atom.val).item()) if is_number else names[atom]

        lines, firsts, temporaries = [], {}, (numbered("t", n) for n in count(1))
        for eqn, var in self._made:
            settings = [f"{key}={eqn.params[key]}" for key in _SETTINGS if key in eqn.params]
            arguments = ", ".join([*map(word, eqn.invars), *settings])
            inner = eqn.params.get("call_jaxpr")  # a function with a derivative rule of its own
            primitive = inner.jaxpr.debug_info.func_name if inner else eqn.primitive.name
            # JAX may work one thing out twice, as sin for itself and for the derivative of cos.
            call = primitive, arguments, str(eqn.params), eqn.outvars.index(var)
            first = firsts.setdefault(call, var)
            name = names[var] = names.get(var) or names.get(first) or next(temporaries)
            kind = var in seeded and not self._forward, var in seeded and self._forward
            in_graph = name in shared.values()
            lines.append(ProgramLine(name, primitive, arguments, numbers[var][0], *kind, in_graph))
        given = dict(zip(seeds, map(here.derivative_of, here.starts), strict=True))
        return Program(lines, given, [*map(word, self._results)], str(self._closed))

    def _seeded(self) -> set[Any]:
        """Return the program's variables that depend on the seed: its tangents, or gradients."""
        seeded = {*self._closed.jaxpr.invars[len(self._variables) :][: len(self._seeds)]}
        for eqn, var in self._made:
            if any(not isinstance(atom, Literal) and atom in seeded for atom in eqn.invars):
                seeded.add(var)
        return seeded

    def _run(self, point: np.ndarray, seed: np.ndarray) -> list[Any]:
        return self._compiled(*cut(point, self._variables), *cut(seed, self._seeds), *self._data)


def _shared_names(
    here: Pass, generic: Pass, numbers: dict[Any, Pair], seeded: set[Any], results: dict[Any, Node]
) -> dict[Any, str]:
    """Name each variable of the program that holds a node's value, or its derivative."""
    at_generic = dict(zip(here.nodes, generic.nodes, strict=True))
    values = {a.name: (a.value, b.value) for a, b in at_generic.items() if a.inputs}
    derivatives = {
        here.symbols[node]: (here.derivative_of(node), generic.derivative_of(at_generic[node]))
        for node in [*here.ends, *(here.nodes if here.forward else reversed(here.nodes))]
        if node not in here.starts and node not in results.values()
    }
    shared = match(values, {var: pair for var, pair in numbers.items() if var not in seeded})
    others = {var: numbers[var] for var in numbers if var in seeded and var not in results}
    return shared | match(derivatives, others) | {v: here.symbols[n] for v, n in results.items()}


def _as_numbers(array: Any) -> np.ndarray:
    """A random key is no array of numbers, and nor is the tangent of an integer."""
    if jax.numpy.issubdtype(array.dtype, jax.dtypes.prng_key):
        return np.array(jax.random.key_data(array))
    return np.zeros(array.shape) if array.dtype == jax.dtypes.float0 else np.array(array)
