"""However a table is saved, the same numbers come back."""

import csv
import io
import random

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from trigrad.tables.load import load_dataset

LEVELS = ["east", "São Paulo", "west"]
NAMES = ["Größe", "floor area", "zone", "price"]
# Decimal mark, thousands mark.
NUMBER_STYLES = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]


def random_rows(rng):
    """Return rows of two numbers, a label and a price. Each label occurs at least twice."""
    labels = LEVELS * 2 + rng.choices(LEVELS, k=rng.choice([0, 5, 400]))
    return [
        [rng.randint(-9999, 9999) / 100, rng.randint(10, 900), label, rng.randint(1, 10**9) / 100]
        for label in labels
    ]


def spell(number, decimal, thousands):
    text = f"{number:,.2f}" if isinstance(number, float) else str(number)
    return text.translate({ord(","): thousands, ord("."): decimal})


def random_form(rows, rng, empty_rows=True):
    """Return the bytes of the rows in a random form, and whether they have a header."""
    sep = rng.choice([",", ";", "\t", "|", " "])
    styles = [style for style in NUMBER_STYLES if sep != " " or style[1] != "\xa0"]
    style, money = rng.choice(styles), rng.choice(["{}", "${}", "{}€", "£{}"])
    cells = [
        [spell(a, *style), spell(b, *style), label, money.format(spell(price, *style))]
        for a, b, label, price in rows
    ]
    cells[-1][2] = rng.choice([str, str.upper, " {} ".format])(cells[-1][2])
    if has_header := rng.random() < 0.7:
        cells.insert(0, [rng.choice([str, str.lower, "{} ".format])(name) for name in NAMES])

    if sep == " ":
        lines = ["".join(f'"{c}"'.rjust(19) if " " in c else c.rjust(19) for c in r) for r in cells]
    else:
        text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        margin = [""] * (rng.random() < 0.2)
        csv.writer(text, delimiter=sep, quoting=quoting).writerows(row + margin for row in cells)
        lines = text.getvalue().splitlines()
    for _ in range(rng.choice([0, 0, 2])):
        lines.insert(rng.randrange(len(lines) + 1), rng.choice(["", "  ", sep * 3 * empty_rows]))
    if has_header:
        lines[:0] = rng.choice([[], ["House sales"], ["Sales in 2024" + sep * 3, ""], ["# v2"]])
    end = rng.choice(["\n", "\r\n", "\r"])
    encoding = rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
    return (end.join(lines) + rng.choice(["", end, end * 2])).encode(encoding), has_header


def features_of(rows):
    return [[a, b, label == LEVELS[1], label == LEVELS[2]] for a, b, label, _ in rows]


@pytest.mark.parametrize("seed", range(200))
def test_any_saved_form_reads_back_exactly(save, seed):
    rng = random.Random(seed)
    rows, new_rows = random_rows(rng), random_rows(rng)[: rng.choice([1, 2, 6])]
    content, has_header = random_form(rows, rng)
    data = load_dataset(save(content))

    assert_array_equal(data.X, features_of(rows))
    assert_array_equal(data.y, [row[-1] for row in rows])
    assert data.target.lower() == ("price" if has_header else "y")
    new, _ = random_form(new_rows, rng, empty_rows=False)  # each would be answered
    assert_array_equal(data.encode(save(new)), features_of(new_rows))


@pytest.mark.parametrize(
    "text",
    [
        "52,51;47,36\n1,5;2\n",
        "52,51 47,36\n1,5 2\n",
        "a, b\n52.51, 47.36\n1.5, 2\n",
        'a, b\n"52,51", "47,36"\n"1,5", 2\n',
        "sep=;\na;b\n52.51;47.36\n1.5;2\n",
        "# a b\n5.251e+01 4.736e+01\n1.5e0 2.\n",
        "floor area   sale price\n     52.51        47.36\n       1.5            2\n",
        '"a" "b"\n"1" 52.51 47.36\n"2" 1.5 2\n',
        ",a,b\n0,52.51,47.36\n1,1.5,2\n",
        "Author,Kim\nRows,2\n\na,b\n52.51,47.36\n1.5,2\n",
        "Inputs,\na,b\n(m),(kg)\n52.51,47.36\n1.5,2\n",
        "a,b\n52.51,47.36\n\nSecond site,\na,b\n1.5,2\nSource: survey\n",
        "site,a,b\nnorth,52.51,47.36\nnorth,1.5,2\nTotal,54.01,49.36\n",
        "| a | b |\n|---|---|\n| 52.51 | 47.36 |\n| 1.5 | 2 |\n",
        "a,b\n52.51 kg,47.36%\n1.5 kg,2%\n",
        "a,b\n５２.５１,47.36\n1.5,2\n",
        "a\tb\n52.51\t47.36\n1.5\t\t2\n",
        "'a' 'b'\n5.251D+01 47.36\n1.5 2\n",
        "BMI,b\n52.51,47.36\n1.5,2\n",
    ],
)
def test_layouts(save, text):
    data = load_dataset(save(text))
    assert data.X.tolist() == [[52.51], [1.5]]
    assert data.y.tolist() == [47.36, 2]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "2.345"], {"decimal": "."}, [1.234, 2.345]),
        (["1.234", "2.345"], {"decimal": ","}, [1234, 2345]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["950", "1.200"], {}, [950, 1200]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1,234", "2,345"], {"decimal": "."}, [1234, 2345]),
        (["1,234", "2,345"], {"decimal": ","}, [1.234, 2.345]),
        (["$1,234", "$2,345"], {}, [1234, 2345]),
        (["12,34,567", "1,000"], {}, [1234567, 1000]),
        (["(1.5)", "2.5-", "−3", "-$4", "$-5"], {}, [-1.5, -2.5, -3, -4, -5]),
        (["1,5e3", "2E-1"], {}, [1500, 0.2]),
    ],
)
def test_spellings_of_numbers(save, cells, options, expected):
    path = save("x;y\n" + "".join(f"{cell};7\n" for cell in cells))
    assert load_dataset(path, **options).X[:, 0].tolist() == expected


def test_dots_that_group_one_column_group_its_neighbour(save):
    data = load_dataset(save("x;y\n1.234,5;300.000\n80;410.500\n"))
    assert data.y.tolist() == [300_000, 410_500]


def test_a_lone_dot_beside_decimal_commas_is_decimal_and_reported(save):
    data = load_dataset(save('t,y\n"27,3",25.461\n"24,82",28.972\n'))
    assert data.y.tolist() == [25.461, 28.972]
    assert "--decimal" in data.notes[0]


@pytest.mark.parametrize(("cell", "value"), [("5-", -5), ('"1,234"', 1234), ("$3", 3)])
def test_an_unusual_spelling_is_reported(save, cell, value):
    data = load_dataset(save(f"x,y\n2.5,1\n{cell},2\n"))
    assert data.notes[0].endswith(f"as {value}.")


def test_numbers_are_correctly_rounded(save):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-20, 20, (500, 2))
    lines = (f"{a!r},{np.format_float_positional(b)}\n" for a, b in values.tolist())
    assert_array_equal(load_dataset(save("".join(lines)), supervised=False).X, values)


def test_aligned_labels_may_hold_spaces(save):
    text = "city       size  price\n" + "New York     10    5.5\nRome         20    6.5\n" * 2
    assert load_dataset(save(text)).names == ("size", "city=Rome")


def test_another_spelling_far_down_the_file(save):
    data = load_dataset(save("x,y\n" + "1.5,2\n" * 1000 + '"1,234.5",$3\n'))
    assert (data.X[-1, 0], data.y[-1], len(data.y)) == (1234.5, 3, 1001)


def test_options_settle_what_cannot_be_guessed(save):
    path = save("1 2 3\nплощадь:цена\n1:2\n3:4\n", encoding="cp1251")
    data = load_dataset(path, sep=":", skip=1, encoding="cp1251")
    assert (data.names, data.y.tolist()) == (("площадь",), [2, 4])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a;b\n1,5;2\n3;4\n")))
    data = load_dataset("-")
    assert (data.source, data.X.tolist()) == ("standard input", [[1.5], [3]])


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this survey"])
    sheet = book.create_sheet("Houses")
    for row in [["Sales"], [], ["size", "price"], [1.234, 10], [], ["2,5", 20], ["Total", 30]]:
        sheet.append([None, *row])
    other = book.create_sheet("Flats")
    for row in [[5, 6], [7, 8]]:
        other.append(row)
    book.save(path := tmp_path / "sales.XLSX")

    data = load_dataset(path)
    assert (data.names, data.X.tolist(), data.y.tolist()) == (("size",), [[1.234], [2.5]], [10, 20])
    assert load_dataset(path, sheet="flats").y.tolist() == [6, 8]


def test_numpy_files(tmp_path):
    X, y = np.array([[1.0, 2], [3, 5]]), np.array([7.0, 8])
    np.save(tmp_path / "a.npy", np.column_stack([X, y]))
    np.savez(tmp_path / "b.npz", y=y, X=X)
    for name in ("a.npy", "b.npz"):
        data = load_dataset(tmp_path / name)
        assert (data.names, data.X.tolist(), data.y.tolist()) == (("x1", "x2"), X.tolist(), [7, 8])
