"""What a standard workload is, and how each framework runs one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...backends.adapters import Adapter, adapter
from ...core.layout import Array, Layout, Nest
from ...core.support.memory import keep_temporaries_in_memory
from ...core.support.nests import take_arrays


class Inputs(NamedTuple):
    params: Nest  # the derivative is with respect to these
    args: tuple[Any, ...] = ()


class StandardWorkload(ABC):
    """A function written once against `xp`, and its derivative by hand in NumPy.

    PyTorch and JAX differentiate `value`, and never see `by_hand`.
    """

    name: str
    title: str
    operation = "gradient"
    sizes: tuple[dict[str, int], ...]
    is_sequential = False

    def inputs(self, seed: int, **size: int) -> Inputs:
        return self.draw(np.random.default_rng(seed), **size)

    @abstractmethod
    def draw(self, rng: np.random.Generator, *args: Any, **size: Any) -> Inputs: ...

    @abstractmethod
    def value(self, params: Nest, /, *args: Any, **xp: Any) -> Nest: ...

    @abstractmethod
    def by_hand(self, params: Nest, /, *args: Any, **_: Any) -> Nest: ...

    def by_autodiff(self, framework: Adapter, params: Nest, /, *args: Any, **_: Any) -> Nest:
        return gradient(framework, lambda p: self.value(p, *args, xp=framework.xp), params)

    def modes(self, framework: str) -> tuple[str, ...]:
        """Nobody times JAX without `jit`, and torch.compile would unroll a loop over time."""
        if framework == "jax":
            return ("compiled",)
        compiles = framework == "torch" and not self.is_sequential
        return ("plain", "compiled") if compiles else ("plain",)

    def must_compile(self, framework: str) -> bool:
        return "plain" not in self.modes(framework)

    def bind(
        self, operation: str, framework: str, compiled: bool, inputs: Inputs
    ) -> Callable[[], Nest]:
        """Return a call that does all the work on these inputs, and waits until it is done.

        Only moving the arrays into the framework happens now.
        """
        library = adapter(framework)
        if operation == "value":
            function = partial(self.value, xp=library.xp)
        else:
            function = self.by_hand if framework == "numpy" else partial(self.by_autodiff, library)
        keep_temporaries_in_memory()
        arrays, put_back = take_arrays((inputs.params, *inputs.args), library.from_numpy)
        if not compiled:
            return partial(function, *put_back(arrays))
        return compile_call(library, lambda *arrays: function(*put_back([*arrays])), arrays)


def gradient(
    framework: Adapter, function: Callable[[Nest], Array], params: Nest, *, again: bool = False
) -> Nest:
    """Return ∇f by one reverse pass. With `again`, that can itself be differentiated."""
    layout = Layout(params)
    (value,), pull_back = framework.backward(
        lambda leaves: [function(layout.nest(leaves))], layout.leaves(params), differentiable=again
    )
    return layout.nest(pull_back([framework.xp.ones_like(value)]))


def compile_call(
    framework: Adapter, function: Callable[..., Nest], arrays: list[Array]
) -> Callable[[], Nest]:
    if framework.name == "torch":
        from torch.fx.experimental.proxy_tensor import make_fx

        # One graph of both passes, so that the compiler can fuse them.
        graph = make_fx(function)(*(array.detach() for array in arrays))
        return partial(framework.compile(graph), *arrays)
    jitted = framework.compile(function)
    return lambda: framework.finished(jitted(*arrays))
