"""How to write an operation and its derivative. These are only words: PyTorch gives the numbers.

{0} and {1} are the arguments, {out} is the result, and {g} is the gradient that reaches it.
An operation that is not listed is written as a call, and its derivative is shown with no formula.
"""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # it imports torch, which a report must not need
    from .recorder import Call

# name: (the operation, its slope by the first argument, by the second, ...)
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
_MOVED = ("1 where an entry was copied, else 0", "{g}, each entry back where it came from")
_CHOSEN = ("1 for the entry that won, else 0", "{g}, to the entry that won")
# name: (the local derivative, the gradient sent), in words
IN_WORDS = {
    "sum": ("1 for each entry that was added", "{g}, copied to each entry"),
    "mean": ("1 / count for each entry", "{g} / count, copied to each entry"),
    **dict.fromkeys(("max", "min", "amax", "amin"), _CHOSEN),
    **dict.fromkeys(("T", "mT", "getitem", "reshape", "unbind", "concat", "stack"), _MOVED),
}


class Word(str):
    """A name, which is written with no quotes inside a list of arguments."""

    __repr__ = str.__str__


def number(value: float, digits: int = 4) -> str:
    text = f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return text.replace("-", "−").replace("nan", "NaN").replace("inf", "∞")


def formula(call: "Call", words: list[Any]) -> str:
    """Write a call, given its flat arguments with a Word for each tensor."""
    args, kwargs = call.nesting.unflatten(words)
    if _is_plain(call):
        return (ENTRYWISE | OTHERS)[call.name][0].format(*map(_operand, words))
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


def derivative(call: "Call", position: int, words: list[Any], out: str, g: str) -> tuple[str, str]:
    """Write the local derivative by one argument, and the gradient sent to it. Either may be ""."""
    local, sent = "", ""
    if call.name in ENTRYWISE and _is_plain(call):
        local = ENTRYWISE[call.name][1 + position]
        if call.name == "pow" and position == 0 and isinstance(words[1], int | float):
            local = "{1} · {0}" + ("" if words[1] == 2 else f"^{_operand(words[1] - 1)}")
    elif call.name == "matmul":
        sides = tuple(value.snapshot.ndim for value in call.operands.values())
        sent = PRODUCTS.get(sides, ("", ""))[position]  # pyright: ignore[reportArgumentType, reportCallIssue]
        local = f"{{{1 - position}}}" if (sides, position) in _OTHER_SIDE else ""
    elif call.name in IN_WORDS:
        local, sent = IN_WORDS[call.name]
    local, sent = (text.format(*map(_operand, words), out=out, g=g) for text in (local, sent))
    return local, sent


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
    return f"({text})" if re.search(r"^−|[ /^]", text) else text


def _argument(item: Any) -> str:
    if isinstance(item, slice):
        ends = [item.start, item.stop] + [item.step] * (item.step is not None)
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(item, int | float) and not isinstance(item, bool):
        return number(item)
    if isinstance(item, Word | tuple | list | bool | str | None):
        return repr(item)
    return "…"  # an Ellipsis, or something too long to write out, such as a NumPy array
