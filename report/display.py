"""A fit or a comparison as text or as a file."""

import io
from pathlib import Path

from ..core.files import check_output, write_atomically
from ..core.jsonable import to_json
from ..core.result import Fit
from ..verify.compare import Comparison
from .fit import show
from .spreadsheet import coefficients_csv
from .summary import summarise
from .terminal import console

FORMATS = (".json", ".csv")


def text(result: Fit | Comparison) -> str:
    out = console()
    out.file = buffer = io.StringIO()
    show(summarise(result), out)
    return buffer.getvalue().rstrip()


def save(result: Fit | Comparison, path: str | Path) -> None:
    fit = result if isinstance(result, Fit) else result.fits[result.leader]
    suffix = check_output(path, FORMATS, [fit.problem.data.source]).suffix.lower()
    write_atomically(
        path, to_json(result.to_dict()) if suffix == ".json" else coefficients_csv(fit)
    )
