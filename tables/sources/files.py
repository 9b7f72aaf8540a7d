"""Open a file or standard input, and hand it to the reader for its format."""

import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ...core.support.errors import InputError, TooLarge
from ...core.support.memory import require_memory
from ..cells import as_text
from ..table import CONVERT, Reading, Table
from .frames import matrix_or_table, table_from_columns

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OTHER_FORMATS = (".arff", ".json", ".jsonl", ".ndjson", ".xml", ".html", ".pkl", ".pickle")
_OTHER_FORMATS += (".parquet", ".feather", ".gz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar")


def read_file(name: str | PathLike, reading: Reading) -> Table:
    if name == "":  # as an unset shell variable gives
        raise InputError("The file's name is empty. Name a table, or - for standard input.")
    given = Path(name)
    source, path = "standard input" if str(given) == "-" else str(given), given.expanduser()
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot read {source}: it is a {suffix} file. {CONVERT}")
    try:
        content = _content(path)
        if suffix in (".npy", ".npz"):
            return replace(_read_numpy(path, source, reading), is_file=True)
        # These readers are imported late, so that fitting an array never waits for pandas.
        if suffix in _WORKBOOKS:
            from .workbooks import read_workbook

            return _without_empty_columns(read_workbook(path, source, reading))
        from .delimited import read_delimited

        return _without_empty_columns(read_delimited(content, source, reading))
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None


def _content(path: Path) -> Path | bytes:
    """Return something that can be read more than once, which a pipe cannot."""
    if str(path) == "-":
        return sys.stdin.buffer.read()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.is_file():
        return path.read_bytes()
    require_memory(3 * path.stat().st_size, f"Reading {path}", "Use a sample of its rows.")
    return path


def _without_empty_columns(table: Table) -> Table:
    """Drop nameless columns on the right that hold nothing, or only a few remarks."""
    while len(table.columns) > 1 and not table.all_columns()[-1].is_named:
        cells = table.columns[-1]
        is_full = 2 * sum(bool(as_text(cell).strip()) for cell in cells[:100]) >= len(cells[:100])
        if is_full or any(as_text(cell).strip() for cell in cells[cells == cells]):
            if is_full or table.header is None:
                break
            table.notes.append(f"Left out column {len(table.columns)}: nameless and mostly empty.")
        table.columns, table.header = table.columns[:-1], table.header and table.header[:-1]
    return table


def _read_numpy(path: Path, source: str, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            data = np.load(file, allow_pickle=False)
            if not isinstance(data, np.ndarray):
                size = sum(member.file_size for member in data.zip.infolist())
                require_memory(2 * size, f"Reading {source}", "Use a sample of its rows.")
                data = list(_archive_columns(data))
    except (TooLarge, MemoryError):
        raise TooLarge(f"{source} does not fit in memory. Use a sample of its rows.") from None
    except (ValueError, EOFError, BadZipFile, zlib.error):
        raise InputError(
            f"{source} is damaged, or holds pickled objects, which are never loaded. "
            "Save arrays of numbers or strings with numpy.save or numpy.savez."
        ) from None
    if isinstance(data, list):
        return table_from_columns(data, source, reading)
    return matrix_or_table(data, source, reading)[1]


def _archive_columns(archive: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Put the arrays side by side, with the one that is named like a target last."""
    for name in sorted(archive, key=lambda name: name.lower() in ("y", "target", "labels")):
        array, stem = np.asarray(archive[name]), "x" if name == "X" else name
        if array.ndim == 2 and array.shape[1] > 1:
            yield from ((f"{stem}{j}", column) for j, column in enumerate(array.T, 1))
        else:
            yield name, array
