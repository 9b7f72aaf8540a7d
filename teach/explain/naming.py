"""Give each recorded value the name that a reader would: z, v₃, Xᵀ."""

import re
from itertools import count
from typing import Any

from .graph import Operand
from .notation import Word, formula, number
from .recorder import Call, Value

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def numbered(letter: str, place: int) -> str:
    return letter + str(place).translate(_SUBSCRIPTS)


class Names:
    def __init__(self, given: dict[Value, str], nodes: list[Value]) -> None:
        self._names = dict(given)
        self._definitions: dict[Value, str] = {}
        for value in nodes:
            if value not in self._names:
                self._names[value] = self._unused(_assigned_to(value) or "v")

    def __getitem__(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = self._name_constant(value)
        return self._names[value]

    def words(self, call: Call) -> list[Any]:
        return [Word(self[item]) if isinstance(item, Value) else item for item in call.arguments]

    def operand(self, value: Value) -> Operand:
        return Operand(self[value], value.snapshot.numpy(), self._definitions.get(value, ""))

    def _name_constant(self, value: Value) -> str:
        if value.snapshot.ndim == 0 and value.snapshot.is_floating_point():
            return number(value.snapshot.item())
        text = formula(value.call, self.words(value.call)) if value.call else ""
        if 0 < len(text) <= 12:  # such as Xᵀ or Z > 0
            return text
        self._definitions[value] = text
        return self._unused("c")

    def _unused(self, stem: str) -> str:
        taken = set(self._names.values())
        if stem not in ("v", "c", *taken):
            return stem
        first = 1 if stem in ("v", "c") else 2
        return next(name for n in count(first) if (name := numbered(stem, n)) not in taken)


def _assigned_to(value: Value) -> str | None:
    """Return "z" for the value that the line `z = X @ theta` assigns."""
    if value.source is None or value.source.after.partition("#")[0].strip():
        return None
    match = re.fullmatch(r"(\w+) = ", value.source.before)
    return match[1] if match else None
