"""Which columns a lesson picks, and what it refuses."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from trigrad import InputError
from trigrad.cli.main import main
from trigrad.report.lesson.wording import parameter
from trigrad.tables.load import load_dataset
from trigrad.teach.lesson import lesson
from trigrad.teach.lesson.kinds import fit_kinds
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
    chosen = material({"hours": SIZE, "passed": np.where(SIZE > 0, "yes", "no")})
    assert (chosen.y_name, list(chosen.y)) == ("passed (1 = yes)", list(SIZE > 0))


def test_a_skewed_target_is_split_evenly_and_classified_by_the_features_that_tell():
    table = {"noise": NOISE, "echo": NOISE**3, "size": SIZE, "y": np.exp(4 * SIZE)}
    kinds = fit_kinds(material(table, first_leads=True))
    assert 18 <= np.sum(table["y"] > kinds.threshold) <= 22
    assert "size" in kinds.classification.terms
    assert kinds.classification.metrics["accuracy"] > 0.9


def test_a_feature_of_two_values_is_drawn_only_if_it_tells_far_more():
    def drawn(y):
        table = {"size": SIZE, "echo": SIZE**3, "flag": (NOISE > 0) * 1.0, "y": y}
        return fit_kinds(material(table)).classification.terms

    assert "flag" not in drawn(SIZE + (NOISE > 0))
    assert "flag" in drawn(SIZE + 9 * (NOISE > 0))


@pytest.mark.parametrize(
    ("y", "intercept"),
    [(101_325.25 + SIZE, "101,325.25"), (2e-6 + 3e-9 * SIZE, "2×10⁻⁶"), (4e5 * SIZE, "0")],
)
def test_a_parameter_gets_its_digits_from_the_spread_of_y(y, intercept):
    taught = SimpleNamespace(bowl=SimpleNamespace(y=y))
    assert parameter(taught, np.polyfit(SIZE, y, 1)[1]) == intercept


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
