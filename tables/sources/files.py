"""Open a file or standard input, and hand it to the reader for its format."""

import sys
import zlib
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ...core.support.errors import InputError
from ...core.support.memory import require_memory
from ..cells import as_text
from ..table import Reading, Table
from .frames import table_from_array

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NOT_TABLES = (".json", ".jsonl", ".xml", ".html", ".pkl", ".pickle", ".parquet")


def read_file(name: str | PathLike, reading: Reading) -> Table:
    if name == "":  # as an unset shell variable gives
        raise InputError("The file's name is empty. Name a table, or - for standard input.")
    given = Path(name)
    source, path = "standard input" if str(given) == "-" else str(given), given.expanduser()
    suffix = path.suffix.lower()
    if suffix in _NOT_TABLES:
        raise InputError(f"Cannot read {source}: save the table as CSV, .xlsx, .npy or .npz.")
    try:
        content = _content(path)
        if suffix in (".npy", ".npz"):
            return _read_numpy(path, source)
        # These readers are imported late, so that fitting an array never waits for pandas.
        if suffix in _WORKBOOKS:
            from .workbooks import read_workbook

            table = read_workbook(path, source, reading)
        else:
            from .delimited import read_delimited

            table = read_delimited(content, source, reading)
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    _trim_margin(table)
    return table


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


def _trim_margin(table: Table) -> None:
    """Drop nameless columns on the right that hold nothing, or only a few remarks."""
    while len(table.columns) > 1 and not table.all_columns()[-1].is_named:
        cells = table.columns[-1]
        if 2 * sum(bool(as_text(cell).strip()) for cell in cells[:100]) >= len(cells[:100]):
            return
        if any(as_text(cell).strip() for cell in cells[cells == cells]):
            if table.header is None:
                return
            table.notes.append(f"Left out column {len(table.columns)}: nameless and mostly empty.")
        table.columns.pop()
        table.header = table.header and table.header[:-1]


def _read_numpy(path: Path, source: str) -> Table:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return table_from_array(loaded, source)
            arrays = {name: np.asarray(loaded[name]) for name in loaded.files}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, BadZipFile, zlib.error):
        raise InputError(
            f"{source} is damaged, or holds pickled objects, which are never loaded. "
            "Save arrays of numbers or strings with numpy.save or numpy.savez."
        ) from None
    return _table_from_archive(arrays, source)


def _table_from_archive(arrays: dict[str, np.ndarray], source: str) -> Table:
    """Put the arrays side by side, with the one that looks like the target last."""
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
        raise InputError(f"{source} holds {shapes}. Save only arrays with one row per example.")
    columns, header = [], []
    for name in sorted(arrays, key=lambda name: name.lower() in ("y", "target", "labels")):
        part = table_from_array(arrays[name], f"{source} ({name})").columns
        columns += part
        stem = "x" if name == "X" else name
        header += [name] if len(part) == 1 else [f"{stem}{j + 1}" for j in range(len(part))]
    return Table(source, columns, header)
