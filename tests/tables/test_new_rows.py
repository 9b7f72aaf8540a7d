"""`Dataset.encode` repeats on new rows what was decided in training."""

import gc
import weakref

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from trigrad.core.support.errors import InputError
from trigrad.tables.load import load_dataset
from trigrad.tables.typed import file_or_row

TRAINING = "id,w,zone,d,price\n1,2,north,5,7\n2,3,south,6,8\n3,4,north,8,9\n"
nan = np.nan


@pytest.fixture
def encode(save):
    return load_dataset(save(TRAINING), features="w*d,zone").encode


@pytest.mark.parametrize(
    "text",
    [
        "w,zone,d\n1.5,south,4\n",
        "D;Extra;Zone ;W\n4;x;SOUTH;1,5\n",
        "id,w,zone,d,price\n9,1.5,south,4,\n",
        "id,w,zone,d,price\n9,1.5,south,4\n",
        "1.5,south,4\n",
        "9,1.5,south,4\n",
        "9,1.5,south,4,100\n",
    ],
)
def test_files(encode, save, text):
    assert encode(save(text)).tolist() == [[6, 1]]


@pytest.mark.parametrize(
    "new",
    [
        [1.5, "south", 4],
        [[1.5, "south", 4]],
        {"d": 4, "w": 1.5, "zone": "south"},
        [{"d": 4, "w": 1.5, "zone": "south"}],
        pd.DataFrame({"d": [4], "w": [1.5], "zone": ["south"]}),
        pd.Series({"d": 4, "w": 1.5, "zone": "south"}),
    ],
)
def test_data_in_memory(encode, new):
    assert encode(new).tolist() == [[6, 1]]


def test_every_row_is_answered(encode, save):
    path = save("w,zone,d\nNA,NA,NA\n1,,2\n\n,south,\n1,north,3\n")
    assert_array_equal(encode(path), [[nan, nan], [2, nan], [nan, 1], [3, 0]])


def test_a_short_row_without_names_is_not_read_askew(save):
    encode = load_dataset(save("1,20,300\n2,50,400\n4,30,700\n")).encode
    new = save("5,60,800\n70,900\n6,10,200\n")
    assert_array_equal(encode(new), [[5, 60], [nan, nan], [6, 10]])


def test_one_input_makes_a_flat_list_many_rows(save):
    encode = load_dataset({"area": [1, 2], "y": [3, 4]}).encode
    assert encode([5, 6]).tolist() == [[5], [6]]
    assert encode(5).tolist() == [[5]]
    assert_array_equal(encode(save("area\n52,5\n?\n7\n")), [[52.5], [nan], [7]])
    assert encode(save("5\n6\n")).tolist() == [[5], [6]]


def test_arrays_are_in_the_order_of_the_table_not_of_the_features():
    encode = load_dataset(np.eye(3), [1, 2, 3], features="x3,x1").encode
    assert encode([4, 5, 6]).tolist() == encode([4, 6]).tolist() == [[6, 4]]


def test_training_settles_a_doubtful_mark(save):
    encode = load_dataset(save("area;y\n1.234,5;1\n80;2\n")).encode
    assert encode(save("area\n1.500\n")).tolist() == [[1500]]
    assert encode(save("area\n1.5\n")).tolist() == [[1.5]]
    encode = load_dataset(save("area;y\n12,5;1\n80;2\n")).encode
    with pytest.raises(InputError, match=r"could be 1.5 or 1500"):
        encode(save("area\n1.500\n"))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ([1, "soth", 2], r"row 1, column 'zone'.*'soth'. Did you mean 'south'"),
        ([1, 2], "has 2 values, but the fit needs 3, in this order: w, zone, d"),
        ({"w": 1, "zone": "north"}, "needs a column 'd', but the new data has only: w, zone"),
        (["1x", "north", 2], "column 'w': '1x'"),
        ([np.inf, "north", 2], "infinite"),
    ],
)
def test_rows_that_cannot_be_encoded(encode, new, message):
    with pytest.raises(InputError, match=message):
        encode(new)


@pytest.mark.parametrize("features", [None, "x1^2"])
def test_the_training_rows_are_not_kept_alive(features):
    X = np.ones((5, 2))
    alive = weakref.ref(X)
    encode = load_dataset(X, features=features).encode
    del X
    gc.collect()
    assert alive() is None
    assert encode([1, 1])[0, 0] == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n1,1\n2,3\n2,2\n6,8\n", [1, 1, 2, 2, 6]),
        ("name,a,b\nBP,1,2\nEni,3,3\nTotal,4,5\n", [1, 3, 4]),
        ("a,b\n,\n1,2\n,\n\n2,3\n,\n\n", [nan, 1, nan, 2, nan]),
        (",\nNA,NA\n1,2\n", [nan, nan, 1]),
        ("a,b\n?,?\n-,-\n1,2\n", [nan, nan, 1]),
        ("name,a,b\nBP,,\nEni,3,3\nShell,,\n", [nan, 3, nan]),
        ("name,a,b\n#1,,\nEni,3,3\n", [nan, 3]),
        ("a,b\n,\n", [nan]),
        ("Title\na,b\n(m),(kg)\n1,2\n# moved\na,b\n3,4\nSource: survey\n", [1, 3]),
    ],
)
def test_every_row_is_answered_in_its_place(save, text, expected):
    encode = load_dataset({"a": [1, 2], "b": [5, 3], "y": [1, 2]}).encode
    assert_array_equal(encode(save(text))[:, 0], expected)


@pytest.mark.parametrize("text", ["a,b\n1,2\nabc,\n3,4\n", "a,b\nabc,def\n3,4\n"])
def test_a_mistyped_row_does_not_move_the_later_answers(save, text):
    with pytest.raises(InputError, match="'abc' is not a number"):
        load_dataset({"a": [1, 2], "b": [5, 3], "y": [1, 2]}).encode(save(text))


def test_an_empty_cell_of_a_single_column_is_a_row(save, tmp_path):
    encode = load_dataset({"a": [1, 2], "y": [1, 2]}).encode
    assert_array_equal(encode(save('a\n\n1\n\n2\n""\n\n'))[:, 0], [nan, 1, nan, 2, nan])
    book = openpyxl.Workbook()
    for row in [["a"], [1], [], [2]]:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    assert_array_equal(encode(tmp_path / "new.xlsx")[:, 0], [1, nan, 2])


def test_a_first_label_that_looks_like_a_unit_is_a_row(save):
    encode = load_dataset({"sex": ["f", "m"] * 2, "y": range(4)}).encode
    assert encode(save("sex\nm\nf\n")).tolist() == [[1], [0]]


def test_names_that_differ_in_case_do_not_stand_in_for_each_other():
    with pytest.raises(InputError, match="needs a column 'T'"):
        load_dataset({"T": [1, 2], "t": [5, 3], "y": [1, 2]}).encode({"t": 1})


@pytest.mark.parametrize("typed", ["1.5,south,4", "d=4, w=1.5, zone=South", "9,1.5,south,4"])
def test_typed_rows(encode, typed):
    assert encode(file_or_row(typed)).tolist() == [[6, 1]]


@pytest.mark.parametrize(
    ("names", "typed"),
    [("a", "1,650"), ("a", "52,5"), ("a", "$1,650"), ("ab", "1,650,3"), ("ab", "3,1,650.5")],
)
def test_a_typed_number_is_never_cut_at_its_comma(names, typed):
    encode = load_dataset(dict.fromkeys([*names, "y"], (1, 2))).encode
    with pytest.raises(InputError, match="no comma inside a number"):
        encode(file_or_row(typed))


@pytest.mark.parametrize("text", ["1,650\n2,100\n", "52,5\n60,25\n"])
def test_nor_is_a_number_in_a_file_without_names(save, text):
    with pytest.raises(InputError, match="one number or two"):
        load_dataset({"a": [1, 2], "y": [1, 2]}).encode(save(text))


def test_a_first_row_of_dashes_may_be_units(encode, save):
    with pytest.raises(InputError, match=r"Line 2 .* units or of missing values"):
        encode(save("w,zone,d\n-,,-\n1,north,3\n"))
