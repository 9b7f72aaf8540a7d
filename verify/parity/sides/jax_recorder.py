"""Turn a jaxpr into a flat program: calls are inlined, and scans unrolled."""

from functools import cache, partial
from itertools import takewhile
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from ....core.support.nests import map_leaves
from ..program import Frame, Operation, Program, Site, Slot
from .jax_shortcuts import SHORTCUTS

_CALLS = {"jit", "pjit", "closed_call", "core_call", "remat2", "checkpoint"}
_CALLS |= {"custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"}
_KINDS = {
    "layout": "reshape transpose broadcast_in_dim squeeze concatenate convert_element_type copy "
    "rev pad stack tile",
    "selection": "slice dynamic_slice gather split unstack",
    "random": "random_bits threefry2x32 rng_bit_generator",
    "stop": "stop_gradient",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_FIXED_DTYPE = {"bitcast_convert_type", "pure_callback", "io_callback", "ffi_call"}
_NOWHERE = Site("", ())


def flatten(closed: ClosedJaxpr) -> tuple[Program, list[Slot]]:
    """Return the program, and the slots of its arguments."""
    program = Program()
    arguments = [_slot(variable.aval) for variable in closed.jaxpr.invars]
    results = _inline(program, closed, arguments, _NOWHERE)
    program.results = [*map(partial(_as_slot, program), results, closed.out_avals)]
    needed = program.ancestors(program.results)
    program.operations = [op for op in program.operations if not needed.isdisjoint(op.results)]
    return program, arguments


def load(slot: Slot, source: Any, wide: bool) -> Any:
    if slot.dtype.startswith("key"):
        return source
    return jax.device_put(np.asarray(source, _widened(slot.dtype) if wide else slot.dtype))


def _inline(program: Program, jaxpr: Any, arguments: list[Any], outer: Site) -> list[Any]:
    """Append a jaxpr's operations. Each value is a Slot, or a float that was written there."""
    consts, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, const in zip(jaxpr.constvars, consts, strict=True):
        values[variable] = _as_slot(program, const, variable.aval)

    def read(variable: Any) -> Any:
        aval = variable.aval
        if not isinstance(variable, Literal):
            return values[variable]
        if not aval.shape and jnp.issubdtype(aval.dtype, jnp.floating):
            return float(variable.val)
        return _as_slot(program, variable.val, variable.aval)

    for equation in jaxpr.eqns:
        name, inputs = equation.primitive.name, [*map(read, equation.invars)]
        module = "/".join(filter(None, [outer.module, *_scopes(equation)]))
        site = Site(module, _stack(equation.source_info.traceback) + outer.stack, outer.step)
        if name in _CALLS:
            inner = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
            results = _inline(program, inner, inputs, site)
        elif name == "scan":
            results = _unroll(program, equation, inputs, site)
        else:
            results = [_slot(variable.aval) for variable in equation.outvars]
            call, kind = _Bound(equation), _KIND_OF.get(name, "arithmetic")
            program.operations.append(
                Operation(name, call, dict(enumerate(inputs)), results, site, kind)
            )
        values.update(zip(equation.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _unroll(program: Program, scan: Any, inputs: list[Any], site: Site) -> list[Any]:
    body, length, fixed = (scan.params[key] for key in ("jaxpr", "length", "num_consts"))
    carried = scan.params["num_carry"]
    carry, sequences = inputs[fixed : fixed + carried], inputs[fixed + carried :]

    def emit(name: str, call: Any, arguments: list[Any], aval: Any, kind: str) -> Slot:
        results = [_slot(aval)]
        program.operations.append(
            Operation(name, call, dict(enumerate(arguments)), results, site, kind)
        )
        return results[0]

    steps: dict[int, list[Slot]] = {}
    for step in range(length)[:: -1 if scan.params["reverse"] else 1]:
        items = zip(sequences, body.in_avals[fixed + carried :], strict=True)
        taken = [emit("scan", _take, [xs, step], aval, "selection") for xs, aval in items]
        results = _inline(
            program, body, [*inputs[:fixed], *carry, *taken], site._replace(step=step)
        )
        results = [*map(partial(_as_slot, program), results, body.out_avals)]
        carry, steps[step] = results[:carried], results[carried:]
    columns = zip(*(steps[step] for step in range(length)), strict=True)
    stacked = zip(columns, scan.outvars[carried:], strict=True)
    return [*carry, *(emit("scan", _join, [*ys], y.aval, "layout") for ys, y in stacked)]


def _take(arguments: dict[int, Any], wide: bool) -> list[Any]:
    return [_numpy_or_jax(arguments[0]).asarray(arguments[0])[arguments[1]]]


def _join(arguments: dict[int, Any], wide: bool) -> list[Any]:
    return [_numpy_or_jax(*arguments.values()).stack([*arguments.values()])]


def _numpy_or_jax(*arrays: Any) -> Any:
    """NumPy has nothing to compile, but cannot hold tracers or random keys."""
    needs_jax = any(isinstance(a, Tracer) or not isinstance(a.dtype, np.dtype) for a in arrays)
    return jnp if needs_jax else np


class _Bound:
    """One equation, as a function that can also work in float64."""

    def __init__(self, equation: Any) -> None:
        self.primitive, self.params = equation.primitive, equation.params
        self.dtypes = [variable.aval.dtype for variable in equation.invars]
        is_real = all(jnp.issubdtype(dtype, jnp.floating) for dtype in self.dtypes)
        self.shortcut = SHORTCUTS.get(self.primitive.name) if is_real else None
        self.wide_params: dict[str, Any] | None = None

    def __call__(self, arguments: dict[int, Any], wide: bool) -> list[Any]:
        if wide and self.primitive.name in _FIXED_DTYPE:
            narrow = {key: jnp.asarray(x, self.dtypes[key]) for key, x in arguments.items()}
            return [y.astype(_widened(y.dtype)) for y in self(narrow, False)]
        if wide and self.wide_params is None:
            self.wide_params = {key: _wide_param(value) for key, value in self.params.items()}
        inputs = [
            np.asarray(x, np.float64 if wide else dtype) if isinstance(x, float) else x
            for x, dtype in zip(arguments.values(), self.dtypes, strict=True)
        ]
        params = self.wide_params or {} if wide else self.params
        if self.shortcut and _numpy_or_jax(*inputs) is np:
            return [np.asarray(self.shortcut(params, *map(np.asarray, inputs)))]
        result = self.primitive.bind(*inputs, **params)
        return list(result) if self.primitive.multiple_results else [result]


def _wide_param(value: Any) -> Any:
    """Widen a dtype, or a program such as the body of a `while_loop`."""
    if isinstance(value, np.dtype):
        return _widened(value)
    if isinstance(value, tuple) and any(isinstance(item, ClosedJaxpr) for item in value):
        return map_leaves(_wide_param, value)
    if isinstance(value, Jaxpr):
        return _wide_jaxpr(ClosedJaxpr(value, ())).jaxpr
    return _wide_jaxpr(value) if isinstance(value, ClosedJaxpr) else value


def _wide_jaxpr(closed: ClosedJaxpr) -> ClosedJaxpr:
    program, slots = flatten(closed)

    def run(*arrays: Any) -> list[Any]:
        sources = {slot: load(slot, source, True) for slot, source in program.sources.items()}
        return program.run(sources | dict(zip(slots, arrays, strict=True)))

    shapes = (jax.ShapeDtypeStruct(aval.shape, _widened(aval.dtype)) for aval in closed.in_avals)
    return jax.make_jaxpr(run)(*shapes)


def _widened(dtype: Any) -> Any:
    if jnp.issubdtype(dtype, jnp.inexact):
        return np.dtype(np.float64 if jnp.issubdtype(dtype, jnp.floating) else np.complex128)
    return dtype


def _slot(aval: Any) -> Slot:
    return Slot(prod(aval.shape), str(aval.dtype))


def _as_slot(program: Program, value: Any, aval: Any) -> Slot:
    if isinstance(value, Slot):
        return value
    program.sources[slot := _slot(aval)] = value
    return slot


def _scopes(equation: Any) -> list[str]:
    """Return linen's module names. Equinox's scopes name only a layer's class."""
    names = (x.name for x in equation.source_info.name_stack.stack if type(x).__name__ == "Scope")
    return [name for name in names if not name.startswith("eqx.") and "->" not in name]


def _stack(traceback: Any) -> tuple[Frame, ...]:
    """Return the frames inside the innermost trace: JAX caches traces, so the rest may be stale."""
    places = zip(*traceback.raw_frames(), strict=True) if traceback else ()
    frames = (_frame(type(traceback), code, offset) for code, offset in places)
    return tuple(takewhile(lambda f: not ("trace_to_jaxpr" in f.function or f.is_ours), frames))


@cache
def _frame(traceback_type: Any, code: Any, offset: int) -> Frame:
    return Frame(code.co_filename, traceback_type.code_addr2line(code, offset), code.co_qualname)
