"""Read one row to predict that was typed on the command line."""

import os
import re

import numpy as np

from ..core.support.errors import InputError
from .cells import parse_numeral
from .table import Table


def file_or_row(text: str) -> str | Table:
    """Return the name of a file, or else the row in text such as 1650,3 or area=1650,beds=3."""
    items = [item.strip() for item in text.split(",")]
    is_named = re.search(r"[^<>]=", items[0])  # "<=30" is a label
    # Path.exists raises on a row that is too long to be a name.
    if os.path.exists(text) or not (is_named or items[1:] or parse_numeral(text)):  # noqa: PTH110
        return text
    row = {name.strip(): value for name, _, value in (item.partition("=") for item in items)}
    if is_named and (len(row) < len(items) or any("=" not in item for item in items)):
        raise InputError(
            f"--predict {text!r} is neither a file nor a row. Name each column once, with "
            "commas only between the columns: area=1650,beds=3."
        )
    columns = [np.array([cell], object) for cell in (row.values() if is_named else items)]
    return Table(f"--predict {text}", columns, list(row) if is_named else None, is_file=True)
