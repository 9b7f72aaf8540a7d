"""Watch PyTorch run a function, and keep every call so that it can be looked at alone."""

import inspect
import linecache
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_leaves

from ....backends.adapters.torch_adapter import ADAPTER
from ....core.support.errors import InputError
from ....core.support.nests import map_arrays, named_leaves
from ..graph import Source
from ..notation import Notation
from ..subjects.subject import Subject

MOST_VALUES, MOST_NUMBERS = 500, 1_000_000
_NOT_THE_LOSS = ("torch.", "array_api_compat", "trigrad.backends.adapters", __name__)
_NOT_SHOWN = ("simpleeval", "trigrad.teach.explain.")  # an expression has no line of Python


@dataclass(eq=False)
class Value:
    """A tensor as it was at one moment."""

    snapshot: torch.Tensor
    tracked: bool  # it depends on a variable
    call: "Call" = field(default_factory=lambda: GIVEN)
    grad_fns: tuple[str, ...] = ()
    source: Source | None = None
    remark: str = ""

    @property
    def array(self) -> np.ndarray:
        return ADAPTER.to_numpy(self.snapshot)

    @property
    def inputs(self) -> dict[int, "Value"]:
        """The operands that a derivative can flow through, by their place in the call."""
        operands = self.call.operands.items() if self.tracked else ()
        return {at: v for at, v in operands if v.tracked and at not in self.call.unread}


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: list[Any]  # flattened, with a Value for each tensor
    nesting: Any = None  # puts them back into (args, kwargs)
    output: int | None = None  # which of several results
    notation: Notation | None = None  # of a function that is ours, not PyTorch's
    unread: frozenset[int] = frozenset()  # operands that its result does not depend on

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", "")
        # `x.T` arrives as the getter of the property T.
        return (self.function.__self__.__name__ if name == "__get__" else name).strip("_")  # pyright: ignore[reportFunctionMemberAccess]

    @property
    def operands(self) -> dict[int, Value]:
        return {at: item for at, item in enumerate(self.arguments) if isinstance(item, Value)}

    def repeat(self, replaced: dict[int, torch.Tensor]) -> torch.Tensor:
        """Make the call again with some arguments replaced. It gets copies, which it may change."""
        tensors = {at: value.snapshot for at, value in self.operands.items()} | replaced
        flat = [tensors[at].clone() if at in tensors else a for at, a in enumerate(self.arguments)]
        args, kwargs = self.nesting.unflatten(flat) if self.nesting is not None else (flat, {})
        return tree_leaves(self.function(*args, **kwargs))[self.output or 0]


GIVEN = Call(torch.clone, [], notation=Notation(""))  # stands for the call of a variable or data


@dataclass
class Tape:
    """A function's values in the order they were made. No value is made from an output."""

    values: list[Value]
    variables: list[Value]
    outputs: list[Value]
    names: dict[Value, str]

    def prune(self) -> None:
        """Keep the variables, and the tracked values that the outputs were made from."""
        needed = {*self.variables, *self.outputs}
        for value in reversed(self.values):
            if value in needed:
                needed |= {*value.inputs.values()}
        self.values = [value for value in self.values if value in needed]

    def add_output(self, value: Value, name: str) -> None:
        """Make a value an output. One that has another name or use already is copied."""
        is_used = any(value in other.inputs.values() for other in self.values)
        if value in self.names or is_used or not value.tracked:
            copy = Call(torch.clone, [value], notation=Notation("{0}", {0: "1"}))
            value = Value(value.snapshot, value.tracked, copy)
            self.values.append(value)
        self.outputs.append(value)
        self.names[value] = name


def record(subject: Subject) -> Tape:
    scope = {name: torch.tensor(a, requires_grad=True) for name, a in subject.variables.items()}
    constants, recorder = map_arrays(torch.tensor, subject.constants), Recorder()
    variables = [recorder.keep(tensor, True) for tensor in scope.values()]
    function = ADAPTER.in_precision(subject.function, subject.point.dtype)
    with recorder:
        results = function(scope, constants, ADAPTER)
    named = [*scope.items(), *(pair for n, c in constants.items() for pair in named_leaves(c, n))]
    names = {recorder.value(t): n for n, t in reversed(named) if torch.is_tensor(t)}  # first wins
    outputs = [*map(recorder.value, results)]
    tape = Tape(recorder.values, variables, outputs, names)
    tape.prune()
    tape.outputs = []
    for value, name in zip(outputs, subject.outputs, strict=True):
        tape.add_output(value, name)
    tape.prune()
    return tape


@dataclass(eq=False)
class Recorder(TorchFunctionMode):
    """Inside `with Recorder()`, PyTorch hands over each call before making it."""

    values: list[Value] = field(default_factory=list)  # in the order they were made
    _latest: dict[torch.Tensor, Value] = field(default_factory=dict)  # tensors hash by identity
    _grad_fns: set[Any] = field(default_factory=set)
    _numbers: int = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        flat, nesting = tree_flatten((args, kwargs or {}))
        arguments = [self.value(a) if isinstance(a, torch.Tensor) else a for a in flat]
        is_tracked = any(isinstance(a, Value) and a.tracked for a in arguments)
        result = func(*args, **(kwargs or {}))

        outputs = result if isinstance(result, tuple | list) else [result]
        tensors = {at: out for at, out in enumerate(outputs) if isinstance(out, torch.Tensor)}
        grad_fns = tuple(name for out in tensors.values() for name in self._new(out.grad_fn))
        for at, tensor in tensors.items():
            known = self._latest.get(tensor)
            if known and not grad_fns and torch.equal(known.snapshot, tensor):
                continue  # handed back untouched, as by a cast to its own dtype
            call = Call(func, arguments, nesting, at if outputs is result else None)
            self.keep(tensor, is_tracked and tensor.requires_grad, call, grad_fns, _calling_line())
        return result

    def value(self, tensor: torch.Tensor) -> Value:
        return self._latest.get(tensor) or self.keep(tensor, False)

    def keep(self, tensor: torch.Tensor, tracked: bool, *origin: Any) -> Value:
        self._numbers += tensor.numel()
        if len(self.values) >= MOST_VALUES or self._numbers > MOST_NUMBERS:
            raise InputError(
                f"This function is too large to follow: the limit is {MOST_VALUES} values, of "
                f"{MOST_NUMBERS:,} numbers in all. Give it less data, or shorter loops."
            )
        if tensor.is_complex():
            raise InputError("explain follows real numbers only. For complex, use `trigrad check`.")
        self._latest[tensor] = value = Value(tensor.detach().clone(), tracked, *origin)
        self.values.append(value)
        return value

    def _new(self, grad_fn: Any) -> Iterator[str]:
        """Name the nodes that a call has added to autograd's graph, oldest first."""
        if grad_fn is None or grad_fn in self._grad_fns or not grad_fn.next_functions:
            return
        self._grad_fns.add(grad_fn)
        for earlier, _ in grad_fn.next_functions:
            yield from self._new(earlier)
        yield grad_fn.name()


def _calling_line() -> Source | None:
    frame = inspect.currentframe()
    while frame and _module(frame).startswith(_NOT_THE_LOSS):
        frame = frame.f_back
    if frame is None or _module(frame).startswith(_NOT_SHOWN):  # pyright: ignore[reportArgumentType]
        return None
    place = inspect.getframeinfo(frame, context=0).positions
    if place is None or place.lineno is None or place.col_offset is None:
        return None
    line = linecache.getline(frame.f_code.co_filename, place.lineno).rstrip().encode()
    start, end = place.col_offset, place.end_col_offset  # in bytes
    end = end if end and place.end_lineno == place.lineno else len(line)
    before, operation, after = (p.decode() for p in (line[:start], line[start:end], line[end:]))
    return Source(before.lstrip(), operation, after) if operation else None


def _module(frame: Any) -> str:
    return frame.f_globals.get("__name__", "")
