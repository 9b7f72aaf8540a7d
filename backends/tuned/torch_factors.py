"""Move constant factors to the end of a recorded graph, where the tensors are small.

Autograd multiplies by 1/m, 2 and −1 as it meets them, each time in a pass over every row. Since
Xᵀ(c·r) = c·Xᵀr, one multiplication of the finished gradient does as well. A factor of 0 removes
its whole term.
"""

from math import prod
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import fx

from .torch_trace import operation_of

aten = torch.ops.aten
_PRODUCTS = {aten.mul, aten.mm, aten.mv, aten.dot}  # linear in each argument
_LINEAR_IN_FIRST = {
    *(aten.div, aten.sum, aten.mean, aten.tanh_backward, aten.slice_backward),
    *(aten.t, aten.permute, aten.reshape, aten.expand, aten.squeeze, aten.unsqueeze, aten.slice),
}
_SIGNS = {aten.add: 1, aten.sub: -1}
_RANGE = 2.0**24  # putting off a more extreme factor could make a value overflow


class _Scaled(NamedTuple):
    """Stands for factor · node."""

    factor: float
    node: Any


def defer_factors(graph: fx.Graph, values: dict[fx.Node, Any]) -> fx.Graph:
    """Return an equivalent graph. `values` holds each node's value on some example."""
    return _Rewriter(values).rewrite(graph)


class _Rewriter:
    def __init__(self, values: dict[fx.Node, Any]) -> None:
        self._values = values
        self._graph = fx.Graph()
        self._scaled: dict[fx.Node, _Scaled] = {}
        self._settled: dict[fx.Node, fx.Node] = {}

    def rewrite(self, graph: fx.Graph) -> fx.Graph:
        for node in graph.nodes:
            scaled = self._defer(node)
            if scaled is None or not _is_moderate(scaled.factor):
                factor = 0.0 if self._constant(node) == 0 else 1.0
                scaled = _Scaled(factor, self._graph.node_copy(node, self._settle))
            self._scaled[node] = scaled
        return self._graph

    def _defer(self, node: Any) -> _Scaled | None:
        operation, args = operation_of(node), node.args
        if node.kwargs or not _is_float(self._values.get(node)):  # a keyword may ask for rounding
            return None
        inputs = filter(_is_float, map(self._values.get, node.all_input_nodes))
        if any(given.dtype != self._values[node].dtype for given in inputs):
            return None  # a factor is rounded in the precision in which it was applied
        if operation is aten.neg:
            return self._times(-1.0, args[0], node)
        if operation in (aten.mul, aten.div) and (scaled := self._by_constant(node)):
            return scaled
        if operation in _SIGNS and len(args) == 2:
            return self._sum(node, _SIGNS[operation])
        if operation in _PRODUCTS or operation in _LINEAR_IN_FIRST:
            count = 2 if operation in _PRODUCTS else 1
            parts = [self._part(arg) for arg in args[:count]]
            rest = fx.map_arg(args[count:], self._settle)
            result = self._graph.call_function(node.target, (*(p.node for p in parts), *rest))
            return _Scaled(prod(part.factor for part in parts), result)
        return None

    def _by_constant(self, node: Any) -> _Scaled | None:
        first, second = map(self._constant, node.args)
        if operation_of(node) is aten.div:
            if second:
                return self._times(1 / second, node.args[0], node)
            if first is not None and self._times(1.0, node.args[1], node):
                divisor = self._settle(node.args[1])
                return _Scaled(
                    first, self._graph.call_function(aten.reciprocal.default, (divisor,))
                )
        elif second is not None:
            return self._times(second, node.args[0], node)
        elif first is not None:
            return self._times(first, node.args[1], node)
        return None

    def _sum(self, node: Any, sign: int) -> _Scaled | None:
        """a·A + b·B = a · (A + (b/a)·B), which `add` computes in one pass."""
        first, second = node.args
        (a, A), (b, B) = self._part(first), self._part(second)
        if b == 0:
            return self._times(1.0, first, node)
        if a == 0:
            return self._times(sign, second, node)
        if a == b == 1 or not isinstance(first, fx.Node):
            return None
        return _Scaled(
            a, self._graph.call_function(aten.add.Tensor, (A, B), {"alpha": sign * b / a})
        )

    def _times(self, factor: float, arg: Any, result: fx.Node) -> _Scaled | None:
        """Return factor · arg, unless the result was also broadcast or converted."""
        given, wanted = self._values.get(arg), self._values[result]
        if given is None or (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
            return None
        return _Scaled(factor * self._scaled[arg].factor, self._scaled[arg].node)

    def _constant(self, arg: Any) -> float | None:
        """Return the number that every entry of the argument always equals, if there is one."""
        if not isinstance(arg, fx.Node):
            return float(arg)
        value = self._values[arg]
        if arg.op != "get_attr" or not _is_float(value) or not value.numel():
            return None
        return float(value.amin()) if value.amin() == value.amax() else None

    def _part(self, arg: Any) -> _Scaled:
        return self._scaled[arg] if isinstance(arg, fx.Node) else _Scaled(1.0, arg)

    def _settle(self, node: fx.Node) -> fx.Node:
        """Return the node's true value, multiplying now if need be."""
        factor, bare = self._scaled[node]
        if factor == 1:
            return bare
        if node not in self._settled:
            self._settled[node] = self._graph.call_function(aten.mul.Tensor, (bare, factor))
        return self._settled[node]


def _is_float(value: Any) -> TypeGuard[torch.Tensor]:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _is_moderate(factor: float) -> bool:
    return factor == 0 or 1 / _RANGE < abs(factor) < _RANGE
