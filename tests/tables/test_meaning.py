"""Which row is the header, and what each column means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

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
    data = load_dataset({"zone": ["b", " B", "c", "a", "b", "None"], "y": [1, 2, 3, 4, 5, 6]})
    assert data.names == ("zone=b", "zone=c", "zone=None")
    assert data.X.argmax(axis=1).tolist() == [0, 0, 1, 0, 0, 2]
    assert data.X.sum(axis=1).tolist() == [1, 1, 1, 0, 1, 1]
    assert "In 'zone', read 'B' as 'b'." in data.notes


def test_a_level_found_only_in_dropped_rows_gets_no_term():
    data = load_dataset({"zone": ["a", "b", "c", "b", "c"], "y": [np.nan, 2, 3, 4, 5]})
    assert data.names == ("zone=c",)


def test_labels_that_include_numbers_are_a_category():
    data = load_dataset({"children": ["0", "1", "3+"] * 4, "y": range(12)})
    assert data.names == ("children=1", "children=3+")


def test_a_likely_slip_in_a_label_is_reported():
    data = load_dataset({"sex": ["male", "female"] * 10 + ["femal"], "y": range(21)})
    assert any("'femal' occurs only once" in note for note in data.notes)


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
        ("date", "202401{:02}", "dates"),
        ("Date sold", "453{:02}", "dates"),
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


def test_a_total_is_known_by_its_sums(save):
    rows = "".join(f"site {i},{i},{i * i}\n" for i in range(1, 6))
    assert len(load_dataset(save(f"name,x,y\n{rows}All sites,15,55\n")).y) == 5
    assert len(load_dataset(save(f"name,x,y\n{rows}All sites,15,56\n")).y) == 6


@pytest.mark.parametrize(("last", "rows"), [(",15 kg,$5500", 5), (",15 kg,$5600", 6)])
def test_sums_are_found_however_the_numbers_are_spelled(save, last, rows):
    above = "".join(f'site {i},{i} kg,"${100 * i * i:,}"\n' for i in range(1, 6))
    assert len(load_dataset(save(f"name,x,y\n{above}{last}\n")).y) == rows


@pytest.mark.parametrize("last", ["10,Total,30", "2.5,Average,7.5"])
def test_a_summary_may_be_labelled_among_the_dates(save, last):
    above = "".join(f"{i},2024-01-0{i},{i * i}\n" for i in range(1, 5))
    assert load_dataset(save(f"x,day,y\n{above}{last}\n")).y.tolist() == [1, 4, 9, 16]


def test_a_later_category_may_be_called_total(save):
    assert len(load_dataset(save("x,loss,y\n1,part,2\n2,part,3\n4,total,9\n")).y) == 3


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


def test_a_grade_called_average_is_no_summary(save):
    data = load_dataset(save("grade,x,y\nGood,1,2\nPoor,2,3\nGood,3,4\nAverage,4,5\n"))
    assert len(data.y) == 4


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


def test_numbers_that_only_look_like_days_stay_or_can_be_listed():
    days = [45_300, 45_310, 45_400]
    table = {"year to date sales": days, "date sold": days, "y": [1, 2, 4]}
    assert load_dataset(table).names == ("year to date sales",)
    assert load_dataset(table, features="date sold").X.ravel().tolist() == days
