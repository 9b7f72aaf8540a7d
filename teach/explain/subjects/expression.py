"""Read an expression such as "u = x*y; sin(u), u + y". simpleeval walks its syntax tree."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simpleeval import SimpleEval

from ....core.model import Array
from ....core.support.errors import InputError, unknown
from .subject import Scope

UNARY = ("abs", "sqrt", "exp", "log", "log1p", "sin", "cos", "tan", "tanh", "sigmoid", "relu")
ARITY = dict.fromkeys(UNARY, 1) | {"min": 2, "max": 2}
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
MAX_LENGTH = 200
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Load, ast.Pow, *OPERATORS)
_NAME = re.compile(r"[^\W\d_]+(_?[^\W_]+)?")


def real_power(base: Any, exponent: Any) -> Any:
    """Refuse (−8)^0.5, to which Python's own ** gives a complex answer. Keep x^2 a whole power."""
    if type(exponent) is not float:
        return base**exponent
    if type(base) is float:
        return math.pow(base, exponent)
    return base ** (int(exponent) if exponent.is_integer() and abs(exponent) < 100 else exponent)


@dataclass(frozen=True)
class Expression:
    text: str
    steps: dict[str, ast.expr]  # the named parts, in order
    results: list[ast.expr]
    variables: list[str]

    def evaluate(
        self,
        scope: Scope,
        functions: Mapping[str, Callable[..., Array]],
        number: Callable[[float], Any] = float,
        power: Callable[[Any, Any], Any] = real_power,
        each: Callable[..., Any] = lambda value, name="": value,
    ) -> list[Array]:
        """Work the outputs out on any kind of value, adding the named parts to `scope`.

        `each` may replace the result of any operation, and any named part.
        """
        walker = SimpleEval(OPERATORS | {ast.Pow: power}, dict(functions), scope)
        rules: Any = walker.nodes
        rules[ast.Constant] = lambda node: number(node.value)
        for kind in (ast.BinOp, ast.Call):
            rules[kind] = lambda node, rule=rules[kind]: each(rule(node))
        for name, tree in self.steps.items():
            scope[name] = each(walker.eval(self.text, tree), name)
        return [walker.eval(self.text, tree) for tree in self.results]


def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise InputError(f"An expression may have {MAX_LENGTH} characters; this has {len(text):,}.")
    source = re.sub(r"\bln *\(", "log(", text.strip().replace("^", "**"))
    try:
        *assignments, last = ast.parse(source).body
    except (SyntaxError, ValueError):
        raise _malformed(text) from None
    if not isinstance(last, ast.Expr):
        raise _malformed(text)

    steps, read = {}, []
    for statement in assignments:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=tree):
                read += _names_in(tree, text)
                if name in steps or name in read:
                    raise InputError(f"{name} already has a value in {text!r}. Use a new name.")
                steps[name] = tree
            case _:
                raise _malformed(text)
    results = last.value.elts if isinstance(last.value, ast.Tuple | ast.List) else [last.value]
    read += [name for tree in results for name in _names_in(tree, text)]
    if unused := [name for name in steps if name not in read]:
        raise InputError(f"{unused[0]} is never used in {text!r}. Use it, or leave it out.")
    variables = [name for name in dict.fromkeys(read) if name not in steps]
    if not variables:
        raise InputError(f"{text!r} has no variable to differentiate by. Try x*y + sin(x).")
    return Expression(text.strip(), steps, results, variables)


def _names_in(tree: ast.AST, text: str) -> list[str]:
    """Return the names that a tree reads, left to right, refusing anything but arithmetic."""
    match tree:
        case ast.Name(id=name) if _NAME.fullmatch(name) and name not in ARITY:
            return [name]
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            if math.isfinite(number):
                return []
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in ARITY:
                raise unknown("function", name, ARITY)
            if len(arguments) == ARITY[name]:
                return [name for argument in arguments for name in _names_in(argument, text)]
        case _ if isinstance(tree, _SYNTAX):
            return [name for child in ast.iter_child_nodes(tree) for name in _names_in(child, text)]
    raise _malformed(text)


def _malformed(text: str) -> InputError:
    return InputError(
        f"Cannot read the expression {text!r}. Use variables, numbers, + - * / ^, brackets, "
        f"min(a, b), max(a, b) and the functions {', '.join(UNARY)}. "
        "Write 2*x for 2x, put commas between outputs, and name a part so: u = x*y; u + sin(u)."
    )
