"""The one family of exceptions that trigrad raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real


class TrigradError(Exception):
    """Something that the user can put right. The message says what, where and how."""


class InputError(TrigradError, ValueError):
    """Data, an option or a user's model that cannot be used."""


class TooLarge(InputError):
    """A job that cannot fit in memory."""


class MissingFramework(TrigradError, ImportError):
    """A framework or compiler that is not installed."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a name that is not among the choices, with the nearest one."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(choices[:20]) + (", …" if len(choices) > 20 else "")
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listed}.")


def whole_number(name: str, value: object, least: int) -> int:
    """Return the value as an int, or say what `name` must be."""
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    if not is_whole or int(value) < least:  # pyright: ignore[reportArgumentType]
        raise InputError(f"{name} must be a whole number, {least} or more, but is {value!r}.")
    return int(value)  # pyright: ignore[reportArgumentType]


def require_fractions(name: str, values: object, count: int) -> None:
    """Raise unless there are `count` values, each from 0 up to, but not including, 1."""
    found = list(values) if isinstance(values, list | tuple) else [values]
    if len(found) != count or not all(isinstance(v, Real) and 0 <= float(v) < 1 for v in found):
        what, given = ("a number", found[0]) if count == 1 else (f"{count} numbers", values)
        raise InputError(f"{name} must be {what}, at least 0 and below 1, but is {given!r}.")
