"""f's arguments: what they are called, which of their arrays vary, and how to pass them."""

import inspect
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from ....backends.adapters import Storage, adapter_of
from ....backends.adapters.base import Contents
from ....core.layout import Array, Layout, StructureError, is_container
from ....core.support.constants import EPS
from ..request import Function, Request
from .conventions import Convention, guarded
from .nests import (
    RealLayout,
    as_numpy,
    contents_of,
    eps_of,
    is_array,
    is_floating,
    is_framework_array,
    opened,
)
from .signatures import is_autograd_function, positional_names, takes_xp


class Argument:
    """One argument, or a module that is f itself, as a list of leaves."""

    def __init__(self, value: Any, name: str, *, is_one_of_several: bool = False) -> None:
        self.name, self.modules = name, list[Contents]()
        nest, self._close = opened(value, self.modules)
        self.structure = Layout(nest, name)
        self.leaves = self.structure.leaves(nest)
        self.names = [part.name for part in self.structure.parts]
        if is_one_of_several:  # a dict's keys alone would not say whose they are
            self.names = [part.name for part in Layout({name: nest}).parts]
        self._is_one_array = is_array(value)
        self.varying: list[int] = []

    def build(self, arrays: Iterator[Array], convention: Convention) -> Any:
        """Return the argument, with the next arrays in the places that vary."""
        if self._is_one_array:  # the usual case, on every call of f
            return next(arrays) if self.varying else convention.constant(self.leaves[0])
        new = {i: next(arrays) for i in self.varying}
        leaves = [
            new[i] if i in new else convention.constant(leaf) for i, leaf in enumerate(self.leaves)
        ]
        return guarded(self._close, self.structure.nest(leaves))

    def pick(self, like: Any) -> list[Any]:
        """Return the leaves in the places that vary, from something of the same structure."""
        leaves = self.structure.leaves(opened(like)[0]) if self.varying else []
        return [leaves[i] for i in self.varying]


class Arguments:
    """All that f is called with. The arrays that vary make up the flat vector `x`."""

    def __init__(self, request: Request) -> None:
        unpacked = request.unpacked
        self.f, self.wrt, self.unpacked = request.f, request.wrt, unpacked
        values = list(request.x) if unpacked else [request.x]
        names = positional_names(request.f, request.wrt, len(values), spread=unpacked)
        self.symbol = "x" if len(values) > 1 else request.symbol or names[0]
        self.inputs = [
            Argument(value, name if unpacked else self.symbol, is_one_of_several=unpacked)
            for value, name in zip(values, names, strict=True)
        ]
        self.others = [
            Argument(arg, "args") if request.framework or is_array(arg) or contents_of(arg) else arg
            for arg in request.args
        ]
        self._is_method = inspect.ismethod(request.f) and bool(contents_of(request.f.__self__))
        self.module = Argument(request.f.__self__ if self._is_method else request.f, "f")

        _choose_varying(self.inputs, request)
        if not request.derivatives:
            self.module.varying = [i for i, _ in _trainable(self.module)]
        varying = [
            (a.names[i], a.leaves[i]) for a in (*self.inputs, self.module) for i in a.varying
        ]
        arrays = [as_numpy(leaf, name) for name, leaf in varying]
        self.layout = RealLayout([name for name, _ in varying], arrays)
        self.x = self.layout.join([array.ravel() for array in arrays])
        # A framework's operation may mean its NaNs and infinities, as nansum and masks do. They
        # are put back on every call, so that to the numerics they are entries that f ignores.
        self.given, self.masked = self.x, np.zeros(0, int)
        is_framework = any(is_framework_array(leaf) for _, leaf in varying)
        if is_framework and not (request.derivatives or np.isfinite(self.x).all()):
            self.masked = np.flatnonzero(~np.isfinite(self.x))
            self.x = np.where(np.isfinite(self.x), self.x, 1)
        self.is_parameter = [
            bool(a.modules) for a in (*self.inputs, self.module) for _ in a.varying
        ]
        self.owners = [adapter_of(leaf) for _, leaf in varying]
        self.storages = [_storage(leaf, a) for (_, leaf), a in zip(varying, arrays, strict=True)]
        self.eps = max((eps_of(storage.dtype) for storage in self.storages), default=EPS)
        self.is_strided = any(storage.strides for storage in self.storages)
        self._has_float64 = any(eps_of(storage.dtype) == EPS for storage in self.storages)
        self._storages: dict[Convention, list[Storage]] = {}
        self._takes_xp: dict[int, bool] = {}

    @property
    def constants(self) -> list[str]:
        """The names of the numbers in x that do not vary."""
        return [
            argument.names[i]
            for argument in self.inputs
            for i, leaf in enumerate(argument.leaves)
            if i not in argument.varying
            and (is_array(leaf) or (isinstance(leaf, float) and not argument.modules))
        ]

    def settings(self, convention: Convention) -> Any:
        is_float64 = convention.dtype == "float64" if convention.dtype else self._has_float64
        return convention.settings(is_float64)

    def arrays(
        self, x: np.ndarray, convention: Convention, *, is_point: bool = True
    ) -> list[Array]:
        if len(self.masked):
            x = x.copy()
            x[self.masked] = self.given[self.masked] if is_point else 0
        adapter, storages = convention.adapter, self._storages_in(convention)
        arrays = guarded(list, map(adapter.store, self.layout.arrays(x), storages))
        return arrays if convention.tracking == "none" else [*map(adapter.tracked, arrays)]

    def _storages_in(self, convention: Convention) -> list[Storage]:
        if (found := self._storages.get(convention)) is None:
            own = convention
            if convention.strides == "scattered":  # a module lays out its parameters itself
                own = convention._replace(strides="given")
            each = (own if is_parameter else convention for is_parameter in self.is_parameter)
            found = [*map(Convention.storage, each, self.layout.shapes, self.storages, self.owners)]
            self._storages[convention] = found
        return found

    def nest(self, arrays: list[Array], convention: Convention) -> Any:
        """Return arrays in the structure of x."""
        remaining = iter(arrays)
        values = [argument.build(remaining, convention) for argument in self.inputs]
        return tuple(values) if self.unpacked else values[0]

    def call(
        self, function: Function, arrays: list[Array], convention: Convention, *after_x: Any
    ) -> Any:
        """Call f or its derivative. The vector of a JVP or a VJP comes straight after x."""
        if convention.tracking == "writable":
            arrays = [*map(convention.adapter.writable, arrays)]
        remaining = iter(arrays)
        values = [argument.build(remaining, convention) for argument in self.inputs]
        values += after_x
        if self.others:
            others = [
                other.build(remaining, convention) if isinstance(other, Argument) else other
                for other in self.others
            ]
            values = [*others[: self.wrt], *values, *others[self.wrt :]]
        keywords = {"xp": convention.adapter.xp} if self.takes_xp(function) else {}
        if function is self.f and self.module.modules:
            module = self.module.build(remaining, convention)
            function = getattr(module, function.__name__) if self._is_method else module
        elif isinstance(function, type) and is_autograd_function(function):
            function = function.apply  # pyright: ignore[reportAttributeAccessIssue]
        return guarded(function, *values, **keywords)

    def takes_xp(self, function: Function) -> bool:
        if id(function) not in self._takes_xp:
            self._takes_xp[id(function)] = takes_xp(function)
        return self._takes_xp[id(function)]

    def pick(self, like: Any) -> list[Any]:
        """Return a leaf for each array that varies, from a gradient or bounds shaped like x."""
        if not self.unpacked:
            return self.inputs[0].pick(like)
        varying = [argument for argument in self.inputs if argument.varying]
        if isinstance(like, Mapping) and all(argument.name in like for argument in varying):
            like = [like[argument.name] for argument in varying]
        elif len(varying) == 1 and not is_container(like):
            like = [like]
        count = len(like) if isinstance(like, list | tuple) or getattr(like, "ndim", 0) else 1
        wanted = next((some for some in (self.inputs, varying) if len(some) == count), None)
        if wanted is None:
            names = ", ".join(argument.name for argument in self.inputs)
            raise StructureError(
                f"there must be one for each of {names}, but {count} came back. "
                "An input that needs no gradient goes in args."
            )
        return [leaf for each, item in zip(wanted, like, strict=True) for leaf in each.pick(item)]


def _choose_varying(inputs: list[Argument], request: Request) -> None:
    """Decide which leaves of x are differentiated."""
    floating = {argument: _trainable(argument) for argument in inputs}
    # As in PyTorch itself: once some inputs ask for a gradient, the others are constants.
    is_opt_in = not request.derivatives and any(
        _is_tracked(leaf) for a in inputs if not a.modules for _, leaf in floating[a]
    )
    has_framework = any(is_framework_array(leaf) for a in inputs for leaf in a.leaves)
    has_floating = any(floating.values())

    def number_varies(argument: Argument, leaf: Any) -> bool:
        """Plain numbers, and NumPy's integers, may be a point or may be settings and labels."""
        if argument.modules or is_opt_in or request.fixes_numbers:
            return False
        if not request.unpacked:
            return True
        is_fraction = np.asarray(leaf).dtype.kind in "fc" and len(argument.leaves) == 1
        return not has_framework and (is_fraction or not has_floating)

    for argument in inputs:
        takes_all = argument.modules or not is_opt_in
        arrays = [i for i, leaf in floating[argument] if takes_all or _is_tracked(leaf)]
        leaves = enumerate(argument.leaves)
        numbers = [i for i, leaf in leaves if _is_numbers(leaf) and number_varies(argument, leaf)]
        argument.varying = sorted(arrays + numbers)


def _is_tracked(leaf: Array) -> bool:
    return adapter_of(leaf).is_tracked(leaf)


def _trainable(argument: Argument) -> list[tuple[int, Array]]:
    frozen = {id(leaf) for module in argument.modules for leaf in module.frozen}
    pairs = enumerate(argument.leaves)
    return [(i, leaf) for i, leaf in pairs if is_floating(leaf) and id(leaf) not in frozen]


def _is_numbers(leaf: Any) -> bool:
    if is_floating(leaf) or is_framework_array(leaf):
        return False
    is_data = isinstance(leaf, Number | list | tuple | range) or hasattr(leaf, "__array__")
    return is_data and not isinstance(leaf, bool) and np.asarray(leaf).dtype.kind in "biufc"


def _storage(leaf: Any, array: np.ndarray) -> Storage:
    if is_floating(leaf):
        return adapter_of(leaf).storage_of(leaf)
    return Storage("complex128" if array.dtype.kind == "c" else "float64")
