"""Reverse mode, slowed down: go back through PyTorch's record one use of a value at a time."""

from collections.abc import Iterator
from contextlib import suppress

import array_api_compat.torch as xp
import numpy as np
import torch

from ...backends.adapters.torch_adapter import ADAPTER
from ...backends.checks.tolerance import UNKNOWN_SUM
from ...core.support.errors import InputError
from .graph import Edge, Graph, Node
from .naming import Names
from .notation import derivative, formula
from .recorder import Call, Recorder, Value
from .subject import Subject

LARGEST_JACOBIAN = 400  # entries


def record(subject: Subject) -> Graph:
    with ADAPTER.settings():
        scope = {name: torch.tensor(array) for name, array in subject.constants.items()}
        scope |= {
            name: torch.tensor(a, requires_grad=True) for name, a in subject.variables.items()
        }
        variables, recorder = [scope[name] for name in subject.variables], Recorder()
        for tensor in variables:
            recorder.value(tensor)
        with recorder:
            result = subject.function(scope, xp)
        gradient = np.concatenate(torch.autograd.grad(result, variables), axis=None)

        output = recorder.value(result)
        values = _leading_to(output, recorder.values)
        known = reversed([*scope.items(), (subject.output, result)])  # a value's first name wins
        names = Names({recorder.value(t): n for n, t in known if torch.is_tensor(t)}, values)
        nodes = {value: _node(value, names) for value in values}
        graph = Graph([*nodes.values()], [*_sweep(nodes, names, subject.output)], gradient)
    _check_sweep(graph, len(variables))
    return graph


def _sweep(nodes: dict[Value, Node], names: Names, output: str) -> Iterator[Edge]:
    """Newest first: by a value's turn, all that used it have sent it their share."""
    last = next(reversed(nodes))
    gradients = {last: torch.ones_like(last.snapshot)}
    for value in reversed(nodes):
        call, node = value.call, nodes[value]
        if call is None:
            continue
        for position, operand in call.operands.items():
            if not operand.tracked:
                continue
            sent = _pull_back(call, position, operand.snapshot, gradients[value])
            gradients[operand] = total = gradients.get(operand, 0) + sent

            g = f"∂{output}/∂{node.name}"
            local_formula, sent_formula = derivative(
                call, position, names.words(call), node.name, g
            )
            slopes = _slopes(call, position, value.snapshot)
            yield Edge(
                node=node,
                operand=nodes[operand],
                form="jacobian" if slopes is None else "entrywise",
                local=_jacobian(call, position, value.snapshot) if slopes is None else slopes,
                local_formula=local_formula,
                sent=sent.numpy(),
                sent_formula=sent_formula,
                total=total.numpy(),
            )


def _pull_back(call: Call, position: int, at: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """Return gradientᵀ · ∂call/∂argument, by autograd's own rule for that one call."""
    at = at.clone().requires_grad_()
    result = call.repeat(position, at)
    if not result.requires_grad:  # only its shape was read, as by `expand_as`
        return torch.zeros_like(at.detach())
    return torch.autograd.grad(result, at, gradient, materialize_grads=True)[0]


def _slopes(call: Call, position: int, result: torch.Tensor) -> np.ndarray | None:
    """Return a slope per entry, if each entry of the result reads only its own of the argument."""
    with suppress(RuntimeError, IndexError):  # the shapes do not line up
        at = call.operands[position].snapshot.expand(result.shape)
        probe = torch.from_numpy(np.random.default_rng(0).uniform(1, 2, result.shape)).to(result)
        slopes = _pull_back(call, position, at, torch.ones_like(result))
        is_diagonal = _same(_pull_back(call, position, at, probe), slopes * probe)
        if is_diagonal and _same(call.repeat(position, at), result):
            return slopes.numpy()
    return None


def _jacobian(call: Call, position: int, result: torch.Tensor) -> np.ndarray | None:
    at = call.operands[position].snapshot
    if not 0 < result.numel() * at.numel() <= LARGEST_JACOBIAN:
        return None
    seeds = torch.eye(result.numel(), dtype=result.dtype).reshape(-1, *result.shape)
    return np.array([_pull_back(call, position, at, seed).numpy().ravel() for seed in seeds])


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and torch.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)


def _leading_to(output: Value, values: list[Value]) -> list[Value]:
    """Return the tracked values that the output was made from, in order."""
    needed = {output}
    for value in reversed(values):
        if value in needed and value.call:
            needed |= {operand for operand in value.call.operands.values() if operand.tracked}
    return [value for value in values if value in needed]


def _node(value: Value, names: Names) -> Node:
    call, array = value.call, value.snapshot.numpy()
    if call is None:
        return Node(names[value], array)
    operands = tuple(map(names.operand, dict.fromkeys(call.operands.values())))
    text = formula(call, names.words(call))
    return Node(names[value], array, text, operands, value.grad_fns, value.source)


def _check_sweep(graph: Graph, variables: int) -> None:
    """Never show steps that do not add up to what `backward()` gave."""
    swept = np.concatenate([graph.gradient_of(node) for node in graph.nodes[:variables]], axis=None)
    tolerance = graph.rounding.tolerance(UNKNOWN_SUM, UNKNOWN_SUM)
    if not np.allclose(swept, graph.gradient, rtol=0, atol=tolerance, equal_nan=True):
        raise InputError(
            "The steps of this loss cannot be shown one at a time: it draws random numbers, or "
            "changes an array through a slice of it. Write `a = a + b` in place of `a += b`."
        )
