"""Which columns a lesson picks, and what it refuses."""

import sys

import numpy as np
import pytest

from trigrad import InputError
from trigrad.cli.main import main
from trigrad.tables.load import load_dataset
from trigrad.teach.lesson import lesson
from trigrad.teach.lesson.material import choose_material

NOISE, SIZE = np.random.default_rng(0).normal(size=(2, 40))
CLASSES = np.where(SIZE > 0, "big", "small")


def material(table, first_leads=False):
    return choose_material(load_dataset(table), first_leads=first_leads)


def test_x_is_the_most_correlated_feature_unless_features_are_listed():
    table = {"noise": NOISE, "flag": (SIZE > 0) * 1.0, "size": SIZE, "y": np.tanh(9 * SIZE)}
    assert material(table).x_name == "size"  # flag is closer, but has only two values
    assert material(table, first_leads=True).x_name == "noise"


def test_with_classes_the_line_predicts_one_feature_from_another():
    chosen = material({"size": SIZE, "noise": NOISE, "weight": SIZE**3, "kind": CLASSES})
    assert (chosen.x_name, chosen.y_name) == ("size", "weight")
    assert list(chosen.labels) == list(CLASSES)
    assert "'kind' holds classes" in chosen.notes[-1]


def test_with_classes_and_one_feature_the_line_predicts_membership():
    chosen = material({"size": SIZE, "kind": CLASSES})
    assert list(chosen.y) == [label == chosen.y_name.split()[-1] for label in CLASSES]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([1, 2], [3, 5], "at least 3 complete rows"),
        ([1, 2, 3], [4, 4, 4], "no line to fit. Choose another column with --target"),
        ([2, 2, 2], [1, 2, 3], "no line to fit. Choose another column with --features"),
        ([1, 2, 3], None, "one column to predict"),
        ([1e40, 2e40, 4e40], [1, 2, 3], "other units"),
    ],
)
def test_a_table_with_nothing_to_teach_is_refused(X, y, message):
    with pytest.raises(InputError, match=message):
        lesson(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", "--out", "a.pdf"], "must end in .html"),
        (["missing.csv", "--out", "nowhere/a.html"], "Cannot write nowhere"),
        (["lesson.html", "--out", "lesson.html"], "would overwrite an input"),
        ([], "lesson.html exists"),
        (["--target", "prise", "--out", "a.html"], "price"),
    ],
)
def test_the_command_refuses_before_any_work(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")  # main sets it, and this puts it back
    monkeypatch.setattr(sys, "argv", ["trigrad", "lesson", *arguments])
    (tmp_path / "lesson.html").write_text("mine")
    with pytest.raises(SystemExit) as exit:
        main()
    assert exit.value.code == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
