"""Call the derivative that is being checked, in whichever of its forms it was given."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....backends.adapters import adapter as adapter_named
from ....backends.adapters import adapter_of
from ....core.layout import Array, StructureError
from ....core.support.constants import EPS
from ....core.support.errors import InputError, MissingFramework
from .conventions import CallFailed, Convention, Strides, first_that_works, guarded
from .jacobian import FLOAT32_EPS, Jacobian, Malformed, join, read_arrays, read_jacobian
from .nests import as_numpy, dtype_of, eps_of, is_floating
from .operation import FlatOperation, failed
from .signatures import is_portable

ROLES = {"grad": "The gradient", "pair": "f", "jvp": "The JVP", "vjp": "The VJP"}
MOST_ROWS = 256  # of a Jacobian that autodiff is asked for


@dataclass(frozen=True)
class DerivativeFunction:
    """x ↦ the Jacobian that the user's code, or their framework, gives there."""

    operation: FlatOperation
    kind: str
    convention: Convention
    upstream_strides: Strides = "contiguous"

    @property
    def function(self) -> Any:
        request = self.operation.request
        return request.f if self.kind == "pair" else request.derivatives.get(self.kind, request.f)

    @property
    def role(self) -> str:
        return ROLES.get(self.kind, "The backward pass")

    def __call__(self, x: np.ndarray) -> Jacobian:
        operation = self.operation
        if self.kind in ("grad", "pair"):
            result = operation.call(self.function, x, self.convention)
            result = result[1] if self.kind == "pair" else result
            return read_jacobian(result, operation.arguments, operation.outputs)
        if self.kind == "jvp":
            eps = operation.eps_in(self.convention)
            return Jacobian(lambda v: self.push(x, v), len(x), declared_eps=eps)
        if operation.upstream is not None:
            # An upstream gradient of 1 would pass a backward that ignores it. Scaling by a power
            # of two changes no rounding, and half precision has no range to spare.
            factor = -2 if operation.arguments.eps <= FLOAT32_EPS else -1
            return self.pull(x, operation.upstream[None], factor)
        return self.pull(x, np.eye(operation.outputs.layout.size))

    def try_at(self, x: np.ndarray) -> Jacobian | None:
        """Return the derivative at a point of our own choosing, where it may well fail."""
        try:
            jacobian = self(x)
            return jacobian if jacobian.sample.size else None
        except (CallFailed, Malformed, InputError):
            return None

    def push(self, x: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Return Jv."""
        operation, convention, arguments = self.operation, self.convention, self.operation.arguments
        with arguments.settings(convention):
            arrays, tangents = (
                arguments.arrays(x, convention),
                arguments.arrays(v, convention, is_point=False),
            )
            if self.kind == "autodiff":
                operation.budget.spend()
                function = operation.on_arrays(convention)
                pushed = guarded(convention.adapter.forward, function, arrays, tangents)
                result = operation.outputs.nest(pushed)
            else:
                vector = arguments.nest(tangents, convention)
                result = arguments.call(self.function, arrays, convention, vector)
        try:
            return operation.outputs.flatten(result)
        except StructureError as error:
            raise Malformed(f"The JVP has the wrong shape: {error}") from error

    def pull(self, x: np.ndarray, upstreams: np.ndarray, factor: float = 1) -> Jacobian:
        """Return uᵀJ for each row u. The forward pass is run anew, as its cache may be used up."""
        operation, convention, arguments = self.operation, self.convention, self.operation.arguments
        inputs, outputs = arguments.layout, operation.outputs.layout
        conjugates = convention.adapter.conjugates_gradients
        rows, eps = [], EPS
        with arguments.settings(convention):
            examples, pull_back = self._forward(arguments.arrays(x, convention), len(upstreams) > 1)
            for u in factor * upstreams:
                values = outputs.arrays(outputs.conjugate(u) if conjugates else u)
                arrays, eps = pull_back([*map(self._upstream, values, examples)])
                row = join(arrays, arguments)[0]
                row[arguments.masked] = 0
                rows.append(inputs.conjugate(row) if conjugates else row)
        return Jacobian.of_matrix(np.array(rows) / factor + 0.0, eps)  # adding 0 turns −0 into 0

    def _forward(self, arrays: list[Array], is_reused: bool) -> tuple[list[Array], Any]:
        """Return f's outputs, and a function from their upstream gradients to NumPy gradients."""
        operation, convention, function = self.operation, self.convention, self.function
        arguments, outputs = operation.arguments, operation.outputs
        if self.kind == "vjp":
            return [None] * len(outputs.layout.shapes), lambda upstream: read_arrays(
                arguments.call(function, arrays, convention, outputs.nest(upstream)), arguments
            )
        operation.budget.spend()
        if self.kind == "backward":
            out, cache = arguments.call(operation.request.f, arrays, convention)
            return outputs.leaves(out), lambda upstream: read_arrays(
                guarded(function, outputs.nest(upstream), cache), arguments
            )
        on_arrays = operation.on_arrays(convention)
        values, pull_back = convention.adapter.backward(on_arrays, arrays, differentiable=is_reused)

        def gradients(upstream: list[Array]) -> tuple[list[np.ndarray], float]:
            found = guarded(pull_back, upstream)
            eps = max(eps_of(dtype_of(gradient)) for gradient in found)
            return [as_numpy(gradient, "The gradient") for gradient in found], eps

        return values, gradients

    def _upstream(self, values: np.ndarray, output: Array) -> Array:
        """Return an upstream gradient with its output's dtype and device, or else with x's."""
        adapter, arguments = self.convention.adapter, self.operation.arguments
        if is_floating(output):
            dtype, owner = None, adapter_of(output)
            storage = owner.storage_of(output)
        else:
            dtype, owner, storage = (
                self.convention.dtype,
                arguments.owners[0],
                arguments.storages[0],
            )
            if values.dtype.kind == "c" or storage.dtype.startswith("complex"):
                storage = storage._replace(dtype=values.dtype.name)
        return Convention(adapter, dtype, self.upstream_strides).array(values, storage, owner)

    def require_linear(self, x: np.ndarray) -> None:
        """Raise Malformed if a JVP or a backward pass is not proportional to its vector."""
        if self.kind not in ("jvp", "vjp", "backward", "autodiff"):
            return

        def product(v: np.ndarray) -> np.ndarray:
            return self.push(x, v) if self.kind == "jvp" else self.pull(x, v[None]).sample

        vector = self.operation.upstream
        vector = self.operation.rng.uniform(0.6, 1, len(x)) if vector is None else vector
        once, limit = product(vector), max(1e-3, 8 * self.operation.arguments.eps)
        is_linear = not np.abs(product(-2 * vector) + 2 * once).max() > limit * np.abs(once).max()
        if not is_linear and np.array_equal(once, product(vector)):
            raise Malformed(
                f"{self.role} is not proportional to the vector coming in: by the chain rule, "
                "every term must be multiplied by that vector (grad_output), exactly once.",
                "other",
            )


def first_derivative(operation: FlatOperation) -> tuple[DerivativeFunction, Jacobian]:
    """Find how to call the derivative, in float64 if possible. Return it, and its value at x."""
    claimed = DerivativeFunction(operation, operation.kind, operation.reference)
    candidates = [operation.reference]
    if operation.kind in ("grad", "jvp", "vjp"):  # it need not be written for f's framework
        candidates = operation.candidates(claimed.function, operation.reference.adapter)
    elif operation.arguments.eps > operation.eps_in(operation.reference):
        candidates.append(operation.reference._replace(dtype=None))

    def attempt(convention: Convention) -> Jacobian:
        jacobian = DerivativeFunction(operation, operation.kind, convention)(operation.x)
        jacobian.sample  # noqa: B018 (this makes a JVP's first call)
        return jacobian

    try:
        convention, jacobian = first_that_works(attempt, candidates)
        claimed = DerivativeFunction(operation, operation.kind, convention)
        if claimed.kind == "jvp":  # unit vectors alone would not tell
            claimed.require_linear(operation.x)
    except CallFailed as failure:
        if operation.kind == "autodiff" and "shape" in str(failure):
            raise Malformed(f"The backward pass returns the wrong shape. {failure}") from failure
        raise failed(claimed.role, claimed.function, failure) from failure.error
    return claimed, jacobian


def autodiff_of(operation: FlatOperation) -> DerivativeFunction | None:
    """Return autodiff as a second reference, if f can have it and has no derivative of its own."""
    adapter = operation.outputs.adapter
    if adapter.name == "numpy" and is_portable(operation.request.f):
        with suppress(MissingFramework):  # NumPy alone is enough to check NumPy code
            adapter = adapter_named("jax")
    is_wide = operation.upstream is None and operation.outputs.layout.size > MOST_ROWS
    if adapter.name == "numpy" or is_wide:
        return None
    convention = operation.reference._replace(adapter=adapter, tracking="writable")
    try:
        has_own_rule = operation.custom_rules(convention)
    except CallFailed:
        return None
    return None if has_own_rule else DerivativeFunction(operation, "autodiff", convention)
