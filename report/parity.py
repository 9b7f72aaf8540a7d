"""The verdict on two implementations, in a terminal, a notebook or a file."""

from pathlib import Path

from markupsafe import escape
from rich.text import Text

from ..core.support.files import check_output, write_atomically
from ..core.support.jsonable import to_json
from ..verify.parity.result import Parity
from .terminal import plain

COLOURS = {"agree": "green", "mismatch": "red", "inconclusive": "yellow"}


def render(result: Parity) -> Text:
    """Return the verdict, then the place on each side, then the small print."""
    difference, lines = result.first_difference, []
    headline = result.verdict + (f" ({difference.stage})" if difference else "")
    if difference:
        for label, framework, where in zip("ab", result.frameworks, difference.where, strict=True):
            lines.append(Text(f"  {label} ({framework}): {plain(where)}"))
        if difference.gap and difference.stage in ("value", "gradient"):
            lines.append(Text(f"  The gap there is {difference.gap:.1e} of the values' size."))
        if difference.cause:
            lines.append(Text(plain(difference.cause), "bold"))
    lines += [Text(f"Note: {plain(note)}", "dim") for note in result.notes]
    message = plain((difference or result).message)
    first = Text.assemble((headline, f"bold {COLOURS[result.verdict]}"), ": ", message)
    return Text("\n").join([first, *lines])


def text(result: Parity) -> str:
    return render(result).plain


def notebook(result: Parity) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(text(result))}</pre>'


def save(result: Parity, path: str | Path) -> None:
    check_output(path, [".json"])
    write_atomically(path, to_json(result.to_dict()))
