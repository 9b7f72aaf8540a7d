"""What every terminal report shares: a console that shows users' text as text."""

import io
import re
from collections.abc import Callable

from rich.console import Console

TONES = {"plain": "", "good": "green", "warning": "yellow", "bad": "red"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def console(*, stderr: bool = False) -> Console:
    """Return a console that reads no markup: style text with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def captured(show: Callable[[Console], None]) -> str:
    """Return as text what `show` prints on a console."""
    out = console()
    out.file = buffer = io.StringIO()
    show(out)
    return "\n".join(line.rstrip() for line in buffer.getvalue().rstrip().split("\n"))
