"""Differentiate an expression as one would on paper. SymPy applies the rules."""

import re
from collections.abc import Callable
from itertools import count, product
from typing import Any

import numpy as np
import sympy
from sympy import Expr, Symbol

from ..notation import number, numbered
from .expression import Expression
from .subject import Derivation

DIGITS = 30
DEEPEST, LARGEST = 4, 40  # a formula past these gets a name, or its derivatives would not end
Quantity = tuple[str, tuple[Symbol, ...]]  # a name, and the variables it is differentiated by


def _function(name: str, value: Callable[..., Any], *partials: Callable[..., Any]) -> Any:
    """Define a function that SymPy differentiates by these rules, and never rewrites."""

    def fdiff(self: Any, argindex: int = 1) -> Expr:
        return sympy.sympify(partials[argindex - 1](*self.args))

    return type(name, (sympy.Function,), {"fdiff": fdiff, "value": staticmethod(value)})


_sign = _function("sign", sympy.sign, lambda a: 0)
_step = _function("step", lambda a: sympy.Max(sympy.sign(a), 0), lambda a: 0)
_sigmoid = _function(
    "sigmoid", lambda a: 1 / (1 + sympy.exp(-a)), lambda a: _sigmoid(a) * (1 - _sigmoid(a))
)
_ABOVE, _BELOW = (lambda a, b: (1 + _sign(a - b)) / 2), (lambda a, b: (1 - _sign(a - b)) / 2)
FUNCTIONS = {
    **{name: getattr(sympy, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh")},
    "log1p": lambda a: sympy.log(1 + a),
    "sigmoid": _sigmoid,
    "abs": _function("abs", abs, _sign),
    "relu": _function("relu", lambda a: sympy.Max(a, 0), _step),
    "max": _function("max", sympy.Max, _ABOVE, _BELOW),
    "min": _function("min", sympy.Min, _BELOW, _ABOVE),
}
_KEY = {
    _step: "step(a) is 1 where a > 0, and otherwise 0.",
    _sign: "sign(a) is −1 below 0 and 1 above. At 0 it is taken to be 0.",
}


def derive(
    expression: Expression, point: dict[str, float], outputs: list[str], order: int
) -> Derivation:
    sheet = _Sheet([*point], {*point, *expression.steps, *outputs})
    scope = dict(zip(point, sheet.variables, strict=True))
    results = expression.evaluate(scope, FUNCTIONS, _number, _power, sheet.shortened)
    for name, formula in zip(outputs, results, strict=True):
        sheet.shortened(formula, name)
    wanted = {
        k: [
            sheet.derivative(name, by) for name in outputs for by in product(*[sheet.variables] * k)
        ]
        for k in range(1, order + 1)
    }

    values: dict[Symbol, Any] = {x: sympy.Float(point[x.name], DIGITS) for x in sheet.variables}
    text, tex, troubles = [], [], []
    typeset = {_symbol(quantity): _quantity_in_tex(*quantity) for quantity in sheet.formulas}
    for quantity, formula in sheet.formulas.items():
        symbol = _symbol(quantity)
        written = sympy.sstr(formula, full_prec=False).replace("**", "^")
        text.append(f"{symbol.name.strip('()')} = {written}")
        tex.append(f"{typeset[symbol]} = {_tex(formula, typeset)}")
        try:
            values[symbol] = _value(formula, values)
        except ArithmeticError as error:
            values[symbol] = sympy.nan
            troubles.append(f"By hand, {text[-1]} has no value here: it needs {error}.")
    matrices = {
        k: np.array([values[_symbol(q)] for q in quantities], float).reshape(-1, len(point))
        for k, quantities in wanted.items()
    }
    notes = [note for f, note in _KEY.items() if any(e.has(f) for e in sheet.formulas.values())]
    return Derivation("\n".join(text), matrices, tex=tex, notes=notes, trouble=[*troubles, ""][0])


class _Sheet:
    """Formulas in the order in which they are written down. Each may use those before it."""

    def __init__(self, variables: list[str], taken: set[str]) -> None:
        self.variables = [Symbol(name) for name in variables]
        self.formulas: dict[Quantity, Expr] = {}
        self._taken = taken

    def shortened(self, formula: Any, name: str = "") -> Expr:
        """Return a symbol for a part that has a name, or is large enough to need one."""
        huge = (r for r in formula.atoms(sympy.Rational) if max(abs(r.p), r.q) > 10**DIGITS)
        formula = formula.xreplace({r: r.evalf(DIGITS) for r in huge})
        size = sum(1 for _ in sympy.preorder_traversal(formula))
        if not name and _depth(formula) < DEEPEST and size < LARGEST:
            return formula
        if name and formula.is_Symbol and formula.name not in self._taken:  # it has a better name
            formula = self.formulas.pop((formula.name, ()))
        unused = (numbered("w", n) for n in count(1) if (numbered("w", n), ()) not in self.formulas)
        quantity = name or next(unused), ()
        self.formulas[quantity] = formula
        return _symbol(quantity)

    def derivative(self, name: str, by: tuple[Symbol, ...]) -> Quantity:
        """Write a derivative down, by the chain rule through each part that has a name."""
        by = tuple(sorted(by, key=self.variables.index))  # their order makes no difference
        if (name, by) not in self.formulas:
            formula, x = self.formulas[self.derivative(name, by[:-1])], by[-1]
            total, used = formula.diff(x), formula.free_symbols
            for part, earlier in [q for q in self.formulas if _symbol(q) in used]:
                inner = self.derivative(part, (*earlier, x))
                factor = self.formulas[inner] if self.formulas[inner].is_Atom else _symbol(inner)
                total += formula.diff(_symbol((part, earlier))) * factor
            self.formulas[name, by] = total
        return name, by


def _value(formula: Any, values: dict[Symbol, Any]) -> Any:
    """Work a formula out from its leaves up, raising with the first piece that has no value."""

    def walk(piece: Any) -> Any:
        if piece.is_Atom:
            return values.get(piece, piece).evalf(DIGITS)
        arguments = [*map(walk, piece.args)]
        if piece.func is sympy.log and arguments[0].is_nonpositive:
            raise ArithmeticError(f"log({number(float(arguments[0]))})")
        if sympy.zoo in arguments:
            is_indeterminate = piece.is_Mul and any(a.is_zero for a in arguments)
            raise ArithmeticError("0/0" if is_indeterminate else "a division by 0")
        if sympy.nan in arguments:
            return sympy.nan
        return getattr(piece, "value", piece.func)(*arguments).evalf(DIGITS)

    value = walk(formula)
    if not (value.is_real or value is sympy.nan):
        raise ArithmeticError("a division by 0" if value is sympy.zoo else "a complex number")
    return value


def _depth(formula: Any) -> int:
    """Count how deeply functions and powers are nested."""
    return max(map(_depth, formula.args), default=0) + (formula.is_Function or formula.is_Pow)


def _number(value: float) -> Expr:
    return sympy.Integer(value) if isinstance(value, int) else sympy.Float(repr(value))


def _power(base: Expr, exponent: Expr) -> Expr:
    """Round a huge exponent, or SymPy would work out every digit of the result."""
    is_huge = isinstance(exponent, sympy.Rational) and abs(float(exponent)) > 100
    return base ** (exponent.evalf() if is_huge else exponent)


def _symbol(quantity: Quantity) -> Symbol:
    name, by = quantity
    return Symbol(f"({partial_name(name, *map(str, by))})" if by else name)


def partial_name(name: str, *by: str) -> str:
    """Return ∂f/∂x, ∂²f/∂x∂y or ∂²f/∂x²."""
    if len(by) == 1:
        return f"∂{name}/∂{by[0]}"
    return f"∂²{name}/∂{by[0]}" + ("²" if by[0] == by[1] else f"∂{by[1]}")


def _quantity_in_tex(name: str, by: tuple[Symbol, ...]) -> str:
    top = sympy.latex(Symbol(name.translate(str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789"))))
    below = [rf"\partial {sympy.latex(x)}" for x in dict.fromkeys(by)]
    if len(by) == 2:
        return rf"\frac{{\partial^2 {top}}}{{{' '.join(below)}{'^2' * (len(below) == 1)}}}"
    return rf"\frac{{\partial {top}}}{{{below[0]}}}" if by else top


def _tex(formula: Expr, names: dict[Symbol, str]) -> str:
    """Brackets that stretch are set loosely, so keep them only where there is a fraction."""
    tex = sympy.latex(formula, symbol_names=names)
    if r"\frac" not in tex:
        return tex.replace(r"\left(", "(").replace(r"\right)", ")")
    return re.sub(r"\\left\(([^\\]*)\\right\)", r"(\1)", tex)
