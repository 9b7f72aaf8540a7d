"""Record the operations that autograd performs, once, and replay them at every step.

On small tensors nearly all of PyTorch's time goes into building and walking a graph that is the
same at every step. The recording is plain Python, so it needs no compiler.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch
from torch import fx
from torch.fx.node import map_arg

from .torch_trace import operation_of, trace

aten = torch.ops.aten
# An operation with one of these tags may do something else at another θ.
_UNREPEATABLE = {torch.Tag.dynamic_output_shape, torch.Tag.nondeterministic_seeded}
_NEEDS_ONLY_SHAPE = {aten.ones_like.default, aten.zeros_like.default, aten.new_zeros.default}
_COPIES = {aten.detach.default, aten.alias.default, aten.clone.default}
_RESHAPES = {aten.view.default, aten._unsafe_view.default}
_TRANSPOSES = {aten.t.default, aten.permute.default, aten.reshape.default}
_ARITHMETIC = {aten.add, aten.sub, aten.mul, aten.div}
_ELEMENTWISE = {*_ARITHMETIC, aten.exp, aten.tanh, aten.reciprocal, aten.floor}
# These return a new tensor, never a view of an argument.
_ALLOCATES = {*_ELEMENTWISE, aten.mm, aten.mv, aten.sum, aten.mean, aten.amax, aten.amin}


def record(function: Callable[..., torch.Tensor], *example: Any) -> Callable[..., Any] | None:
    """Return a replay of the function for inputs shaped like the example, or None if unsafe."""
    try:
        module = trace(function, *example)
    except RuntimeError:  # DependsOnValues, which PyTorch may have wrapped
        return None
    if any(_is_unrepeatable(node.target) for node in module.graph.nodes):
        return None
    return _Recording(module, example).simplified()


def _is_unrepeatable(operation: Any) -> bool:
    schema = getattr(operation, "_schema", None)
    return schema is not None and (schema.is_mutable or bool(_UNREPEATABLE & {*operation.tags}))


class _Recording:
    """A traced graph, with the value that each node has on the example."""

    def __init__(self, module: fx.GraphModule, example: tuple[Any, ...]) -> None:
        self.module = module
        self.numbers = count()  # for naming constants
        self.graph = module.graph
        self.graph.eliminate_dead_code()  # such as the loss's own value, which no gradient needs
        interpreter = fx.Interpreter(module, garbage_collect_values=False)
        interpreter.run(*example)
        self.values: dict[Any, Any] = interpreter.env

    def simplified(self) -> Callable[..., Any]:
        self._apply(
            self._fold_constants, self._skip_copies, self._skip_double_transposes, self._wrap_number
        )
        in_place = {node for node in self.graph.nodes if self._may_overwrite(node)}
        self._apply(lambda node: self._call_directly(node, node in in_place))
        self.module.recompile()
        return self.module.forward

    def _apply(self, *rules: Callable[[Any], None]) -> None:
        for rule in rules:
            for node in [node for node in self.graph.nodes if node.op == "call_function"]:
                if isinstance(self.values[node], torch.Tensor):
                    rule(node)
            self.graph.eliminate_dead_code()

    def _fold_constants(self, node: Any) -> None:
        inputs = node.all_input_nodes
        if node.target in _NEEDS_ONLY_SHAPE or all(given.op == "get_attr" for given in inputs):
            node.replace_all_uses_with(self._constant(self.values[node], node))

    def _skip_copies(self, node: Any) -> None:
        if node.target in _RESHAPES:  # without the copies, a `view` may no longer be possible
            node.target = aten.reshape.default
        is_first_power = node.target is aten.pow.Tensor_Scalar and node.args[1] == 1
        is_copy = node.target in _COPIES or is_first_power
        if is_copy and self.values[node.args[0]].dtype == self.values[node].dtype:
            node.replace_all_uses_with(node.args[0])

    def _skip_double_transposes(self, node: Any) -> None:
        """(Aᵀ)ᵀ is A."""
        source = node
        while source.target in _TRANSPOSES:
            source = source.args[0]
            if self.values[source].is_set_to(self.values[node]):
                node.replace_all_uses_with(source)

    def _wrap_number(self, node: Any) -> None:
        """PyTorch would wrap it in a new tensor at every call."""
        if operation_of(node) in _ARITHMETIC and isinstance(node.args[1], int | float):
            first, value = self.values.get(node.args[0]), self.values[node]
            if first is not None and first.dtype == value.dtype and not node.kwargs:
                node.target = operation_of(node).Tensor
                node.update_arg(1, self._constant(value.new_tensor(node.args[1]), node))

    def _constant(self, value: torch.Tensor, before: fx.Node) -> fx.Node:
        if value.numel() > 1 and bool((value == (one := value.flatten()[0])).all()):
            value = one.clone().expand(value.shape)  # one number need not fill the cache
        name = f"known{next(self.numbers)}"
        setattr(self.module, name, value)  # not as a buffer, which is slow to look up
        with self.graph.inserting_before(before):
            constant = self.graph.create_node("get_attr", name)
        self.values[constant] = value
        return constant

    def _call_directly(self, node: Any, in_place: bool) -> None:
        """`x.mul(y)` costs half of `torch.ops.aten.mul(x, y)`: use it where it gives the same."""
        args, kwargs = map_arg((node.args, node.kwargs), self.values.__getitem__)
        try:
            name = operation_of(node).__name__
            is_same = torch.equal(getattr(args[0], name)(*args[1:], **kwargs), self.values[node])
        except (AttributeError, IndexError, TypeError, RuntimeError):
            return
        if is_same:
            node.op, node.target = "call_method", f"{name}_" if in_place else name

    def _may_overwrite(self, node: Any) -> bool:
        """Say whether the result can take the place of an argument that nothing needs later."""
        if operation_of(node) not in _ELEMENTWISE or operation_of(node.args[0]) not in _ALLOCATES:
            return False
        first = node.args[0]
        old, new = self.values[first], self.values[node]
        fits = (old.shape, old.stride(), old.dtype) == (new.shape, new.stride(), new.dtype)
        return fits and all(
            user <= node and operation_of(user) in _ALLOCATES for user in first.users
        )
