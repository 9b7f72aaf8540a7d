"""Differentiate an expression as one would on paper. SymPy applies the rules."""

import re

import numpy as np
import sympy

from .expression import Expression
from .subject import Derivation

FUNCTIONS = {
    **{name: getattr(sympy, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh")},
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    "log1p": lambda a: sympy.log(1 + a),
    "sigmoid": lambda a: 1 / (1 + sympy.exp(-a)),
    "relu": lambda a: sympy.Piecewise((a, a > 0), (0, True)),
}


def derive(expression: Expression, point: dict[str, float], output: str) -> Derivation:
    symbols = {name: sympy.Symbol(name, real=True) for name in point}
    f = expression.evaluate(dict(symbols), FUNCTIONS, _number, _power)
    text, tex = [f"{output} = {f}"], [f"{output} = {_tex(f)}"]
    gradient, at = [], [(symbols[name], sympy.Float(value, 30)) for name, value in point.items()]
    for name, symbol in symbols.items():
        slope = sympy.diff(f, symbol)
        text.append(f"∂{output}/∂{name} = {slope}")
        partial = rf"\frac{{\partial {output}}}{{\partial {_tex(symbol)}}}"
        tex.append(f"{partial} = {_tex(slope)}")
        gradient.append(_real(slope.subs(at)))
    return Derivation("\n".join(text).replace("**", "^"), np.array(gradient), tex)


def _number(value: float) -> sympy.Expr:
    return sympy.Integer(value) if isinstance(value, int) else sympy.Float(repr(value))


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """Round a huge exponent, or SymPy would work out every digit of the result."""
    is_huge = isinstance(exponent, sympy.Rational) and abs(float(exponent)) > 100
    return base ** (exponent.evalf() if is_huge else exponent)


def _tex(formula: sympy.Expr) -> str:
    """Brackets that stretch are set loosely, so keep them only around what may be tall."""
    return re.sub(r"\\left\(([^\\]*)\\right\)", r"(\1)", sympy.latex(formula))


def _real(value: sympy.Expr) -> float:
    try:
        return float(value)
    except TypeError:  # complex, or infinite with no sign: there is no derivative here
        return np.nan
