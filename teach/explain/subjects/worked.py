"""A hand gradient with its numbers filled in, a line at a time.

A built-in model follows its docstring. For a user's code, the lines are those of its `gradient`.
"""

import ast
import inspect
import linecache
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

import numpy as np

from ....core.models import MLP, PCA, Gaussian, KMeans, Linear, Logistic, Softmax
from ....core.models.gaussian import FLOOR
from ....core.models.logistic import sigmoid
from ....core.models.softmax import softmax
from ....core.support.table_objective import ModelLoss
from ....core.support.usercode import underlying
from ..notation import numbered
from .subject import Worked

Lines = Iterator[Worked]
Array = np.ndarray
MOST_LINES = 40


def model_work(loss: ModelLoss, theta: Array, X: Array, y: Any) -> list[Worked]:
    model, penalty = loss.model, loss.penalty
    if model.is_built_in and type(model) in _DERIVATIONS:
        lines = [*_DERIVATIONS[type(model)](model, theta, X, y)]
    elif model.has_gradient:
        lines = watched(model.gradient, lambda: model.gradient(theta.copy(), X, y))
    else:
        return []
    if penalty is None or not lines:
        return lines
    *lines, last = (line._replace(name="L") if line.name == "J" else line for line in lines)
    total = model.loss(theta, X, y, xp=np) + penalty @ theta**2 / 2 if model.is_built_in else None
    return [
        *lines,
        last._replace(name="∇L"),
        Worked("λ/m", "one for each entry of θ", penalty),
        *([] if total is None else [Worked("J", "L + ½ Σ (λ/m) θ²", total)]),
        Worked("∇J", "∇L + (λ/m) θ", last.value + penalty * theta),
    ]


def _linear(model: Linear, theta: Array, X: Array, y: Array) -> Lines:
    yield Worked("r", "Xθ − y", r := X @ theta - y)
    yield Worked("J", "1/(2m) Σ r²", model.loss(theta, X, y, xp=np))
    yield Worked("δ", "r / m", delta := r / len(X))
    yield Worked("∇J", "Xᵀδ", X.T @ delta)


def _logistic(model: Logistic, theta: Array, X: Array, y: Array) -> Lines:
    yield Worked("z", "Xθ", z := X @ theta)
    yield Worked("J", "mean(log(1 + e^z) − yz)", model.loss(theta, X, y, xp=np))
    yield Worked("σ(z)", "1 / (1 + e^−z)", sigmoid(z))
    yield Worked("δ", "(σ(z) − y) / m", delta := (sigmoid(z) - y) / len(X))
    yield Worked("∇J", "Xᵀδ", X.T @ delta)


def _softmax(model: Softmax, theta: Array, X: Array, y: Array) -> Lines:
    yield (W := _part("W", theta, np.arange(len(theta)).reshape(X.shape[1], -1)))
    yield Worked("Z", "WᵀXᵀ", Z := W.value.T @ X.T, True)
    yield Worked("S", "Z − floor(max(Z))", Z - np.floor(Z.max(axis=0)), True)
    yield Worked("J", "mean(log Σ_c e^S_c − Σ_c y_c S_c)", model.loss(theta, X, y, xp=np))
    yield Worked("P", "softmax(S), which is softmax(Z)", P := softmax(Z))
    yield Worked("δ", "(P − yᵀ) / m", delta := (P - y.T) / len(X))
    yield Worked("∂J/∂W", "Xᵀδᵀ", dW := X.T @ delta.T)
    yield Worked("∇J", "∂J/∂W, row by row", dW.ravel())


def _network(model: MLP, theta: Array, X: Array, y: Array) -> Lines:
    first, *later = model.split(np.arange(len(theta)), X.shape[1])
    last = 1 + len(later)

    def at(layer: int, text: str) -> str:
        """Write # as this layer's number, and @ as that of the one before."""
        return text.replace("#", numbered("", layer)).replace("@", numbered("", layer - 1))

    yield _part("W₁", theta, first)
    yield Worked("Z₁", "W₁ᵀXᵀ", Z := theta[first].T @ X.T, True)
    inputs = []
    for n, places in enumerate(later, 2):
        A = np.tanh(Z) if model.activation == "tanh" else np.maximum(Z, 0)
        yield Worked(at(n, "A@"), at(n, f"{model.activation}(Z@)"), A)
        yield (b := _part(at(n, "b#"), theta, places[:1].T))
        yield (W := _part(at(n, "W#"), theta, places[1:]))
        yield Worked(at(n, "Z#"), at(n, "W#ᵀA@ + b#"), Z := W.value.T @ A + b.value, True)
        inputs.append((n, W.value, A))

    cost = "cross_entropy(Z#, yᵀ)" if y.ndim == 2 else "mean((Z# − y)²) / 2"
    yield Worked("J", at(last, cost), model.loss(theta, X, y, xp=np), True)
    error = "(softmax(Z#) − yᵀ) / m" if y.ndim == 2 else "(Z# − y) / m"
    delta = ((softmax(Z) if y.ndim == 2 else Z) - y.T) / len(X)
    yield Worked(at(last, "δ#"), at(last, error), delta)
    slope, parts = "(1 − A@²)" if model.activation == "tanh" else "(A@ > 0)", []
    for n, W, A in reversed(inputs):
        yield Worked(at(n, "∂J/∂W#"), at(n, "A@δ#ᵀ"), dW := A @ delta.T)
        yield Worked(at(n, "∂J/∂b#"), at(n, "Σ_rows δ#"), db := delta.sum(axis=1, keepdims=True))
        yield Worked(at(n, "∂J/∂A@"), at(n, "W#δ#"), dA := W @ delta)
        delta, parts = dA * model.activation_derivative(A), [db, dW, *parts]
        yield Worked(at(n, "δ@"), at(n, f"∂J/∂A@ · {slope}"), delta)
    yield Worked("∂J/∂W₁", "Xᵀδ₁ᵀ", dW := X.T @ delta.T)
    yield Worked("∇J", "each part in its place in θ", np.concatenate([dW, *parts], axis=None))


def _kmeans(model: KMeans, theta: Array, X: Array, y: None) -> Lines:
    yield (C := _part("C", theta, np.arange(len(theta)).reshape(model.k, -1)))
    relative = model.relative_distances(theta, X)
    yield Worked("D", "½‖xᵢ − C_c‖² − ½‖xᵢ − x₁‖²", relative, True)
    is_nearest = relative == relative.min(axis=0)
    yield Worked("J", "1/(2m) Σᵢ min_c ‖xᵢ − C_c‖²", model.loss(theta, X, y, xp=np))
    yield Worked("M", "1 where centre c is row i's nearest", M := is_nearest / is_nearest.sum(0))
    yield Worked("count", "Σ_rows M", count := M.sum(axis=1, keepdims=True))
    yield Worked("∂J/∂C", "(count · C − MX) / m", dC := (count * C.value - M @ X) / len(X))
    yield Worked("∇J", "∂J/∂C, row by row", dC.ravel())


def _gaussian(model: Gaussian, theta: Array, X: Array, y: None) -> Lines:
    places = np.arange(len(theta)).reshape(2, -1)
    yield (mean := _part("μ", theta, places[0]))
    yield (s := _part("s", theta, places[1]))
    yield Worked("d", "Xᵀ − μ", d := (X - mean.value).T, True)
    yield Worked("q", "mean(d²)", q := np.mean(d**2, axis=1) + FLOOR)
    yield Worked("J", "Σ ½ (q e^−s + s + log 2π)", model.loss(theta, X, y, xp=np))
    yield Worked("∂J/∂μ", "−mean(d) e^−s", by_mean := -d.mean(axis=1) * np.exp(-s.value))
    yield Worked("∂J/∂s", "½ (1 − q e^−s)", by_s := (1 - q * np.exp(-s.value)) / 2)
    yield Worked("∇J", "∂J/∂μ, then ∂J/∂s", np.concatenate([by_mean, by_s]))


def _pca(model: PCA, theta: Array, X: Array, y: None) -> Lines:
    places = np.arange(len(theta)).reshape(2, -1, model.k)
    yield from (_part(name, theta, part) for name, part in zip("ED", places, strict=True))
    E, D = theta[places]
    yield Worked("C", "EᵀXᵀ", C := E.T @ X.T)
    yield Worked("J", "1/(2m) ‖DC − Xᵀ‖²", model.loss(theta, X, y, xp=np))
    yield Worked("∂J/∂D", "(DCCᵀ − XᵀCᵀ) / m", dD := (D @ C - X.T) @ C.T / len(X))
    yield Worked("∂J/∂C", "(DᵀDC − DᵀXᵀ) / m", dC := D.T @ (D @ C - X.T) / len(X))
    yield Worked("∂J/∂E", "Xᵀ(∂J/∂C)ᵀ", dE := X.T @ dC.T)
    yield Worked("∇J", "∂J/∂E, then ∂J/∂D", np.concatenate([dE, dD], axis=None))


_DERIVATIONS: dict[type, Callable[..., Lines]] = {
    Linear: _linear,
    Logistic: _logistic,
    Softmax: _softmax,
    MLP: _network,
    KMeans: _kmeans,
    Gaussian: _gaussian,
    PCA: _pca,
}


def _part(name: str, theta: Array, places: Array) -> Worked:
    shape = f" as {len(places)} × {places.shape[1]}" if places.ndim == 2 else ""
    return Worked(name, f"θ[{places.min()}:{places.max() + 1}]{shape}", theta[places], True)


def watched(function: Callable[..., Any], run: Callable[[], Array]) -> list[Worked]:
    """Run a hand gradient as a debugger would, and keep each array that one of its lines sets."""
    code, lines, seen, statement = getattr(underlying(function), "__code__", None), [], {}, None
    statements = _statements(code) if code else {}

    def on_line(frame: Any, event: str, _: Any) -> Any:
        nonlocal statement
        for name, value in frame.f_locals.items():
            is_numbers = isinstance(value, float | np.floating | np.ndarray)
            if is_numbers and np.asarray(value).dtype.kind in "bif" and len(lines) < MOST_LINES:
                is_new = name not in seen or not np.array_equal(seen[name], value, equal_nan=True)
                seen[name] = np.array(value)
                if is_new and statement is not None:  # before the first line, it is an argument
                    lines.append(Worked(name, re.sub(rf"^{name} *= *", "", statement), seen[name]))
        if event == "line":
            statement = statements.get(frame.f_lineno, "")
        return on_line

    found = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if frame.f_code is code else None)
    try:
        gradient = np.array(run(), float)
    finally:
        sys.settrace(found)
    return [*lines, Worked("∇J", (statement or "").removeprefix("return "), gradient)]


def _statements(code: CodeType) -> dict[int, str]:
    """Return the text at each line of a function's file. A long statement is put on one line."""
    lines = linecache.getlines(code.co_filename)
    texts = {place: line.strip() for place, line in enumerate(lines, 1)}
    with suppress(SyntaxError):  # the file has changed since it ran
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr):
                places = range(node.lineno, (node.end_lineno or 0) + 1)
                if len(places) > 1 and node.lineno > code.co_firstlineno:
                    texts |= dict.fromkeys(places, ast.unparse(node))
    return texts


def source_code(functions: list[Callable[..., Any]], owner: object = None) -> str:
    """Return the functions' source, and that of the helpers they call from beside them."""
    found, texts = [*dict.fromkeys(map(underlying, functions))], []
    for function in found:  # it grows
        with suppress(OSError, TypeError):  # typed at a prompt, or compiled
            texts.append(textwrap.dedent(inspect.getsource(function)).strip())
            homes = (function.__module__, "trigrad.core.models.")
            for name in function.__code__.co_names:
                helper = getattr(type(owner), name, None) or function.__globals__.get(name)
                helper = inspect.unwrap(helper) if inspect.isfunction(helper) else None
                if helper and helper not in found and (helper.__module__ or "").startswith(homes):
                    found.append(helper)
    return "\n\n".join(dict.fromkeys(texts))
