"""Numbers that stand for a missing value, and the option `na`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from trigrad.core.support.errors import InputError
from trigrad.tables.load import load_dataset


@pytest.mark.parametrize("template", ["x,y\n1,5\n{},{}\n3,8\n", "x;y\n1,5;5\n{};{}\n3;8\n"])
@pytest.mark.parametrize("cell", ["-999", "-9999", "−999", "-999.0"])
@pytest.mark.parametrize("in_target", [False, True])
def test_a_usual_code_is_refused_until_na_settles_it(save, template, cell, in_target):
    cell, code = cell.replace(".", "," if ";" in template else "."), float(cell.replace("−", "-"))
    path = save(template.format(*((2, cell) if in_target else (cell, 6))))
    with pytest.raises(InputError, match=f"line 3.*--na {code:g}.*--na none"):
        load_dataset(path)
    assert load_dataset(path, na=code).y.tolist() == [5, 8]
    for na in ("none", [], ""):
        data = load_dataset(path, na=na)
        assert (data.y if in_target else data.X[:, 0])[1] == code


def test_each_code_must_be_settled(save):
    path = save("x,y\n1,5\n-999,6\n-9999,7\n3,8\n")
    with pytest.raises(InputError, match="--na -9999"):
        load_dataset(path, na=-999)
    for na in ([-999, -9999], "-999,-9999", ["-999", "-9999"]):
        assert load_dataset(path, na=na).y.tolist() == [5, 8]
    assert load_dataset(path, na=[-999, "none"]).y.tolist() == [5, 7, 8]


def test_where_it_is_a_number_without_asking(save):
    assert load_dataset(save("x,y\n-1,5\n-999,6\n")).X.tolist() == [[-1], [-999]]
    assert load_dataset({"x": [1, -999], "y": [5, 6]}).X.tolist() == [[1], [-999]]
    assert len(load_dataset(save("x,z,y\n1,-999,5\n2,1,6\n"), features="x").y) == 2


def test_a_numpy_file_is_a_file(tmp_path):
    np.save(path := tmp_path / "a.npy", [[1, 5], [-999, 6], [3, 8]])
    with pytest.raises(InputError, match="--na -999"):
        load_dataset(path)
    assert load_dataset(path, na=-999).y.tolist() == [5, 8]


@pytest.mark.parametrize("make", [list, np.array, np.float32, pd.Series])
def test_na_applies_to_data_in_memory_and_leaves_it_unchanged(make):
    X, y = make([1, -99.9, 3, 4]), make([5, 6, -99.9, 8])
    data = load_dataset(X, y, na=-99.9)
    assert (data.X.tolist(), data.y.tolist()) == ([[1], [4]], [5, 8])
    assert_array_equal(data.encode(X), [[1], [np.nan], [3], [4]])
    assert X[1] < 0


def test_a_word_may_be_a_code(save):
    path = save("x,g,y\n1,a,5\nn.d.,b,6\n3,n.d.,7\n4,b,8\n5,a,9\n")
    assert load_dataset(path, na="n.d.").y.tolist() == [5, 8, 9]


def test_codes_among_rows_to_predict(save):
    training, new = save("x,y\n1,5\n2,6\n"), save("x\n4\n-999\n")
    with pytest.raises(InputError, match="--na -999"):
        load_dataset(training).encode(new)
    assert_array_equal(load_dataset(training, na=-999).encode(new), [[4], [np.nan]])


@pytest.mark.parametrize("na", ["-99,9", {"x": -999}, False])
def test_unclear_codes_are_refused(na):
    with pytest.raises(InputError, match="--na takes"):
        load_dataset([1, 2], na=na)


@pytest.mark.parametrize("code", ["-99.9", "-999.99", "-9999.9", "-999999", "-9999999999"])
def test_any_run_of_nines_is_a_usual_code(save, code):
    path = save(f"x,y\n1,5\n{code},6\n3,8\n")
    with pytest.raises(InputError, match=f"--na {code} if"):
        load_dataset(path)
    assert load_dataset(path, na=code).y.tolist() == [5, 8]


def test_a_run_of_nines_in_single_precision(tmp_path):
    np.save(path := tmp_path / "a.npy", np.float32([[1, 5], [-999.99, 6], [3, 8]]))
    with pytest.raises(InputError, match=r"--na -999\.99 if"):
        load_dataset(path)
    assert load_dataset(path, na=-999.99).y.tolist() == [5, 8]


@pytest.mark.parametrize("number", [-99, -9.99, -990, -999.5, -1999])
def test_other_lone_negatives_are_numbers(save, number):
    assert load_dataset(save(f"x,y\n1,5\n{number},6\n")).X.tolist() == [[1], [number]]
