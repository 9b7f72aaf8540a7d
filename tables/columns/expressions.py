"""Engineered features such as width*depth or log(x). simpleeval walks the syntax tree."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from simpleeval import FunctionNotDefined, InvalidExpression, NameNotDefined, SimpleEval

from ...core.support.errors import InputError, unknown
from ..table import match_name

_UNARY = ("abs", "sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")
_UNARY += ("floor", "ceil", "sign")
_UFUNCS = {name: getattr(np, name) for name in _UNARY} | {"min": np.minimum, "max": np.maximum}
# Otherwise a ufunc would take a spare argument for the place to write its result.
_FUNCTIONS = {name: partial(ufunc, out=None) for name, ufunc in _UFUNCS.items()}

_OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_OPERATORS |= {ast.Mod: np.mod, ast.Pow: np.float_power, ast.USub: np.negative, ast.UAdd: np.copy}
_COMPARISONS = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Eq: np.equal}
_COMPARISONS |= {ast.Gt: np.greater, ast.GtE: np.greater_equal}
_OPERATORS |= {node: lambda a, b, f=f: 1.0 * f(a, b) for node, f in _COMPARISONS.items()}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Constant)
_MAX_LENGTH = 500


class FeatureFormula(NamedTuple):
    text: str
    code: str  # with each column written as _<position>
    columns: tuple[int, ...]

    def evaluate(self, values: Mapping[int, np.ndarray], names: Sequence[str] = ()) -> np.ndarray:
        """`names` are the columns to offer in place of one that does not exist."""
        evaluator = SimpleEval(_OPERATORS, _FUNCTIONS, {f"_{j}": values[j] for j in self.columns})
        evaluator.nodes = {node: evaluator.nodes[node] for node in _SYNTAX}  # pyright: ignore
        try:
            with np.errstate(all="ignore"):  # the caller finds the row that is not finite
                result = evaluator.eval(self.code, ast.parse(self.code, mode="eval").body)
            if self.columns:
                return np.asarray(result).astype(float, casting="same_kind", copy=False)
        except FunctionNotDefined as error:
            raise unknown("function", vars(error)["func_name"], _FUNCTIONS) from None
        except NameNotDefined as error:
            raise unknown("column", error.name, names) from None
        except (InvalidExpression, SyntaxError, TypeError, ValueError, OverflowError, RuntimeError):
            if self.columns and re.search(r"[^\w\s]", self.text):
                raise InputError(
                    f"Cannot work out the feature {self.text!r}. Use column names, numbers, "
                    f"+ - * / ^ %, one of < <= > >= ==, brackets and {', '.join(_FUNCTIONS)}."
                ) from None
        raise unknown("column", self.text, names)


def parse_expression(text: str, names: Sequence[str]) -> FeatureFormula:
    if len(text) > _MAX_LENGTH:
        raise InputError(f"A feature may have {_MAX_LENGTH} characters; one has {len(text):,}.")
    examples = {}

    def placeholder(match: re.Match[str]) -> str:
        if (position := match_name(match[0], names)) is None:
            return match[0]
        examples[position] = np.ones(2)
        return f"_{position}"

    # Column names go first, so that they may hold spaces, dots and signs.
    present = [n for n in names if n.casefold() in text.casefold() and re.search(r"[^\d.]", n)]
    alternatives = "|".join(map(re.escape, sorted(present, key=len, reverse=True))) or "(?!)"
    code = re.sub(rf"(?<![\w.])({alternatives})(?![\w.(])", placeholder, text, flags=re.IGNORECASE)
    expression = FeatureFormula(text, code.replace("^", "**").strip(), tuple(examples))
    expression.evaluate(examples, names)  # a trial finds every mistake but a value out of range
    return expression
