"""Each refusal says what is wrong, where, and what to do."""

import bz2
import gzip
import io
import pickle

import numpy as np
import pytest

from trigrad.core.support.errors import InputError
from trigrad.tables.load import check_reading, load_dataset

GOOD = "size,zone,price\n1,a,2\n3,b,4\n5,a,7\n"


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no data rows"),
        ("y\n1\n2\n", "no feature to learn from.*--sep"),
        ("a,b\n1,2\n\n3,4o\n5,6\n", "line 4, column 'b': '4o' is not a number"),
        ("a,b\n1,abc\n3,4\n5,6\n", "line 2, column 'b': 'abc' is not a number"),
        ("a,b\n" + "1,2\n" * 5000 + "1.2.3,4\n", "line 5002, column 'a': '1.2.3'"),
        ('n,b\n"two\nlines",1\nc,2\nc,x\n', "line 5, column 'b'"),
        ("red,1.2x\nblue,2\nblue,3\n", "line 1, column 'x2'"),
        ("a,b\n1,2\n3,-inf\n", "line 3, column 'b': the value is infinite"),
        ("a,b\n1e999,2\n3,4\n", "line 2, column 'a': the value is infinite"),
        ("a;b\n1,234;1\n2,345;2\n", "line 2.*could be 1234 or 1.234.*--decimal"),
        ("a;b\n8,5;210.000\n9;260.500\n", "line 2.*could be 210 or 210000.*--decimal"),
        ("a;b\n1,5;1\n2,5;2\n3.5;3\n", "line 4.*'3.5' does not fit the decimal comma"),
        ("a,b\n$1,1\n€2,2\n", r"line 3.*is not in \$"),
        ("a,b\n1 kg,1\n2 kg,2\n500 g,3\n", "line 4.*is not in kg"),
        ("1,x,3\n4,5,6\n7,8,9\n", "Line 1 .* may not be a header.*--header or --no-header"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "Line 1 .* names only 2 of 4 columns"),
        ("1st,2nd\n5,6\n7,9\n", "line 1.*--header"),
        ("0,1,2\n1.5,2.5,3.5\n2.5,1.0,2.0\n", "like column names.*--header"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells, where the table has 2"),
        ("a,b\n" + "1,2\n" * 400 + "3,4,5\n", "line 402: 3 cells, where the table has 2"),
        ("a,b\n10,5,2\n20,5,3\n", "line 2: 3 cells, where the table has 2"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark is never closed"),
        ('a,n,b\n1,"x,2\n3,y,4\n5,z",6\n7,x,8\n', "line 2: a quotation mark is never closed"),
        ("n,b\n" + "x,1\n" * 400 + '"x,2\ny",3\n', "line 402: a quotation mark is never closed"),
        ("a,b,\n1,2,\n3,5,4,\n5,6,\n", "line 3: 4 cells, where the table has 3"),
        ("a b c\n1 2\n3 4\n", "3 names stand above 2 columns.*--skip 1"),
        ("a,b,y\n1,,3\n,2,4\n", "Every row .* has a missing value"),
        ("x,name\n" + "".join(f"{i},car {i}\n" for i in range(30)), "free text.*--target"),
        ("x,day\n1,2024-01-01\n2,2024-01-02\n", "last column, 'day'.*dates.*--target"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tables(save, text, message):
    with pytest.raises(InputError, match=message):
        load_dataset(save(text))


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (bytes(range(256)) * 4, ".csv", "binary file"),
        (b"a,b\n1,2\n", ".xlsx", "as a spreadsheet"),
        (b"[[1,2,3],\n[4,5,6]]", ".json", "save the table as CSV"),
        (gzip.compress(GOOD.encode()), ".csv.gz", r"\.gz file. Unpack"),
        (gzip.compress(GOOD.encode()), ".csv", "compressed file. Unpack"),
        (bz2.compress(GOOD.encode()), "", "compressed file"),
        (b"% iris\n\n@RELATION r\n@attribute a real\n@data\n1,2\n", ".txt", "ARFF.*save"),
        (b'{"x": 1, "y": 2}\n{"x": 3, "y": 5}\n', ".txt", "JSON Lines.*save"),
        (b"[1, 2]\n[3, 5]\n", ".txt", "JSON Lines"),
        (b"", ".npy", "damaged"),
        (b"PK\x03\x04 cut short", ".npz", "damaged"),
        (pickle.dumps([1, 2]), ".npy", "pickled"),
        (npy(np.array([{}, {}])), ".npy", "pickled"),
        (npy(np.ones((2, 2, 2))), ".npy", r"shape .* is \(2, 2, 2\)"),
    ],
    ids=range(14),
)
def test_bad_files(save, content, suffix, message):
    with pytest.raises(InputError, match=message):
        load_dataset(save(content, suffix))


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(InputError, match=r"There is no file .*absent\.csv"):
        load_dataset(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        load_dataset(tmp_path)


def test_a_file_too_large_for_memory_is_refused(save, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10}))
    with pytest.raises(InputError, match=r"Reading .* would need"):
        load_dataset(save(GOOD))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prize"}, "no column 'prize'. Did you mean 'price'"),
        ({"target": 0}, "columns 1 to 3"),
        ({"features": "log(sise)"}, "no column 'sise'. Did you mean 'size'"),
        ({"features": "floor size"}, "no column 'floor size'"),
        ({"features": "lg(size)"}, "no function 'lg'. Did you mean 'log'"),
        ({"features": "size,price"}, "'price' is the target"),
        ({"features": "zone*2"}, "from 'zone': it holds labels"),
        ({"features": "log(size-1)"}, "line 2: log.size-1. has no finite value"),
        ({"features": "size*9^9^9^9"}, "no finite value"),
        ({"features": "size*"}, "Cannot work out"),
        ({"features": "log(size, size)"}, "Cannot work out"),
        ({"features": "size * size.T"}, "Cannot work out"),
        ({"features": "open('f')"}, "no function 'open'"),
        ({"features": "size+" * 200 + "1"}, "may have 500 characters"),
        ({"features": "-" * 496 + "size"}, "Cannot work out"),
        ({"learning_rate": 1}, "no keyword 'learning_rate'"),
        ({"sep": "::"}, "--sep must be one character"),
        ({"decimal": ";"}, "--decimal must be"),
        ({"encoding": "klingon"}, "no text encoding"),
        ({"skip": -1}, "--skip must be"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(save(GOOD), **options)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3, np.inf]], None, "row 2, column 'x2': the value is infinite"),
        ([1, 2], [1, np.inf], "row 2, column 'y': the value is infinite"),
        ([1, 2, 3], [1, 2], "X has 3 rows and y has 2"),
        ([[1, 2], [3]], None, "differ in length"),
        ({"a": [1, 2], "b": [1]}, None, "'a' and 'b' differ in length"),
        ([], None, r"shape of the data is \(0,\)"),
        ({}, None, "no rows"),
        ([1j, 2], None, "complex"),
        ({1, 2}, None, "Cannot use a set"),
    ],
)
def test_bad_data_in_memory(X, y, message):
    with pytest.raises(InputError, match=message):
        load_dataset(X, y)


def test_an_unknown_keyword_is_offered_the_callers_own_too():
    check_reading({"na": -999, "target": "y", "steps": 1}, also=["steps"])
    with pytest.raises(InputError, match=r"no keyword 'step'. Did you mean 'steps'.*sheet"):
        check_reading({"step": 1}, also=["steps"])


def test_an_archive_too_large_for_memory_is_not_called_damaged(tmp_path, monkeypatch):
    def run_out(*_, **__):
        raise MemoryError

    np.savez_compressed(path := tmp_path / "a.npz", X=np.zeros((100_000, 2)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**6}))
    with pytest.raises(InputError, match="does not fit in memory"):
        load_dataset(path)
    monkeypatch.setattr("numpy.load", run_out)
    with pytest.raises(InputError, match="does not fit in memory"):
        load_dataset(path)
