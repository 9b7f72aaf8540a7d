"""Record the operations that autograd performs, once, and replay them at every step.

On small tensors nearly all of PyTorch's time goes into building and walking a graph that is the
same at every step. The recording is plain Python, so it needs no compiler.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

aten = torch.ops.aten
# An operation with one of these tags may do something else at another θ.
_UNREPEATABLE = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
}
_NEEDS_ONLY_SHAPE = {aten.ones_like.default, aten.zeros_like.default, aten.new_zeros.default}
_COPIES = {aten.detach.default, aten.alias.default, aten.clone.default, aten.view.default}
_SCALES = {aten.mul.Tensor, aten.mul.Scalar, aten.div.Tensor, aten.div.Scalar}
_ARITHMETIC = {aten.add.Tensor, aten.sub.Tensor, *_SCALES}

_tracing = threading.Lock()  # the tracer keeps global state


def trace(function: Callable[..., torch.Tensor], *example: Any) -> fx.GraphModule:
    with _tracing:
        return make_fx(function)(*example)


def record(function: Callable[..., torch.Tensor], *example: Any) -> Callable[..., Any] | None:
    """Return a replay of the function for inputs shaped like the example, or None if unsafe."""
    try:
        module = trace(function, *example)
    except RuntimeError:  # Python looked at a tensor's value, so another θ may take another path
        return None
    if any(_is_unrepeatable(node.target) for node in module.graph.nodes):
        return None
    return _Recording(module, example).simplified()


def _is_unrepeatable(operation: Any) -> bool:
    schema = getattr(operation, "_schema", None)
    return schema is not None and (schema.is_mutable or bool(_UNREPEATABLE & {*operation.tags}))


class _Recording:
    """A traced graph, with the value that each node had on the example."""

    def __init__(self, module: fx.GraphModule, example: tuple[Any, ...]) -> None:
        interpreter = fx.Interpreter(module, garbage_collect_values=False)
        interpreter.run(*example)
        self.module, self.graph, self.values = module, module.graph, interpreter.env

    def simplified(self) -> Callable[..., Any]:
        for node in self._operations():
            if isinstance(self.values[node], torch.Tensor):
                self._simplify(node)
        self.graph.eliminate_dead_code()  # such as the loss's own value, which no gradient needs
        for node in self._operations():
            self._call_directly(node)
        self.module.recompile()
        return self.module.forward

    def _operations(self) -> list[fx.Node]:
        return [node for node in self.graph.nodes if node.op == "call_function"]

    def _simplify(self, node: Any) -> None:
        value, inputs = self.values[node], node.all_input_nodes
        if node.target in _NEEDS_ONLY_SHAPE or all(given.op == "get_attr" for given in inputs):
            node.replace_all_uses_with(self._constant(value, node))
            return
        first = self.values[inputs[0]]
        if not isinstance(first, torch.Tensor) or first.dtype != value.dtype:
            return
        by_one = node.target in (*_SCALES, aten.pow.Tensor_Scalar) and node.args[1] == 1
        if (by_one or node.target in _COPIES) and first.shape == value.shape:
            node.replace_all_uses_with(inputs[0])
        elif node.target in _ARITHMETIC and isinstance(node.args[1], int | float):
            # PyTorch would wrap the number in a new tensor at every call.
            node.update_arg(1, self._constant(value.new_tensor(node.args[1]), node))

    def _constant(self, value: torch.Tensor, before: fx.Node) -> fx.Node:
        if value.numel() > 1 and bool((value == (one := value.flatten()[0])).all()):
            value = one.clone().expand(value.shape)  # one number need not fill the cache
        name = f"known_{before.name}"
        setattr(self.module, name, value)  # not as a buffer, which is slow to look up
        with self.graph.inserting_before(before):
            constant = self.graph.create_node("get_attr", name)
        self.values[constant] = value
        return constant

    def _call_directly(self, node: Any) -> None:
        """`x.mul(y)` costs half of `torch.ops.aten.mul(x, y)`: use it where it gives the same."""
        args, kwargs = map_arg((node.args, node.kwargs), self.values.__getitem__)
        try:
            name = node.target.overloadpacket.__name__
            is_same = torch.equal(getattr(args[0], name)(*args[1:], **kwargs), self.values[node])
        except (AttributeError, IndexError, TypeError, RuntimeError):
            return
        if is_same:
            node.op, node.target = "call_method", name
