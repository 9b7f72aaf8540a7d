"""What every terminal report shares: a console that shows users' text as text."""

import re

from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def console(*, stderr: bool = False) -> Console:
    """Return a console that reads no markup: style text with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
