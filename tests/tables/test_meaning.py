"""Which row is the header, and what each column means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from trigrad.core.support.errors import InputError
from trigrad.tables.load import load_dataset

HOUSES = {"width": [2, 3, 4], "depth": [5, 6, 8], "Age (years)": [1, 9, 4], "price": [7, 8, 9]}


@pytest.mark.parametrize(
    "first_row", ["1,2,red,3", "?,2,red,3", "NA,NA,red,NA", "1,2,mauve,3", "$1,2,red,3", ",,red,3"]
)
def test_a_first_data_row_is_not_a_header(save, first_row):
    data = load_dataset(save(first_row + "\n" + "4,5,red,6\n7,9,blue,9\n" * 2))
    assert data.names[0] == "x1"
    assert data.rows[-1] == 5


def test_a_table_of_labels_has_a_header_only_if_its_first_row_never_recurs(save):
    rows = "red,yes\nblue,no\nred,no\nblue,yes\n"
    assert len(load_dataset(save(rows)).y) == 4
    assert load_dataset(save("colour,sold\n" + rows)).names == ("colour=red",)


def test_the_header_flag_is_obeyed(save):
    path = save("size,2019,2020\n1,2,3\n4,5,7\n")
    assert load_dataset(path, header=True, target="2019").y.tolist() == [2, 5]
    assert load_dataset(save("0,1,2,3\n4,5,7,9\n"), header=False).y.tolist() == [3, 9]


def test_categories_are_coded_without_their_first_level():
    data = load_dataset(
        {"zone": ["bay", " Bay", "city", "alps", "bay", "None"], "y": [1, 2, 3, 4, 5, 6]}
    )
    assert data.names == ("zone=bay", "zone=city", "zone=None")
    assert data.X.argmax(axis=1).tolist() == [0, 0, 1, 0, 0, 2]
    assert data.X.sum(axis=1).tolist() == [1, 1, 1, 0, 1, 1]
    assert "In 'zone', read 'Bay' as 'bay'." in data.notes


def test_a_level_found_only_in_dropped_rows_gets_no_term():
    data = load_dataset({"zone": ["a", "b", "c", "b", "c"], "y": [np.nan, 2, 3, 4, 5]})
    assert data.names == ("zone=c",)


def test_labels_that_include_numbers_are_a_category():
    data = load_dataset({"children": ["0", "1", "3+"] * 4, "y": range(12)})
    assert data.names == ("children=1", "children=3+")


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [
        ("", "{}", "identifies"),
        ("PassengerId", "9{}", "identifies"),
        ("when", "2024-01-{:02}", "dates"),
        ("when", "{}/1/2024 10:30", "dates"),
        ("when", '"Monday, January {}, 2024"', "dates"),
        ("when", '"Mon, {} Jan 2024 10:30:00 GMT"', "dates"),
        ("when", "Mon Jan {} 10:30:00 2024", "dates"),
        ("No.", "{}", "identifies"),
        ("remark", "seen {} times", "free text"),
        ("spare", "", "empty"),
        ("site", "north", "always"),
    ],
)
def test_columns_that_are_left_out(save, name, cell, reason):
    rows = "".join(f"{cell.format(i)},{i * i},{i % 3}\n" for i in range(1, 21))
    data = load_dataset(save(f"{name},x,y\n{rows}"))
    assert data.names == ("x",)
    assert reason in data.notes[0]


def test_a_few_remarks_do_not_cost_the_other_rows(save):
    data = load_dataset(save("x,note,y\n1,wet,2\n2,,3\n3,,5\n4,,6\n5,late,7\n"))
    assert (data.names, len(data.y)) == (("x",), 5)


def test_a_feature_that_happens_to_count_is_kept(save):
    assert load_dataset(save("day,grid,y\n1,1,5\n2,2,7\n3,3,8\n")).names == ("day", "grid")


def test_only_a_used_column_drops_a_row(save):
    path = save("a,b,y\n1,?,1\n2,5,NA\n3,6,3\n,7,4\n")
    assert list(load_dataset(path).rows) == [3]
    data = load_dataset(path, features="a")
    assert list(data.rows) == [1, 3]
    assert "lines 3, 5" in data.notes[0]


def test_a_row_that_lost_a_cell_is_not_read_askew(save):
    data = load_dataset(save("y,a,b\n1,2,3\n4,6\n7,8,\n1,5,5\n"), target="y", features="a")
    assert data.X[:, 0].tolist() == [2, 8, 5]
    assert "line 3" in data.notes[0]


def test_a_quoted_address_may_span_lines(save):
    rows = "".join(f'"Flat {i}, High Street\nLeeds, UK",{i},1\n' for i in range(2, 6))
    assert load_dataset(save("address,x,y\n" + rows)).X[:, 0].tolist() == [2, 3, 4, 5]


def test_repeated_names_are_told_apart(save):
    assert load_dataset(save("a,a,,a,y\n1,2,3,4,5\n")).names == ("a", "a.2", "x3", "a.3")


@pytest.mark.parametrize("target", ["price", " PRICE", 4, "4", None])
def test_ways_to_name_the_target(target):
    assert load_dataset(HOUSES, target=target).y.tolist() == [7, 8, 9]


def test_unsupervised_data_has_no_target():
    assert load_dataset(HOUSES, supervised=False).X.shape == (3, 4)
    data = load_dataset(HOUSES, supervised=False, target="depth")
    assert (data.y, data.names) == (None, ("width", "Age (years)", "price"))


def test_targets_keep_their_kind(save):
    labels = load_dataset(save("x,y\n1,fire \n2,Fire\n3,not fire\n4,fire\n")).y
    assert labels.tolist() == ["fire", "fire", "not fire", "fire"]
    truths = load_dataset(save("x,y\n1,TRUE\n2,false\n3,\n")).y
    assert (truths.dtype, truths.tolist()) == (bool, [True, False])


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("width*depth,age (years)", [[10, 1], [18, 9], [32, 4]]),
        (["2", 1], [[5, 2], [6, 3], [8, 4]]),
        ("-width^2 + 1", [[-3], [-8], [-15]]),
        ("sqrt(Age (years)), max(width, 3)", [[1, 3], [3, 3], [2, 4]]),
        ("log2(depth*0 + 8), width > 2", [[3, 0], [3, 1], [3, 1]]),
        ("category(width), WIDTH", [[2, 0, 0], [3, 1, 0], [4, 0, 1]]),
        ("category(width)", [[0, 0], [1, 0], [0, 1]]),
    ],
)
def test_features(features, expected):
    assert_allclose(load_dataset(HOUSES, features=features).X, expected, rtol=1e-15)


def test_an_exact_name_wins_over_an_expression():
    table = {"a": [1, 2], "b": [3, 5], "a-b": [7, 8], "a,b": [9, 0], "y": [0, 1]}
    assert load_dataset(table, features="a-b,a,b").X.tolist() == [[7, 9], [8, 0]]


def test_a_long_table_keeps_its_rows_in_order_around_a_gap():
    x = np.arange(100_001.0)
    data = load_dataset({"x": x, "y": np.where(x == 70_000, np.nan, 2 * x)})
    assert np.array_equal(data.X[:, 0], np.delete(x, 70_000))


@pytest.mark.parametrize("late", ["2024-03-01", "the first Friday of März, or the one after it"])
def test_dates_keep_their_whole_text_when_asked_for(save, late):
    rows = [f"2024-0{1 + i % 2}-01,{i % 7},{i}" for i in range(3000)]
    path = save("\n".join(["day,x,y", *rows, ",1,2", f'"{late}",1,2']))
    assert load_dataset(path).X.shape == (3002, 1)
    data = load_dataset(path, features="category(day)")
    assert data.names == ("day=2024-02-01", f"day={late}")
    assert data.X.sum(axis=0).tolist() == [1500, 1]


@pytest.mark.parametrize("levels", [126, 127, 128, 129])
def test_a_category_keeps_every_level_around_a_bytes_worth(levels):
    labels = [f"shop {i:03}" for i in range(levels)] * 2
    data = load_dataset({"shop": labels, "y": range(2 * levels)}, features="category(shop)")
    assert np.array_equal(data.X, np.tile(np.eye(levels)[:, 1:], (2, 1)))


@pytest.mark.parametrize(
    "name", ["sales to date", "mobile data", "date", "NO", "index", "obs", "ID", "pipe id", ""]
)
@pytest.mark.parametrize(("start", "step"), [(20_000, 700), (40, 3)])
def test_no_column_is_left_out_for_its_name_alone(save, name, start, step):
    values = [start + step * (7 * i % 31) for i in range(30)]
    path = save(f"{name},x,y\n" + "".join(f"{v},{v % 7},{2 * v}\n" for v in values))
    assert load_dataset(path).X[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("id", [3, 1, 5, 2, 4]), ("id", [11, 12, 13, 17, 18]), ("Unnamed: 0", [70, 3, 41, 96, 18])],
)
def test_row_numbers_go_though_shuffled_or_filtered(name, numbers):
    assert load_dataset({name: numbers, "x": [1, 4, 2, 8, 5]}, range(5)).names == ("x",)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("country,2000,2005,2010,2015", "c{0},{0}.1,{1}.3,2.5,7"),
        ("country,2020,2010,1995", "c{0},{0}00,{1}000,{1}50"),
        ("country,2020", "c{0},{1}"),
        ("sample,400,450,500,550", "s{0},{0}00,{1}00,{1}50,{0}50"),
        ("400.5,401.2,402.8", "0.{0},0.{1},0.5"),
        ("gene,0,2,8", "g{0},{0}.5,{1}.25,3.5"),
        (",0,1", "{0},{1}.5,{0}.25"),
    ],
)
def test_a_header_of_numbers_is_never_trained_on(save, head, row):
    path = save("\n".join([head, *(row.format(i, i * i % 7 + 1) for i in range(1, 13))]))
    with pytest.raises(InputError, match=r"Line 1 .*--header or --no-header"):
        load_dataset(path)
    assert len(load_dataset(path, header=True, supervised=False).X) == 12
    assert load_dataset(path, header=False, supervised=False).rows[-1] == 13


@pytest.mark.parametrize("row", ["{0},{1}", "{0}.5,1{1}", "20{0:02},{1}", "c{0},{0},{1}"])
def test_sorted_data_is_no_header(save, row):
    path = save("\n".join(row.format(i, 2 * i + 1) for i in range(12)))
    assert len(load_dataset(path).y) == 12


@pytest.mark.parametrize("head", ["age,smoker,charges", "smoker,charges", "sex,smoker,outcome"])
def test_a_name_may_also_be_a_label(save, head):
    cells = {"smoker": ["smoker", "non-smoker"], "sex": "mf", "outcome": ["ill", "well"]}
    rows = [[cells.get(name, "47")[i % 2] for name in head.split(",")] for i in range(30)]
    data = load_dataset(save("\n".join([head, *map(",".join, rows)])))
    assert (len(data.y), data.target) == (30, head.split(",")[-1])


def test_a_first_row_of_labels_that_is_half_new_is_doubtful(save):
    with pytest.raises(InputError, match="--header or --no-header"):
        load_dataset(save("fever,flu\n" + "yes,flu\nno,cold\nyes,cold\n" * 3))


def test_rare_labels_in_the_second_row_are_data(save):
    data = load_dataset(save("colour,sold\nmauve,maybe\n" + "red,yes\nblue,no\n" * 3))
    assert (data.target, len(data.y)) == ("sold", 7)


@pytest.mark.parametrize("head", ["2019,2021,2020", "2019,2019,2020", "0,1,2", "0,1", ",0,1"])
def test_years_in_any_order_and_pandas_names_are_doubtful(save, head):
    rows = [row[: head.count(",") + 1] for row in ("534", "129", "771", "302")]
    path = save("\n".join([head, *map(",".join, rows)]))
    with pytest.raises(InputError, match="--header or --no-header"):
        load_dataset(path)
    assert len(load_dataset(path, header=True).y) == 4


@pytest.mark.parametrize(
    "rows",
    ["0,1 1,0 1,1 0,1", "1,2,3 5,3,4 1,2,9", "0,0,0,0 1,5,2,4", "1990,1985 2001,1970 1950,1999"],
)
def test_ordinary_first_rows_are_data(save, rows):
    assert len(load_dataset(save(rows.replace(" ", "\n"))).y) == len(rows.split())


@pytest.mark.parametrize("first", ["Dee", "#1 red", "# 2", "#top seed"])
@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("rest", [",1,2,3,4", ",,,,"])
@pytest.mark.parametrize("header", [True, False])
def test_a_row_whose_used_columns_are_complete_is_kept(save, first, place, rest, header):
    rows = [f"{name},{result}{rest}" for name in ("Ann", "Bo") for result in ("pass", "fail")]
    rows.insert(place, f"{first},pass,,,,")
    path = save("\n".join(["name,result,a,b,c,d"] * header + rows))
    data = load_dataset(path, target=2, features=1, header=header)
    assert data.y.tolist() == [row.split(",")[1] for row in rows]


def test_one_label_is_a_complete_row_if_only_its_column_is_used(save):
    path = save("grade,a,b\nGood,1,2\nPoor,3,4\nAverage,,\n#1 pick,,\nGood,5,7\n")
    assert len(load_dataset(path, features="grade", supervised=False).X) == 5
    data = load_dataset(path, range(5), features="grade")
    assert_allclose(data.encode(path), data.X)


def test_headings_and_comments_among_labels_cost_no_column(save):
    data = load_dataset(save("wet,x,y\ntrue,1,2\nSite 2,,\n# moved, again\nfalse,3,5\nBy Kim,,\n"))
    assert (data.names, data.y.tolist()) == (("wet", "x"), [2, 5])


def test_a_label_among_numbers_completes_a_row(save):
    path = save("rooms,sold,a,b\n1,yes,,\n2,no,,\n3+,yes,,\n1,no,,\n2,yes,,\n")
    assert len(load_dataset(path, target="sold", features="category(rooms)").y) == 5
