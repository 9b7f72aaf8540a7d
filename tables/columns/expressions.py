"""Engineered features such as width*depth or log(x). simpleeval walks the syntax tree."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from ...core.support.errors import InputError, unknown
from ..table import match_name

_UNARY = ("abs", "sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")
_UNARY += ("floor", "ceil", "sign")
FUNCTIONS = {name: getattr(np, name) for name in _UNARY} | {"min": np.minimum, "max": np.maximum}

_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: lambda a, b: 1.0 * (a < b),
    ast.LtE: lambda a, b: 1.0 * (a <= b),
    ast.Gt: lambda a, b: 1.0 * (a > b),
    ast.GtE: lambda a, b: 1.0 * (a >= b),
    ast.Eq: lambda a, b: 1.0 * (a == b),
}
_SYNTAX = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Load)
_MAX_LENGTH = 500


@dataclass(frozen=True)
class Expression:
    text: str
    code: str  # with each column written as _<position>
    columns: tuple[int, ...]

    def evaluate(self, values: Mapping[int, np.ndarray]) -> np.ndarray:
        names = {f"_{position}": values[position] for position in self.columns}
        with np.errstate(all="ignore"):  # the caller finds the row that is not finite
            try:
                result = SimpleEval(_OPERATORS, FUNCTIONS, names).eval(self.code)
                return np.asarray(result, float)
            except (InvalidExpression, TypeError, ValueError, OverflowError):
                raise _malformed(self.text) from None


def parse_expression(text: str, names: Sequence[str]) -> Expression:
    if len(text) > _MAX_LENGTH:
        raise InputError(f"A feature may have {_MAX_LENGTH} characters; one has {len(text):,}.")
    columns = []

    def placeholder(match: re.Match[str]) -> str:
        if (position := match_name(match[0], names)) is None:
            return match[0]
        columns.append(position)
        return f"_{position}"

    # Column names go first, so that they may hold spaces, dots and signs.
    present = [n for n in names if n.casefold() in text.casefold() and re.search(r"[^\d.]", n)]
    alternatives = "|".join(map(re.escape, sorted(present, key=len, reverse=True))) or "(?!)"
    code = re.sub(rf"(?<![\w.])({alternatives})(?![\w.(])", placeholder, text, flags=re.IGNORECASE)
    code = code.replace("^", "**").strip()
    try:
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        if columns and re.search(r"[*/^+]", text):
            raise _malformed(text) from None
        raise unknown("column", text, names) from None

    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Name) and node in called:
            if node.id not in FUNCTIONS:
                raise unknown("function", node.id, FUNCTIONS)
        elif isinstance(node, ast.Name):
            if node.id not in [f"_{position}" for position in columns]:
                raise unknown("column", node.id, names)
        elif isinstance(node, ast.Constant):
            if type(node.value) not in (int, float):
                raise _malformed(text)
        elif isinstance(node, ast.Call):
            # A ufunc would take a spare argument for the place to write its result.
            function = FUNCTIONS.get(getattr(node.func, "id", ""))
            if function is not None and len(node.args) != function.nin:
                raise _malformed(text)
        elif not isinstance(node, _SYNTAX) and type(node) not in _OPERATORS:
            raise _malformed(text) if columns else unknown("column", text, names)
    if not columns:
        raise unknown("column", text, names)
    return Expression(text, code, tuple(dict.fromkeys(columns)))


def _malformed(text: str) -> InputError:
    return InputError(
        f"Cannot work out the feature {text!r}. Use column names, numbers, + - * / ^ %, "
        f"one of < <= > >= ==, brackets and the functions {', '.join(FUNCTIONS)}."
    )
