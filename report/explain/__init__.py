"""An explanation as text, as a page that a learner steps through, or as a file."""

import io
from pathlib import Path

from ...core.support.files import check_output, write_atomically
from ...core.support.jsonable import to_json
from ...teach.explain import Explanation
from ..page import render
from ..terminal import console
from .arrays import in_brief
from .picture import draw
from .steps import steps
from .tables import gradients_table, rows_table
from .terminal import show

FORMATS = (".html", ".json")


def text(result: Explanation) -> str:
    out = console()
    out.file = buffer = io.StringIO()
    show(result, out)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def html(result: Explanation) -> str:
    passes = steps(result.graph, result.subject.output)
    return render(
        "explain.html",
        result=result,
        subject=result.subject,
        steps=passes,
        picture=draw(result.graph, passes),
        rows=rows_table(result),
        gradients=gradients_table(result),
        in_brief=in_brief,
    )


def save(result: Explanation, path: str | Path) -> None:
    suffix = check_output(path, FORMATS, [result.subject.source]).suffix.lower()
    write_atomically(path, html(result) if suffix == ".html" else to_json(result.to_dict()))
