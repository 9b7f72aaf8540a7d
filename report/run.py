"""A fit or a comparison as text, plots, a page or a file.

Matplotlib takes most of a second to import, so only the functions that draw import it.
"""

from base64 import b64encode
from pathlib import Path
from typing import Any

from ..core.support.files import check_output, write_atomically
from ..core.support.jsonable import to_json
from ..fitting.result import Fit
from ..verify.compare import Comparison
from .fit import show
from .spreadsheet import coefficients_csv
from .summary import leading_fit, summarise
from .terminal import captured

FORMATS = (".html", ".png", ".svg", ".json", ".csv")


def text(result: Fit | Comparison) -> str:
    return captured(lambda out: show(summarise(result), out))


def plot(result: Fit | Comparison) -> Any:
    from .plots import charts, together

    return together(charts(result))


def html(result: Fit | Comparison) -> str:
    from .page import render
    from .plots import charts, picture

    fit = leading_fit(result)
    return render(
        "run.html",
        model=fit.problem.objective.name,
        source=Path(fit.problem.source or "").name,
        summary=summarise(result),
        pictures=[picture(chart) for chart in charts(result)],
    )


def notebook(result: Fit | Comparison) -> str:
    """Return plain tables and images, which survive where a notebook's viewer strips the rest."""
    from .figures import image
    from .page import render
    from .plots import alone, charts

    drawn = (alone(chart) for chart in charts(result))
    images = [(b64encode(image(sheet, "png")).decode(), caption) for sheet, caption in drawn]
    return render("run-notebook.html", summary=summarise(result), images=images)


def save(result: Fit | Comparison, path: str | Path) -> None:
    source = leading_fit(result).problem.source
    write_atomically(path, _content(result, check_output(path, FORMATS, [source]).suffix.lower()))


def _content(result: Fit | Comparison, suffix: str) -> str | bytes:
    if suffix == ".json":
        return to_json(result.to_dict())
    if suffix == ".csv":
        return coefficients_csv(leading_fit(result))
    if suffix == ".html":
        return html(result)
    from .figures import image

    return image(plot(result), suffix.removeprefix("."))
