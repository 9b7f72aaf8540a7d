"""Give each recorded value the name that a reader would: z, v₃, Xᵀ."""

import re
from itertools import count
from typing import Any

from ..graph import Operand
from ..notation import Word, constant, formula, numbered
from .recorder import Call, Tape, Value

_NUMBERED = ("v", "c", "s")  # a value, a constant, a share


class Names:
    def __init__(self, tape: Tape) -> None:
        self._names = tape.names
        self._definitions: dict[Value, str] = {}
        for value in tape.values:
            if value not in self._names:
                self.give(value, assigned_to(value) or "v")

    def give(self, value: Value, stem: str) -> None:
        self._names[value] = self._unused(stem)

    def __getitem__(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = self._name_constant(value)
        return self._names[value]

    def words(self, call: Call) -> list[Any]:
        return [Word(self[item]) if isinstance(item, Value) else item for item in call.arguments]

    def operand(self, value: Value) -> Operand:
        return Operand(self[value], value.array, self._definitions.get(value, ""))

    def _name_constant(self, value: Value) -> str:
        if value.snapshot.ndim == 0 and value.snapshot.is_floating_point():
            return constant(value.snapshot.item())
        text = formula(value.call, self.words(value.call))
        if 0 < len(text) <= 12:  # such as Xᵀ or Z > 0
            return text
        self._definitions[value] = text
        return self._unused("c")

    def _unused(self, stem: str) -> str:
        taken = set(self._names.values())
        if stem not in (*_NUMBERED, *taken):
            return stem
        first = 1 if stem in _NUMBERED else 2
        return next(name for n in count(first) if (name := numbered(stem, n)) not in taken)


def assigned_to(value: Value) -> str | None:
    """Return "z" for the value that the line `z = X @ theta` assigns."""
    if value.source is None or value.source.after.partition("#")[0].strip():
        return None
    match = re.fullmatch(r"(\w+) *= *", value.source.before)
    return match[1] if match else None
