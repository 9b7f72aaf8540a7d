"""An explanation as text, as a page that a learner steps through, or as a file."""

from pathlib import Path

from ...core.support.files import check_output, write_atomically
from ...core.support.jsonable import to_json
from ...teach.explain import Explanation
from ..page import render
from ..terminal import captured
from .arrays import in_full
from .picture import draw
from .steps import steps
from .tables import derivative_tables, rows_table
from .terminal import show
from .wording import wording

FORMATS = (".html", ".json")


def text(result: Explanation) -> str:
    return captured(lambda out: show(result, out))


def html(result: Explanation) -> str:
    found = steps(result)
    return render(
        "explain.html",
        result=result,
        subject=result.subject,
        words=wording(result),
        steps=found,
        picture=draw(result.graph.nodes, found),
        rows=rows_table(result),
        tables=derivative_tables(result),
        in_full=in_full,
    )


def save(result: Explanation, path: str | Path) -> None:
    suffix = check_output(path, FORMATS, [result.subject.source]).suffix.lower()
    write_atomically(path, html(result) if suffix == ".html" else to_json(result.to_dict()))
