"""The double backward is the backward pass of the backward pass, so it is checked as one."""

from dataclasses import replace

import numpy as np

from ...backends.adapters import adapter_of
from ...core.layout import Array
from ...core.support.errors import InputError
from .calling.nests import dtype_of, eps_of
from .calling.operation import FlatOperation
from .request import Request


def backward_as_function(operation: FlatOperation) -> Request:
    """Return a request to check the function (inputs, upstream gradients) ↦ gradients."""
    if operation.kind != "autodiff":
        raise InputError(
            "order=2 checks a framework's double backward, so pass f alone. For a second "
            "derivative by hand, check the gradient against it: check_gradient(grad, hess, x)."
        )
    arguments, reference = operation.arguments, operation.reference
    narrow = reference._replace(dtype=None if reference.dtype == "float64" else reference.dtype)
    given = narrow if operation.runs_as_given else reference
    given = given._replace(strides="given", tracking="none")
    outputs = operation.outputs.layout
    weights = operation.rng.uniform(0.5, 1, outputs.size) * operation.rng.choice(
        [-1, 1], outputs.size
    )
    with arguments.settings(given):
        inputs = arguments.arrays(operation.x, given)
        examples = operation.outputs_of(operation.x, given._replace(tracking=reference.tracking))
        upstream = [
            reference.adapter.store(values, adapter_of(y).storage_of(y)._replace(strides=None))
            for values, y in zip(outputs.arrays(weights), examples, strict=True)
        ]
    names = [*arguments.layout.names, *("upstream" + name[1:] for name in outputs.names)]

    def gradients(arrays: dict[str, Array]) -> dict[str, Array]:
        leaves = list(arrays.values())
        is_wide = all(eps_of(dtype_of(leaf)) < 1e-10 for leaf in leaves)
        function = operation.on_arrays(reference if is_wide else narrow)
        _, pull_back = reference.adapter.backward(
            function, leaves[: len(inputs)], differentiable=True
        )
        return dict(zip(names, pull_back(leaves[len(inputs) :]), strict=False))

    x, free = dict(zip(names, [*inputs, *upstream], strict=True)), np.full(outputs.size, np.inf)
    lower, upper = (
        np.broadcast_to(limit, operation.x.shape)
        for limit in (operation.box.lower, operation.box.upper)
    )
    bounds = np.column_stack([np.append(lower, -free), np.append(upper, free)])
    is_bounded = operation.request.bounds is not None
    request = Request(gradients, x, {}, bounds=bounds if is_bounded else None, order=2)
    return replace(request, is_backward=True, is_x_ours=operation.request.is_x_ours)
