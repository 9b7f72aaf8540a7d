"""Turn data in memory into a table, without importing the library that it came from."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...core.support.errors import InputError
from ..table import Reading, Table


def has_names(data: Any) -> bool:
    """Tell a frame, a dict of columns or a list of records from a bare array."""
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(row, Mapping) for row in data)
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def _is_categorical(data: Any) -> bool:
    """Tell whether pandas, polars or Arrow declares these values to be categories."""
    kind = getattr(data, "dtype", getattr(data, "type", ""))
    return str(kind).lower().startswith(("categor", "enum", "dictionary"))


def series_name(data: Any) -> str | None:
    return name if isinstance(name := getattr(data, "name", None), str) and name else None


def matrix_or_table(data: Any, source: str, reading: Reading) -> tuple[np.ndarray | None, Table]:
    """Return the data as a table and, if it is a bare array of numbers, as an uncopied matrix."""
    if has_names(data) or series_name(data) or _is_categorical(data):
        return None, table_from_columns(_named_columns(data), source, reading)
    array = to_array(data, source)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            f"The shape of {source} is {array.shape}. "
            "It needs one row per example and one column per feature, and at least one of each."
        )
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind not in "biuf" or reading.na:
        return None, Table(source, [_cells(column) for column in array.T], reading=reading)
    matrix = array if array.dtype in (np.float32, np.float64) else array.astype(float)
    cells = array if array.dtype == bool else matrix
    return matrix, Table(source, list(cells.T), reading=reading)


def _named_columns(data: Any) -> Iterable[tuple[Any, Any]]:
    if not has_names(data):
        return [(series_name(data) or 0, data)]
    if isinstance(data, list | tuple):
        names = dict.fromkeys(name for row in data for name in row)
        return ((name, [row.get(name) for row in data]) for name in names)
    if hasattr(type(data), "collect"):  # a lazy polars frame
        data = data.collect()
    if hasattr(data, "items"):
        return data.items()
    names = getattr(getattr(data, "dtype", None), "names", None)  # NumPy; then Arrow and polars
    return ((name, data[name]) for name in names or getattr(data, "column_names", data.columns))


def to_array(data: Any, source: str) -> np.ndarray:
    """Return a NumPy array, sharing memory with `data` where possible."""
    if hasattr(data, "toarray") or getattr(data, "is_sparse", False):
        raise InputError(f"Cannot use {source}: it is sparse. Make it a dense array first.")
    if hasattr(data, "detach"):  # a torch tensor; NumPy has no bfloat16
        data = data.detach().cpu()
        data = (data.float() if "bfloat" in str(data.dtype) else data).numpy(force=True)
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    elif hasattr(data, "isna") and data.ndim == 1 and not isinstance(data.dtype, np.dtype):
        numeric = data.dtype.kind in "iuf"  # pandas' own types have their own missing value
        data = data.to_numpy(float if numeric else object, na_value=np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {source} differ in length. Give each the same.") from None
    except TypeError as error:
        raise InputError(f"Cannot read {source}. Inside `jax.jit`, pass untraced data.") from error
    if array.dtype.kind == "U" and isinstance(data, list | tuple):
        return np.array(data, object)  # or NumPy would turn the numbers among them into text
    if array.dtype.kind == "V" and array.dtype.names is None:  # JAX's bfloat16
        return array.astype(np.float32)
    if array.dtype.kind == "c":
        raise InputError(f"There are complex numbers in {source}. Pass their real parts.")
    if array.ndim == 0 and array.dtype == object and data is not None:
        usable = "a path, a data frame, a dict of columns, a list or an array"
        raise InputError(f"Cannot use a {type(data).__name__} as {source}. Pass {usable}.")
    return array


def table_from_columns(items: Iterable[tuple[Any, Any]], source: str, reading: Reading) -> Table:
    labels, columns, categorical = [], [], set()
    for label, values in items:
        array = np.atleast_1d(to_array(values, f"column {label!r}"))
        if array.size != len(array):
            raise InputError(f"Column {label!r} has shape {array.shape}. Give one value per row.")
        if columns and len(array) != len(columns[0]):
            pair, lengths = f"{labels[0]!r} and {label!r}", (len(columns[0]), len(array))
            raise InputError(f"Columns {pair} differ in length {lengths}. Make them equal.")
        if declared := _is_categorical(values):
            categorical.add(len(columns))
        labels.append(label)
        columns.append(array.astype(object) if declared else _cells(array.reshape(-1)))
    numbered = labels == list(range(len(labels)))  # pandas' default labels are no names
    header = None if numbered else [str(label) for label in labels]
    return Table(source, columns, header, reading=reading, categorical=categorical)


def _cells(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return values.astype(float, copy=False)
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="backslashreplace")
    if values.dtype.kind == "M":
        return np.where(np.isnat(values), np.nan, values.astype(str).astype(object))
    return values if values.dtype == bool else values.astype(object, copy=False)
