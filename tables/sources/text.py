"""Decode and parse a text file: chardet names its encoding, and pandas parses its rows."""

import codecs
import io
import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import chardet
import pandas as pd

from ...core.support.errors import InputError
from ..table import CONVERT, count

_HEAD_BYTES = 2**20
# Left to choose among all code pages, detectors take "300 €" for Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_FORMATS = {  # how such a file starts, whatever its name
    "a compressed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04",
    "ARFF": rb"(?i)(\s|%[^\r\n]*+)*+@relation\s",
    "JSON or JSON Lines": rb'\s*(\[\s*)?(\{\s*"[^"]*"\s*:|\[[-+\w., ]*\d\s*\]\s*,?\s*\[[-\d])',
}
# Before 3.1, pandas rounds correctly only on request.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)


@dataclass(frozen=True)
class Text:
    content: Path | bytes
    source: str
    encoding: str

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(_open_binary(self.content), self.encoding, "backslashreplace")

    @cached_property
    def opening(self) -> list[str]:
        with self.open() as lines:
            return lines.readlines(_HEAD_BYTES)

    def read_csv(self, first_line: int, **options: Any) -> pd.DataFrame:
        skip = first_line - 1
        with self.open() as lines:
            lines.read(_HEAD_BYTES)
            has_bare_cr = lines.newlines not in ("\n", "\r\n")
        if _OLD_PANDAS and options["engine"] == "c":
            options["float_precision"] = "round_trip"
        with self.open() as lines:
            for _ in range(skip):
                lines.readline()
            # pandas reads a path on several cores, but miscounts the lines that it skips
            # if they end in a bare CR or hold a quoted line break.
            if isinstance(self.content, Path) and skip <= 1 and not has_bare_cr:
                source, lines_before = self.content, 0
                options |= {"skiprows": skip, "compression": None}
                options |= {"encoding": self.encoding, "encoding_errors": lines.errors}
            else:
                source, lines_before = lines, skip
            try:
                return pd.read_csv(source, header=None, **options)
            except pd.errors.ParserError as error:
                raise _explain(error, self.source, lines_before) from None


def _open_binary(content: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def detect_encoding(content: Path | bytes, source: str, given: str | None) -> str:
    with _open_binary(content) as file:
        head = file.read(_HEAD_BYTES)
    for kind, signature in _OTHER_FORMATS.items():
        if re.match(signature, head.removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"Cannot read {source}: it is {kind}. {CONVERT}")
    detect = partial(chardet.detect, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)
    if (name := given or detect(head)["encoding"]) is None:
        raise InputError(f"{source} is a binary file. {CONVERT} If it is text, pass --encoding.")
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"There is no text encoding {name!r}. Try utf-8 or cp1252.") from None
    return "utf-8" if name == "ascii" else codecs.lookup(name).name


def _explain(error: Exception, source: str, lines_before: int) -> InputError:
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
        width, line, cells = map(int, found.groups())
        return too_many_cells(source, lines_before + line, cells, width)
    if found := re.search(r"inside string starting at row (\d+)", str(error)):
        return unclosed_quote(source, lines_before + int(found[1]) + 1)
    return InputError(f"Cannot read {source} as a table: {str(error).strip()}")


def too_many_cells(source: str, line: int, cells: int, width: int) -> InputError:
    return InputError(
        f"{source}, line {line}: {count(cells, 'cell')}, where the table has {width}. Put quotes "
        "around a cell that holds the separator, or name the right separator with --sep."
    )


def unclosed_quote(source: str, line: int) -> InputError:
    return InputError(f"{source}, line {line}: a quotation mark is never closed. Add or drop one.")
