"""Differentiate the user's f with PyTorch or JAX: as the thing checked, or as an exact witness."""

import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .calling import Dialect, UserFunction
from .jacobian import Product
from .layout import Layout


class CustomRule(Exception):
    """f brings its own backward pass, so its autodiff is a claim and not a witness."""


def pullback(
    f: UserFunction,
    dialect: Dialect,
    x: np.ndarray,
    outputs: Layout,
    value_of: Callable[[Any], Any],
    *,
    as_witness: bool,
) -> Product:
    """Run f forward at x, and return its vector-Jacobian product u -> uᵀJ."""
    library = import_module(dialect.library)

    def forward(flat: Any) -> Any:
        # Multiplying by one gives f arrays of its own, which it may overwrite.
        result = value_of(f.apply(dialect, f.layout.build(flat, lambda part: part * 1)))
        return _concatenate(
            result, outputs, library if dialect.library == "torch" else library.numpy
        )

    differentiate = _with_torch if dialect.library == "torch" else _with_jax
    return differentiate(forward, dialect, x, as_witness)


def _concatenate(result: Any, outputs: Layout, xp: Any) -> Any:
    leaves = outputs.leaves(result)
    arrays = [xp.stack(list(a)) if isinstance(a, list | tuple) else a for a in leaves]
    return xp.concatenate([array.reshape(-1) for array in arrays])


def _with_torch(
    forward: Callable[[Any], Any], dialect: Dialect, x: np.ndarray, as_witness: bool
) -> Product:
    import torch

    with torch.inference_mode(False), torch.enable_grad():
        leaf = dialect.array(x).requires_grad_()
        value = forward(leaf)
    if as_witness and any(hasattr(node, "_forward_cls") for node in _graph(value.grad_fn)):
        raise CustomRule

    def pull(u: np.ndarray) -> np.ndarray:
        if not value.requires_grad:  # f is cut off from x, as by `detach`
            return np.zeros_like(x)
        with torch.inference_mode(False):
            cotangent = torch.tensor(u, dtype=value.dtype)
            (gradient,) = torch.autograd.grad(
                value, leaf, cotangent, retain_graph=True, materialize_grads=True
            )
        return gradient.detach().double().numpy()

    return pull


def _graph(root: Any) -> set[Any]:
    """Return every node of a torch backward graph."""
    seen, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return seen


def _with_jax(
    forward: Callable[[Any], Any], dialect: Dialect, x: np.ndarray, as_witness: bool
) -> Product:
    import jax

    with dialect.context():
        if as_witness and any(map(_is_custom, _equations(jax.make_jaxpr(forward)(x).jaxpr))):
            raise CustomRule
        value, vjp = jax.vjp(forward, dialect.array(x))

    def pull(u: np.ndarray) -> np.ndarray:
        with dialect.context():
            return np.array(vjp(jax.numpy.asarray(u, dtype=value.dtype))[0], dtype=float)

    return pull


def _equations(jaxpr: Any) -> Iterator[Any]:
    """Yield every operation of a JAX program, however deeply nested in jit, scan or cond."""
    from jax.extend.core import jaxprs_in_params

    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from _equations(inner)


def _is_custom(equation: Any) -> bool:
    """Whether an operation has a derivative rule that is not JAX's own (as logaddexp's is)."""
    if not equation.primitive.name.startswith("custom_"):
        return False
    info = getattr(getattr(equation.params.get("call_jaxpr"), "jaxpr", None), "debug_info", None)
    home = Path(inspect.getfile(import_module("jax"))).parent
    is_jax_code = Path(getattr(info, "func_filename", None) or "").is_relative_to(home)
    return not (is_jax_code and "jvp" in equation.primitive.name)
