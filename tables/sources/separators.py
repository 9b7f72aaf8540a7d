"""Choose the separator that cuts a text into the most plausible table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from ...core.support.errors import InputError
from ..cells import Kind, fold, kind_of, parse_numeral
from ..table import Reading

SPACES = r"\s+"
GAPS = r"\s{2,}|\t"  # aligned columns whose labels hold single spaces
NONE = "\x1f"  # a table of one column
_CANDIDATES = ("\t", ";", "|", ",", SPACES, GAPS)  # of two that fit equally, the earlier wins
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": SPACES, " ": SPACES, SPACES: SPACES}


def split_rows(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells."""
    delimiter = {SPACES: " ", GAPS: NONE}.get(sep, sep)
    if delimiter != sep:
        lines = (re.sub(sep, delimiter, line.strip()) for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def choose_separator(opening: list[str], reading: Reading) -> str:
    if reading.sep is not None:
        sep = _SPELLED_OUT.get(reading.sep, reading.sep)
        if sep != SPACES and (len(sep) != 1 or sep in '"\r\n'):
            raise InputError(f"--sep must be one character, 'tab' or 'space', not {sep!r}.")
        return sep
    if declared := re.match(r'"?sep=(.)"?$', "".join(opening[:1])):  # Excel's convention
        return declared[1]
    lines = opening[reading.skip :][:300]  # enough to reach well past a long preamble
    lines = lines if sum(map(len, lines)) < 30_000 else lines[:100]
    if lines and reading.known_names == {fold(lines[0].strip().strip('"'))}:
        return NONE  # "area\n52,5" is one column, when area is the one that we need
    if reading.predicting and len(reading.known_names) == 1:
        _refuse_split_numbers(lines, reading)
    sample = "".join(line.strip("\r\n ") for line in lines)
    present = [s for s in _CANDIDATES if (re.search(s, sample) if len(s) > 1 else s in sample)]
    scores = {sep: _plausibility(lines, sep) for sep in present}
    best = max(scores, key=scores.__getitem__, default=NONE)
    return best if scores.get(best) else NONE


def _refuse_split_numbers(lines: list[str], reading: Reading) -> None:
    """New rows may bring unused columns, so 1,650 could be one number or two."""
    numerals = [parse_numeral(line) for line in lines if line.strip()]
    split = [n for n in numerals if n and "," in n.digits]
    if split and all(numerals) and (reading.had_header or all(n.allows(".") for n in split)):
        raise InputError(
            f"In the rows to predict, {split[0].digits} may be one number or two. Put the names "
            "of the columns on the first line, or pass --sep , if it is two."
        )


def _plausibility(lines: list[str], sep: str) -> float:
    """Score 1 for each row of the usual length, or 3 if no cell of it holds several values."""
    try:
        rows = [cells for _, cells in split_rows(lines, sep) if any(cells)]
    except csv.Error:
        return 0
    with_digits = [cells for cells in rows if re.search(r"\d", "".join(cells))] or rows
    lengths = Counter(map(len, with_digits))
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    if width == 1:
        return 0
    fitting = [cells for cells in rows if len(cells) == width]
    score = sum(1 if any(map(_is_uncut, cells[:20])) else 3 for cells in fitting)
    lengths_below = dropwhile(lambda length: length != width, map(len, with_digits))
    if max(lengths_below) > width:
        score /= 2  # such a row would be refused
    # Words in a title or a label can line up by chance; a mark on every line does not.
    return score * (0.9 if sep in (SPACES, GAPS) else 1)


def _is_uncut(cell: str) -> bool:
    """Tell whether a cell still holds several values, as "51;47" does."""

    def values(pattern: str) -> int:
        return sum(kind_of(piece) is Kind.VALUE for piece in re.split(pattern, cell)[:20])

    if not re.search(r"[\s;|,]", cell) or kind_of(cell) is Kind.VALUE:
        return False
    return values(r"[\t;|]|,(?!\d+ ?\w+$)") > 0 or values(r"\s+") > 1
