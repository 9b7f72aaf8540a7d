"""One of the two implementations, in a form that does not depend on its framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from traceback import extract_tb
from typing import Any, NamedTuple

import numpy as np

from ....backends.adapters import Adapter
from ....core.layout import Array, Nest
from ....core.support.errors import InputError, TrigradError
from ....core.support.usercode import blame
from ..program import Frame, Operation, Program, Slot

Watch = Callable[[Operation, Slot, np.ndarray], None]
Move = Callable[[Any], Any]  # takes a number or a NumPy array, and returns one near it


class Inconclusive(TrigradError):
    """Why neither "agree" nor "mismatch" can be said."""

    @classmethod
    def from_randomness(cls, finding: str) -> "Inconclusive":
        return cls(
            f"{finding}, so the two cannot be compared. Switch dropout off: model.eval() in "
            "PyTorch and NNX, deterministic=True in linen, or eqx.nn.inference_mode(model)."
        )


class UserCall(NamedTuple):
    """A side as it was given."""

    label: str
    function: Callable[..., Any]
    params: Nest
    state: tuple[Nest, ...]  # empty, or the state alone
    inputs: tuple[Nest, ...]
    loss: Callable[[Any], Array] | None

    def outputs(self, params: Nest, state: tuple[Nest, ...], inputs: Nest) -> tuple[Nest, Nest]:
        """Call the side, and return its named outputs and its new state."""
        output, new_state = self.function(params, *state, *inputs), None
        if state:
            if not isinstance(output, tuple | list) or len(output) != 2:
                raise InputError(f"Side {self.label} has a state, so must return (output, state).")
            output, new_state = output
        named = dict(named_arrays(output, "output"))
        if not named:
            raise InputError(f"Side {self.label} returned {output!r:.60}, which holds no array.")
        return named | ({"loss": self.loss(output)} if self.loss else {}), new_state


@dataclass(eq=False)
class Leaf:
    """A floating array that a side starts from."""

    name: str
    values: np.ndarray
    # "parameter", "input", "frozen" (a parameter that is not trained), "buffer" (any other array
    # that both sides hold) or "constant" (one that only this side holds, or a mask)
    role: str
    is_declared: bool = False  # whether the framework, not we, took it for a parameter
    folded: np.ndarray | None = None  # where one side adds two biases up, their sum

    @property
    def is_fresh(self) -> bool:
        """Whether it is all ones or all zeros, as a new gain or bias is."""
        first = self.values.flat[0] if self.values.size else None
        return first in (0, 1) and bool(np.all(self.values == first))


class Side(ABC):
    """Making one calls the user's code as it is. After that, `run` repeats the call in float64."""

    adapter: Adapter
    leaves: list[Leaf]
    outputs: dict[str, np.ndarray]  # in the dtype that the side was given in
    state: dict[str, Leaf]  # what a call may change, with the leaf that held it before
    forward: Program  # its results are the outputs, then the state
    backward: Program  # its results are a gradient for each of `differentiated`
    differentiated: list[Leaf]
    has_autodiff = True
    branches_on_values = False  # if so, the record holds at the given parameters only

    def __init__(self, call: UserCall) -> None:
        self.call, self.label = call, call.label
        self.can_change_state = bool(call.state)

    @abstractmethod
    def trained_nest(self, arrays: dict[Leaf, Array]) -> Nest:
        """Put arrays in the structure in which an optimiser gets this side's parameters."""

    def with_role(self, *roles: str) -> list[Leaf]:
        return [leaf for leaf in self.leaves if leaf.role in roles]

    def may_be_frozen(self, leaf: Leaf) -> bool:
        """Only a PyTorch module says for certain that a parameter is trained."""
        return not (leaf.is_declared and self.adapter.name == "torch")

    def slots(self, program: Program, *roles: str) -> list[Slot]:
        pairs = zip(program.leaves, self.leaves, strict=True)
        return [slot for slot, leaf in pairs if leaf.role in roles]

    def data_in(self, program: Program) -> set[Slot]:
        """Return the arrays that depend on the inputs, be those floating or tokens."""
        tokens = [slot for slot in program.sources if not slot.is_float and slot.size > 1]
        return program.descendants([*self.slots(program, "input"), *tokens])

    def run(
        self,
        program: Program,
        point: Callable[[Leaf], np.ndarray],
        move: Move | None = None,
        watch: Watch | None = None,
        wide: bool = True,
    ) -> list[np.ndarray]:
        """Run a program from other leaves. `move` gets each constant where it meets the data."""
        adapter = self.adapter
        roles = ("parameter", "input", "frozen", "buffer")
        varying = program.descendants([*self.slots(program, *roles), *program.seeds])

        def adjust(operation: Operation, arguments: dict[Any, Any]) -> None:
            if move is None or varying.isdisjoint(operation.results):
                return
            for key, item in operation.arguments.items():
                if isinstance(item, float):
                    arguments[key] = float(move(item))
                elif isinstance(item, Slot) and item.is_float and item not in varying:
                    before = self.view(arguments[key])
                    if key not in operation.overwrites and (after := move(before)) is not before:
                        arguments[key] = adapter.from_numpy(np.asarray(after))

        def look(operation: Operation, slot: Slot, array: Array) -> None:
            if watch and slot.is_float:
                watch(operation, slot, self.view(array))

        sources = program.sources | dict(zip(program.leaves, map(point, self.leaves), strict=True))
        with adapter.settings(), np.errstate(all="ignore"):
            arrays = {slot: self.load(slot, source, wide) for slot, source in sources.items()}
            return [*map(self.view, program.run(arrays, wide, adjust, look))]

    @abstractmethod
    def load(self, slot: Slot, source: Any, wide: bool) -> Array:
        """Return one of a program's sources as an array of the framework."""

    def view(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    @contextmanager
    def blaming_the_user(self, doing: str = "") -> Iterator[None]:
        try:
            yield
        except (TrigradError, MemoryError):
            raise
        except Exception as error:
            text = str(error).lower()
            if "dropout" in text and any(word in text for word in ("rng", "key", "deterministic")):
                raise Inconclusive.from_randomness(
                    f"Side {self.label} has active dropout"
                ) from error
            frames = [Frame(f.filename, 0, f.name) for f in extract_tb(error.__traceback__)]
            own = [frame.file for frame in frames if not frame.library and not frame.is_ours]
            where = blame(error, own[-1] if own else None)
            raise InputError(f"Side {self.label} failed{doing}. {where}") from error


def named_arrays(nest: Nest, name: str) -> Iterator[tuple[str, Any]]:
    """Yield the arrays and numbers in any nest. Keys are sorted, as JAX sorts them."""
    if is_dataclass(nest) and not isinstance(nest, Mapping):
        nest = {field.name: getattr(nest, field.name) for field in fields(nest)}
    if isinstance(nest, Mapping):
        for key in sorted(nest, key=str):
            yield from named_arrays(nest[key], f"{name}.{key}".lstrip("."))
    elif isinstance(nest, list | tuple):
        for place, item in enumerate(nest):
            yield from named_arrays(item, f"{name}[{place}]")
    elif hasattr(nest, "shape") or isinstance(nest, float) or hasattr(nest, "named_parameters"):
        yield name, nest


def make_leaf(name: str, values: np.ndarray, role: str, is_declared: bool = False) -> Leaf:
    if role == "input" and _is_mask(values):
        role = "constant"  # x · mask and where(mask, x, 0) differ in the mask's gradient alone
    return Leaf(name or "params", values, role, is_declared)


def _is_mask(values: np.ndarray) -> bool:
    return bool(values.any() and np.all((values == 0) | (values == 1) | (values <= -1e4)))


def require_full_precision(name: str, dtype: object) -> None:
    if str(dtype).removeprefix("torch.") not in ("float32", "float64"):
        raise InputError(
            f"{name} is {dtype}. Parity needs real parameters in float32 or float64, "
            "so convert both sides first."
        )


def output_gradients(outputs: Mapping[str, Any]) -> list[np.ndarray]:
    """Return what the backward pass starts from: the loss or, with none, a random direction."""
    shapes = {name: tuple(output.shape) for name, output in outputs.items()}
    if "loss" in shapes:
        return [np.full(shape, name == "loss", np.float32) for name, shape in shapes.items()]
    rng = np.random.default_rng(0)
    return [np.asarray(rng.standard_normal(shape), np.float32) for shape in shapes.values()]
