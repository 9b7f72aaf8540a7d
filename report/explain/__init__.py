"""An explanation as text, as a page that a learner steps through, or as a file."""

import io
from pathlib import Path

from markupsafe import Markup

from ...core.support.files import check_output, write_atomically
from ...core.support.jsonable import to_json
from ...teach.explain import Explanation
from ..page import render
from ..terminal import console
from .arrays import in_full
from .picture import draw
from .steps import steps
from .tables import derivative_tables, rows_table
from .terminal import show
from .wording import wording

FORMATS = (".html", ".json")


def text(result: Explanation) -> str:
    out = console()
    out.file = buffer = io.StringIO()
    show(result, out)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def html(result: Explanation) -> str:
    return render(
        "explain.html",
        result=result,
        subject=result.subject,
        words=wording(result),
        stepper=stepper(result),
        rows=rows_table(result),
        tables=derivative_tables(result),
        in_full=in_full,
    )


def stepper(result: Explanation, prefix: str = "") -> Markup:
    """Return the graph with its steps and controls. It needs explain.css and explain.js.

    `prefix` begins each id, so that a page can hold several.
    """
    found = steps(result)
    picture = draw(result.graph.nodes, found)
    return Markup(render("explain-stepper.html", steps=found, picture=picture, prefix=prefix))


def save(result: Explanation, path: str | Path) -> None:
    suffix = check_output(path, FORMATS, [result.subject.source]).suffix.lower()
    write_atomically(path, html(result) if suffix == ".html" else to_json(result.to_dict()))
