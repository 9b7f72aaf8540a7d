"""Run every pass that an explanation needs, in each framework and step by step.

A pass multiplies a Jacobian by a seed, and a seed of one 1 among 0s picks out a column or a row.
A gradient is the Jacobian of one output, and a Hessian is the Jacobian of the gradient.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ...backends.adapters.torch_adapter import ADAPTER
from ...backends.checks.reference import displacements
from ...core.objective import Objective
from ...core.support.errors import InputError, TrigradError
from ...core.support.nests import map_arrays
from ...core.support.usercode import blame
from .autograd.derivation import graphs
from .explanation import Explanation
from .program import Traced
from .subjects.calculus import partial_name
from .subjects.subject import Subject, cut, flat, read_vector
from .verdict import Derivative, conclude, require_faithful, tolerance

MOST_FOR_A_HESSIAN = 100  # parameters
Product = Callable[[np.ndarray], np.ndarray]  # a seed in, what the pass ends with out


def differentiate(subject: Subject, forward: bool, order: int, vector: Any) -> Explanation:
    entries, outputs, size = subject.entries, subject.outputs, len(subject.entries)
    if order == 2 and size > MOST_FOR_A_HESSIAN:
        raise InputError(
            f"--order 2 takes up to {MOST_FOR_A_HESSIAN} parameters, and this has {size:,}. "
            "Use fewer columns, or a smaller model."
        )
    if order == 2:
        vector = read_vector(range(1, size + 1) if vector is None else vector, entries, "--vector")
    labels = entries if forward else outputs if order == 1 else _gradient_entries(subject)
    seeds = np.eye(len(labels))
    traced, products = _products(subject, forward, order, seeds[0])

    graph, generic_graph = graphs(subject, subject.at(_generic_point(subject)), order)
    most = 6 if all(array.ndim == 0 for array in subject.variables.values()) else 3
    stepped = [*zip(seeds, labels, strict=True)][:most]
    stepped += [(vector, "v" if forward else "(g·v)")] * (order == 2)
    passes = [graph.sweep(forward, seed, label) for seed, label in stepped]
    for one, (seed, _) in zip(passes, stepped, strict=True):
        require_faithful(one, products["torch"](seed))

    def compared(name: str, order: int, weights: np.ndarray, names: Any, ways: Any) -> Derivative:
        """Add the hand's matrix, and a tolerance for each row."""
        if (hand := subject.hand.matrices.get(order)) is not None:
            ways = {"hand": np.array([w[w != 0] @ hand[w != 0] for w in weights])} | ways
        gaps = np.ptp([*ways.values()], axis=0)
        rows = [tolerance(subject, order, *row, passes) for row in zip(weights, gaps, strict=True)]
        return Derivative(name, names, ways, np.array(rows))

    def filled(products: dict[str, Product], seeds: np.ndarray, by_columns: bool) -> Any:
        stacked = {way: np.array([*map(product, seeds)]) for way, product in products.items()}
        return {way: rows.T if by_columns else rows for way, rows in stacked.items()}

    matrix, rows = filled(products, seeds, forward), np.eye(len(outputs))
    first = matrix if order == 1 else filled(_products(subject, False, 1, rows[0])[1], rows, False)
    names = [[partial_name(f, x) for x in entries] for f in outputs]
    derivatives = [compared("Jacobian" if len(rows) > 1 else "gradient", 1, rows, names, first)]
    if order == 2:
        names = [[partial_name(outputs[0], a, b) for b in entries] for a in entries]
        derivatives.append(compared("Hessian", 2, seeds, names, matrix))
        product, names = filled(products, vector[None], False), [entries]
        derivatives.append(compared("Hessian-vector product", 2, vector[None], names, product))

    # A random seed tells apart tangents that one 1 among 0s would leave equal.
    generic = np.random.default_rng(0).uniform(1, 2, len(seeds)) if len(seeds) > 1 else seeds[0]
    program = traced.program(passes[0], generic_graph.sweep(forward, generic, labels[0]))
    worked = subject.hand.work(subject.point)
    verdict = conclude(subject, derivatives, passes, program)
    return Explanation(subject, graph.values, worked, passes, vector, program, derivatives, verdict)


def _products(
    subject: Subject, forward: bool, order: int, trial: np.ndarray
) -> tuple[Traced, dict[str, Product]]:
    """Return each framework's own pass over the whole function, once it has been seen to run."""
    function = subject.differentiated(order, map_arrays(torch.tensor, subject.constants), ADAPTER)

    def in_torch(seed: np.ndarray) -> np.ndarray:
        point = [torch.tensor(array) for array in subject.variables.values()]
        if forward:
            results = ADAPTER.forward(function, point, [*map(torch.tensor, cut(seed, point))])
        else:
            outputs, pull_back = ADAPTER.backward(function, point)
            results = pull_back([*map(torch.tensor, cut(seed, outputs))])
        return flat([*map(ADAPTER.to_numpy, results)])

    try:
        in_torch(trial)
        traced = Traced(subject, forward, order)
        traced.product(trial)
    except TrigradError:
        raise
    except Exception as error:  # such as an operation that has a rule for reverse mode alone
        flags = " ".join(["--forward"] * forward + ["--order 2"] * (order == 2))
        raise InputError(
            f"A framework cannot differentiate this function{' with ' * bool(flags)}{flags}. "
            f"{blame(error, None)}"
        ) from error
    return traced, {"torch": in_torch, "jax": traced.product}


def _gradient_entries(subject: Subject) -> list[str]:
    return [f"g_{subject.layout.entry_name(entry)}" for entry in range(len(subject.entries))]


def _generic_point(subject: Subject) -> np.ndarray:
    """Return a random point at which the function has a value, and its quantities differ."""
    point, hand = subject.point, subject.hand
    if hand.is_built_in:  # it has a value anywhere, but a dead ReLU makes many quantities 0
        points = np.random.default_rng(0).standard_normal((30, len(point)))
        return min(points, key=lambda θ: sum(not line.value.any() for line in hand.work(θ)))
    function = subject.differentiated(1, map_arrays(torch.tensor, subject.constants), ADAPTER)
    for near in displacements(Objective(function, point), point):
        with suppress(RuntimeError, ValueError):  # outside its domain, as for a Cholesky factor
            if all(y.isfinite() for y in function(subject.layout.split(torch.tensor(near)))):
                return near
    return point
