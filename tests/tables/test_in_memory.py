"""Frames, lists and arrays of every library."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from trigrad.tables.load import load_dataset

ROWS = [[1.0, 2.0], [3.0, 5.0], [4.0, 0.5]]
COLUMNS = {"a": [1.0, 3.0, 4.0], "b": [2.0, 5.0, 0.5]}


def library(name):
    return pytest.importorskip(name)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: COLUMNS,
        lambda: [{"a": a, "b": b} for a, b in ROWS],
        lambda: np.repeat(ROWS, 2, axis=1)[:, ::2],
        lambda: np.broadcast_to(ROWS, (3, 2)),
        lambda: np.array(ROWS, ">f8"),
        lambda: np.array(ROWS).astype(str),
        lambda: np.rec.fromrecords(ROWS, names="a,b"),
        lambda: pd.DataFrame(ROWS),
        lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
        lambda: library("polars").DataFrame(COLUMNS),
        lambda: library("polars").LazyFrame(COLUMNS),
        lambda: library("torch").tensor(ROWS, requires_grad=True),
        lambda: library("torch").tensor(ROWS).bfloat16(),
        lambda: library("jax.numpy").array(ROWS),
        lambda: library("jax.numpy").array(ROWS, "bfloat16"),
    ],
)
def test_containers(make):
    data = load_dataset(make(), [[7], [8], [9]])
    assert data.X.tolist() == ROWS
    assert (data.y.dtype, data.y.tolist()) == (np.float64, [7, 8, 9])
    assert data.encode(make()).tolist() == ROWS


@pytest.mark.parametrize(
    "make",
    [
        lambda: [1, None, 3],
        lambda: np.array([1, np.nan, 3], np.float32),
        lambda: np.ma.masked_equal([1, 2, 3], 2),
        lambda: pd.Series([1, None, 3], dtype="Int64", name="a"),
        lambda: pd.Series([1, pd.NA, 3], dtype=object),
        lambda: library("polars").Series("a", [1, None, 3]),
    ],
)
def test_missing_values_drop_their_row(make):
    for data in (load_dataset(make(), [1, 2, 3]), load_dataset([1, 2, 3], make())):
        assert (data.X.tolist(), data.y.tolist(), list(data.rows)) == ([[1], [3]], [1, 3], [1, 3])
        assert "Dropped 1 of 3 rows" in data.notes[0]


def test_frame_columns_of_every_kind():
    frame = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=4, tz="UTC"),
            "day": pd.date_range("2024-01-01", periods=4),
            "zone": pd.Categorical(["b", "a", None, "b"]),
            "new": pd.array([True, False, True, False], "boolean"),
            "sold": [True, False, True, True],
        }
    )
    data = load_dataset(frame)
    assert (data.names, data.X.tolist()) == (("new", "zone=b"), [[1, 1], [0, 0], [0, 1]])
    assert data.y.dtype == bool


def test_numbers_declared_categorical_are_one_hot_coded():
    frame = pd.DataFrame({"gears": pd.Categorical([3, 10, 4]), "y": [1, 2, 3]})
    assert load_dataset(frame).names == ("gears=4", "gears=10")


def test_a_bare_array_has_a_target_only_when_asked():
    assert load_dataset(ROWS).y is None
    assert load_dataset(ROWS, target=1).y.tolist() == [1, 3, 4]
    assert load_dataset(ROWS, ROWS).y.shape == (3, 2)
    assert load_dataset(data := load_dataset(ROWS)) is data


def test_numeric_labels_given_as_a_frame_keep_their_name():
    assert load_dataset(ROWS, pd.DataFrame({"price": [1, 2, 3]})).target == "price"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_float_array_is_not_copied(dtype, order):
    X = np.ones((20_000, 50), dtype, order)
    tracemalloc.start()
    data = load_dataset(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.X is X
    assert peak < X.size / 2  # not even a mask of X


def test_huge_finite_values_are_not_taken_for_inf():
    assert load_dataset(np.full((3, 2), 1e308)).X.shape == (3, 2)


def test_arrays_need_no_heavy_import():
    code = (
        "import sys; from trigrad.tables.load import load_dataset as load;"
        "load([[1, 2], [3, 4]], [1, 2], features='x1*x2').encode([1, 2]); load([1.0], [True]);"
        "assert not {'pandas', 'torch', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
