"""A row is skipped as a summary only if its label and its numbers both say so."""

import random
from contextlib import suppress

import openpyxl
import pytest

from trigrad.core.support.errors import InputError
from trigrad.tables.load import load_dataset

X, Y = [1, 2, 3, 4, 5, 9], [3, 8, 6, 11, 7, 13]  # sums 24 and 48, means 4 and 8
NAMES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]
ROWS = [f"{name},{x},{y}\n" for name, x, y in zip(NAMES, X, Y, strict=True)]
BODY, FIRST, SECOND = "".join(ROWS), "".join(ROWS[:3]), "".join(ROWS[3:])


@pytest.mark.parametrize(
    "text",
    [
        BODY + "Total,24,48\n",
        BODY + "\nGRAND TOTAL:,24,48\n",
        BODY + "All sites,24,48\n",
        BODY + "Total,,48\n",
        BODY + "Total,4,48\n",
        BODY + "Mean,4,8\nSD,2.83,3.58\nMedian,3.5,7.5\nMin,1,3\nMax,9,13\nN,6,6\n",
        BODY + "Average,4.0,8.0\nStd. Dev.,2.6,3.3\nSEM,1.15,1.46\nVariance,8,12.8\n",
        BODY + "Total,24,48\nSource: survey\n",
        "Total,24,48\n" + BODY,
        "Total,24,48\nMean,4,8\n" + BODY,
        FIRST + "Subtotal,6,17\n" + SECOND + "Subtotal,18,31\nTotal,24,48\n",
        "North total,6,17\n" + FIRST + "South total,18,31\n" + SECOND,
        FIRST + "Mean,2,5.67\n" + SECOND + "Mean,6,10.33\n",
    ],
)
def test_summaries_are_skipped_wherever_they_stand(save, text):
    data = load_dataset(save("name,x,y\n" + text))
    assert (data.X[:, 0].tolist(), data.y.tolist()) == (X, Y)
    assert any("summary" in note for note in data.notes)


@pytest.mark.parametrize(
    ("head", "row", "last"),
    [
        ("x,y", "{x},{y}", "Total,48"),
        ("x,day,y", "{x},2024-01-0{i},{y}", "4,Average,8"),
        ("id,name,x,y", "{i},n{i},{x},{y}", "7,Total,24,48"),
        ("name,x,y", "n{i},{x} kg,${y}", "Total,24 kg,$48"),
        ("name;x;y", "n{i};{x},0;{y},00 €", "Summe;24,0;48,00 €"),
    ],
)
def test_summaries_are_found_however_the_table_is_written(save, head, row, last):
    rows = [row.format(i=i, x=x, y=y) for i, (x, y) in enumerate(zip(X, Y, strict=True), 1)]
    data = load_dataset(save("\n".join([head, *rows, last])))
    assert (data.X[:, 0].tolist(), data.y.tolist()) == (X, Y)


@pytest.mark.parametrize(
    "last", ["Total,7,15", "Average,6,9.5", "Max,9,4", "SD,7,7", "N,2,1", "All Saints,2,4"]
)
def test_a_label_alone_makes_no_summary(save, last):
    assert len(load_dataset(save(f"name,x,y\n{BODY}{last}\n")).y) == 7


def test_a_person_called_max_counts_towards_the_total(save):
    path = save(f"name,x,y\n{FIRST}Max,2,2\n{SECOND}Total,26,50\n")
    assert load_dataset(path).y.tolist() == [3, 8, 6, 2, 11, 7, 13]


def test_a_grade_called_average_may_match_by_chance(save):
    rows = "Poor,1,1\nGood,3,3\nAverage,2,2\n" + "Poor,1,2\nGood,8,9\nAverage,7,4\n" * 4
    assert len(load_dataset(save("grade,x,y\n" + rows)).y) == 15


@pytest.mark.parametrize(
    "last", [",24,48", "Yhteensä,24,48", ",,48", "Total,24,60", "Total,24.2,48.3"]
)
def test_a_doubtful_row_is_refused_until_a_flag_settles_it(save, last):
    path = save(f"name,x,y\n{BODY}{last}\n")
    with pytest.raises(InputError, match=r"line 8 .*--totals.*--no-totals"):
        load_dataset(path)
    assert load_dataset(path, totals=True).y.tolist() == Y
    assert len(load_dataset(path, totals=False, features="y", supervised=False).X) == 7


def test_a_doubling_series_loses_no_row(save):
    path = save("dose,response\n1,2\n1,2\n2,4\n4,8\n8,16\n16,32\n")
    with pytest.raises(InputError, match="line 7"):
        load_dataset(path)
    assert load_dataset(path, totals=False).y.tolist() == [2, 2, 4, 8, 16, 32]


@pytest.mark.parametrize("rows", [3, 4, 5])
def test_counting_from_zero_is_no_sum(save, rows):
    assert len(load_dataset(save("".join(f"{i},{2 * i}\n" for i in range(rows)))).y) == rows


def test_an_unknown_statistic_below_a_summary_is_doubtful(save):
    path = save(f"name,x,y\n{BODY}Mean,4,8\nCV,0.71,0.45\n")
    with pytest.raises(InputError, match="--totals"):
        load_dataset(path)
    assert load_dataset(path, totals=True).y.tolist() == Y


def test_a_total_among_dates_is_never_data(save):
    rows = "".join(f"2024-01-0{x},{x},{y}\n" for x, y in zip(X, Y, strict=True))
    with pytest.raises(InputError, match="line 8"):
        load_dataset(save(f"day,x,y\n{rows}Total,500,700\n"))


def test_a_total_in_the_middle_of_a_long_table(save):
    path = save(f"name,x,y\n{BODY * 1000}Total,24000,48000\n{BODY * 1000}")
    assert load_dataset(path).y.tolist() == Y * 2000


def test_a_workbook_has_the_same_rules(tmp_path):
    book = openpyxl.Workbook()
    for row in [("name", "x", "y"), *zip(NAMES, X, Y, strict=True), ("Total", 7, 15)]:
        book.active.append(row)
    book.active.append(("Mean", 31 / 7, 9))
    book.save(path := tmp_path / "a.xlsx")
    assert load_dataset(path).y.tolist() == [*Y, 15]


def test_a_frame_keeps_every_row():
    table = {"name": [*NAMES, "Total"], "x": [*X, 24], "y": [*Y, 48]}
    assert len(load_dataset(table).y) == 7


@pytest.mark.parametrize("seed", range(30))
def test_random_graded_rows_are_all_kept(save, seed):
    rng = random.Random(seed)
    grades = rng.sample(["Poor", "Average", "Good"] * 8, 24)
    rows = "".join(f"{grade},{rng.randint(0, 1)},{rng.randint(1, 5)}\n" for grade in grades)
    assert len(load_dataset(save("grade,x,y\n" + rows)).y) == 24


@pytest.mark.parametrize(
    "rows",
    [
        "Ivy,4,5 Dee,2,1 Total,3,4 Cy,4,5 Lee,2,5 Moe,4,4 Bob,2,4",
        "Ann,1,2 Bob,2,2 Total,3,4 Cy,4,5 Lee,2,5",
        "Max,2,5 Ann,1,3 Bob,2,4 Cy,0,5 Dee,1,2 Eve,0,4",
        "S,3,5 E,2,7 W,6,9 S,1,2 N,4,4",
        "Poor,1,2 Good,5,4 Fair,2,5 Best,4,5 Average,3,4",
        "Poor,100,2000 Good,500,4000 Fair,200,5000 Best,400,1000 Average,300,3000",
        "Ann,1.25,2.5 Bob,5.5,4.75 Cy,2.25,6.5 Total,3,4.583",  # means, though it says sum
    ],
)
def test_a_match_that_chance_could_give_is_refused(save, rows):
    path = save("\n".join(["name,x,y", *rows.split()]))
    with pytest.raises(InputError, match=r"--totals.*--no-totals"):
        load_dataset(path)
    assert len(load_dataset(path, totals=False).y) == len(rows.split())


@pytest.mark.parametrize(
    "rows",
    [
        "a,1,2 b,2,4 c,3,6 Total,6,12",
        "a,100,10 b,200,20 c,300,30 Total,600,60",
        "a,21,70 b,23,82 c,24,91 Mean,22.67,81",
        "a,21,70 b,23,82 c,24,91 Overall,22.67,81",
    ],
)
def test_a_convincing_summary_of_a_few_rows_is_skipped(save, rows):
    assert len(load_dataset(save("\n".join(["name,x,y", *rows.split()]))).y) == 3


def test_a_total_that_counts_max_does_not_make_him_a_summary(save):
    with pytest.raises(InputError, match="line 3"):
        load_dataset(save(f"name,x,y\nTotal,33,61\nMax,9,13\n{BODY}"))


def test_an_unknown_statistic_is_doubtful_in_a_short_table_too(save):
    with pytest.raises(InputError, match="line 7"):
        load_dataset(
            save("g,x,y\na,21,70\nb,23,82\nc,22,91\nd,25,64\nMean,22.75,76.75\nRange,4,27")
        )


def test_no_random_rating_is_lost_to_its_label(save):
    rng, loaded = random.Random(0), 0
    for _ in range(300):
        names = NAMES[: rng.randint(2, 6)]
        names.insert(rng.choice([0, 2, 6]), rng.choice(["Total", "Max", "Min", "Mean", "N", "SD"]))
        rows = "".join(f"{name},{rng.randint(1, 5)},{rng.randint(1, 5)}\n" for name in names)
        with suppress(InputError):
            assert len(load_dataset(save("name,x,y\n" + rows)).y) == len(names), rows
            loaded += 1
    assert loaded > 250
