"""How to write an operation and its derivative. These are only words: PyTorch gives the numbers.

{0} and {1} are the arguments, {out} is the result, and {g} is the gradient that reaches it.
An operation that is not listed is written as a call, and its derivative is shown with no formula.
"""

import re
from collections.abc import Mapping
from math import isclose
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:  # it imports torch, which a report must not need
    from .autograd.recorder import Call

# name: (the operation, its derivative by the first argument, by the second, ...)
ENTRYWISE = {
    "add": ("{0} + {1}", "1", "1"),
    "sub": ("{0} − {1}", "1", "−1"),
    "rsub": ("{1} − {0}", "−1", "1"),
    "mul": ("{0} · {1}", "{1}", "{0}"),
    "div": ("{0} / {1}", "1 / {1}", "−{0} / {1}^2"),
    "rdiv": ("{1} / {0}", "−{1} / {0}^2", "1 / {0}"),
    "pow": ("{0}^{1}", "{1} · {0}^({1} − 1)", "{out} · log({0})"),
    "rpow": ("{1}^{0}", "{out} · log({1})", "{0} · {1}^({0} − 1)"),
    "neg": ("−{0}", "−1"),
    "square": ("{0}^2", "2 · {0}"),
    "sqrt": ("sqrt({0})", "1 / (2 · {out})"),
    "exp": ("exp({0})", "{out}"),
    "log": ("log({0})", "1 / {0}"),
    "log1p": ("log(1 + {0})", "1 / (1 + {0})"),
    "logaddexp": ("log(e^{0} + e^{1})", "exp({0} − {out})", "exp({1} − {out})"),
    "sin": ("sin({0})", "cos({0})"),
    "cos": ("cos({0})", "−sin({0})"),
    "tan": ("tan({0})", "1 + {out}^2"),
    "tanh": ("tanh({0})", "1 − {out}^2"),
    "abs": ("abs({0})", "sign({0})"),
    "floor": ("floor({0})", "0"),
    "sigmoid": ("sigmoid({0})", "{out} · (1 − {out})"),
    "relu": ("relu({0})", "step({0})"),
    "maximum": ("max({0}, {1})", "(1 + sign({0} − {1})) / 2", "(1 − sign({0} − {1})) / 2"),
    "minimum": ("min({0}, {1})", "(1 − sign({0} − {1})) / 2", "(1 + sign({0} − {1})) / 2"),
}
# name: its second derivatives, by the first argument twice, by one of each, by the second twice
SECOND = {
    "mul": ("0", "1", "0"),
    "div": ("0", "−1 / {1}^2", "2 · {0} / {1}^3"),
    "rdiv": ("2 · {1} / {0}^3",),
    "pow": (
        "{1} · ({1} − 1) · {0}^({1} − 2)",
        "{0}^({1} − 1) · (1 + {1} · log({0}))",
        "{out} · log({0})^2",
    ),
    "rpow": ("{out} · log({1})^2",),
    "square": ("2",),
    "sqrt": ("−1 / (4 · {out}^3)",),
    "exp": ("{out}",),
    "log": ("−1 / {0}^2",),
    "log1p": ("−1 / (1 + {0})^2",),
    "sin": ("−sin({0})",),
    "cos": ("−cos({0})",),
    "tan": ("2 · {out} · (1 + {out}^2)",),
    "tanh": ("−2 · {out} · (1 − {out}^2)",),
    "sigmoid": ("{out} · (1 − {out}) · (1 − 2 · {out})",),
    **dict.fromkeys(("abs", "relu"), ("0",)),
}
OTHERS = {
    "matmul": ("{0} @ {1}", 2),
    "T": ("{0}ᵀ", 1),
    "zeros_like": ("0", 1),
    "ones_like": ("1", 1),
    "gt": ("{0} > {1}", 2),
    "ge": ("{0} ≥ {1}", 2),
    "lt": ("{0} < {1}", 2),
    "le": ("{0} ≤ {1}", 2),
}
# The gradient sent to each side of a matrix product, by the dimensions of the two sides.
PRODUCTS = {
    (2, 2): ("{g} @ {1}ᵀ", "{0}ᵀ @ {g}"),
    (2, 1): ("outer({g}, {1})", "{0}ᵀ @ {g}"),
    (1, 2): ("{1} @ {g}", "outer({0}, {g})"),
    (1, 1): ("{g} · {1}", "{g} · {0}"),
}
MOVES = ("T", "mT", "getitem", "reshape", "unbind", "concat", "stack")
MOVED = ("1 where an entry was copied, else 0", "{g}, each entry back where it came from")
_CHOSEN = ("1 for the entry that won, else 0", "{g}, to the entry that won")
# name: (the local derivative, the gradient sent), in words
IN_WORDS = {
    "sum": ("1 for each entry that was added", "{g}, copied to each entry"),
    "mean": ("1 / count for each entry", "{g} / count, copied to each entry"),
    **dict.fromkeys(("max", "min", "amax", "amin"), _CHOSEN),
    **dict.fromkeys(MOVES, MOVED),
}


_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Notation(NamedTuple):
    """Templates for a call; and by argument, its local derivative and the gradient it sends."""

    formula: str
    local: Mapping[int, str] = {}
    sent: Mapping[int, str] = {}


class Word(str):
    """A name, which is written with no quotes inside a list of arguments."""

    __repr__ = str.__str__


def number(value: float, digits: int = 4) -> str:
    text = f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return text.replace("-", "−").replace("nan", "NaN").replace("inf", "∞")


def constant(value: float) -> str:
    """Write a formula's own number in full if it is short, or x^2.00001 would read as x²."""
    exact = (n for n in range(4, 10) if isclose(float(f"{value:.{n}g}"), value, rel_tol=1e-14))
    return number(value, 19 if isinstance(value, int) else next(exact, 4))


def numbered(letter: str, place: int) -> str:
    return letter + str(place).translate(_SUBSCRIPTS)


def fill(template: str, words: list[Any], out: str = "", g: str = "") -> str:
    """Put names or numbers into a template."""
    bare = re.sub(r"\(\{(\d+)\}\)", r"({bare[\1]})", template)  # it has brackets already
    text = bare.format(*map(_operand, words), bare=[*map(_argument, words)], out=out, g=g)
    return re.sub(r"\^([23])(?![\d.e])", lambda power: "²³"[int(power[1]) - 2], text)


def as_factor(text: str) -> str:
    """Put brackets round a sum, or a minus sign, that is to be multiplied."""
    outer = text
    while outer != (shorter := re.sub(r"\([^()]*\)", "", outer)):
        outer = shorter
    return f"({text})" if re.search(r"^−| [+−] ", outer) else text


def literal(text: str) -> str:
    """Return the template that gives this very text."""
    return text.replace("{", "{{").replace("}", "}}")


def formula(call: "Call", words: list[Any]) -> str:
    """Write a call, given its flat arguments with a Word for each tensor."""
    if call.notation:
        return fill(call.notation.formula, words)
    if _is_plain(call):
        return fill((ENTRYWISE | OTHERS)[call.name][0], words)
    args, kwargs = call.nesting.unflatten(words)
    if call.name == "getitem":
        index = args[1] if isinstance(args[1], tuple) else [args[1]]
        return f"{args[0]}[{', '.join(map(_argument, index))}]"
    if call.name == "unbind" and list(args[1:]) in ([], [0]) and not kwargs:
        return f"{args[0]}[{call.output}]"
    if call.name in ("sum", "mean", "amax", "amin", "concat", "stack") and len(args) == 2:
        args, kwargs = args[:1], {"axis": args[1]} | kwargs
    settings = [f"{k}={_argument(v)}" for k, v in kwargs.items() if not _is_default(k, v)]
    text = f"{call.name}({', '.join([*map(_argument, args), *settings])})"
    return text if call.output is None else f"{text}[{call.output}]"


def derivative(call: "Call", position: int) -> tuple[str, str]:
    """Return templates, perhaps empty, for one local derivative and the gradient that it sends."""
    if call.notation:
        return call.notation.local.get(position, ""), call.notation.sent.get(position, "")
    if call.name in ENTRYWISE and _is_plain(call):
        return _power_rule(call, 1) or ENTRYWISE[call.name][1 + position], ""
    if call.name == "matmul":
        sides: Any = tuple(value.snapshot.ndim for value in call.operands.values())
        local = f"{{{1 - position}}}" if (sides, position) in _OTHER_SIDE else ""
        return local, PRODUCTS.get(sides, ("", ""))[position]
    is_pair = call.name in ("max", "min") and len(call.operands) > 1
    return ("", "") if is_pair else IN_WORDS.get(call.name, ("", ""))


def share(call: "Call", position: int, is_summed: bool) -> Notation:
    """Write the gradient that a call sends to one argument, as a function in its own right.

    Its arguments are the call's, and then the gradient that arrives.
    """
    last = len(call.arguments)
    (local, sent), g = derivative(call, position), f"{{{last}}}"
    if sent or not local:
        return Notation(sent.replace("{g}", g) or f"the share of {g} for {{{position}}}")
    out = call.notation.formula if call.notation else ENTRYWISE[call.name][0]

    def times_g(factor: str) -> str:
        factor = factor.replace("{out}", out if out.endswith(")") else f"({out})")
        return {"0": "0", "1": g, "−1": f"−{g}"}.get(factor, f"{g} · {as_factor(factor)}")

    if is_summed:
        return Notation(f"sum of {times_g(local)}")
    second = dict(enumerate(SECOND.get(call.name, ())[position:]))
    second |= {0: rule} if (rule := _power_rule(call, 2)) else {}
    by_argument = {at: times_g(factor) for at, factor in second.items() if at < last}
    return Notation(times_g(local), by_argument | {last: local.replace("{out}", f"{out}")})


def is_linear(call: "Call") -> bool:
    """Say whether a call's tangent is the same call, on one argument's tangent."""
    is_alone = len(call.operands) == 1
    is_move = call.notation is not None and call.notation.local.get(0) == MOVED[0]
    return call.name == "matmul" or (is_alone and (is_move or call.name in (*MOVES, "sum", "mean")))


def _power_rule(call: "Call", order: int) -> str:
    """Write a derivative of a power whose exponent is a plain number."""
    if call.name != "pow" or not isinstance(n := call.arguments[1], int | float):
        return ""
    factor, power = n if order == 1 else n * (n - 1), n - order
    if power == 0 or factor == 0:
        return constant(factor)
    return f"{constant(factor)} · {{0}}" + ("" if power == 1 else f"^{_operand(power)}")


_OTHER_SIDE = (((2, 1), 1), ((1, 1), 0), ((1, 1), 1))  # products whose Jacobian is the other side


def _is_plain(call: "Call") -> bool:
    """Say whether a listed operation has just its usual arguments: no alpha=, no rounding_mode=."""
    if call.name in ENTRYWISE:
        return len(call.arguments) == len(ENTRYWISE[call.name]) - 1
    return call.name in OTHERS and len(call.arguments) == OTHERS[call.name][1]


def _is_default(keyword: str, value: Any) -> bool:
    return value is None or value is False or keyword in ("dtype", "device")


def _operand(item: Any) -> str:
    """Write an argument that stands beside an operator."""
    text = _argument(item)
    return f"({text})" if re.search(r"^−|[ /^²³]", text) else text


def _argument(item: Any) -> str:
    if isinstance(item, slice):
        ends = [item.start, item.stop] + [item.step] * (item.step is not None)
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(item, int | float) and not isinstance(item, bool):
        return constant(item)
    if isinstance(item, Word | tuple | list | bool | str | None):
        return repr(item)
    return "…"  # an Ellipsis, or something too long to write out, such as a NumPy array
