"""Which cells are one label, which are missing, and which are no numbers."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import trigrad
from trigrad.core.support.errors import InputError
from trigrad.tables.load import load_dataset

CONTAINERS = [list, np.array, pd.Series, pd.Categorical, pl.Series]
CATEGORICALS = [
    pd.Categorical,
    lambda values: pd.Series(values, dtype="category"),
    lambda values: pl.Series(values, dtype=pl.Categorical),
    lambda values: pl.Series(values, dtype=pl.Enum(sorted(set(values)))),
]


def csv(labels):
    return "g,x,y\n" + "".join(f"{label},{i},{i * i}\n" for i, label in enumerate(labels * 3))


@pytest.mark.parametrize("make", CONTAINERS)
@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["A", "a", "B", "b"],
        ["AABB", "AaBb", "aabb"],
        ["K", "Li", "Na"],
        ["EU", "NA"],
        ["", "?", "nan", "null"],
        ["-", "None"],
        ["false", "NA", "true"],
        ["3G", "4G", "5G"],
        ["2.5D", "2D"],
        ["Mark 12", "Market 13"],
    ],
    ids="/".join,
)
def test_labels_in_python_are_all_kept_apart(make, levels):
    values = make(levels * 3)
    data = load_dataset({"g": values}, values)
    assert data.names == tuple(f"g={level}" for level in levels[1:])
    assert data.y.tolist() == levels * 3
    assert_array_equal(data.encode({"g": levels}), np.eye(len(levels))[:, 1:])


@pytest.mark.parametrize("make", CATEGORICALS)
@pytest.mark.parametrize("levels", [["North", "north", "north "], ["01", "1", "2"]])
def test_a_categorical_is_exactly_its_categories(make, levels):
    data = load_dataset(make(levels * 2), make(levels * 2))
    assert data.y.tolist() == levels * 2
    assert sorted(data.encode(levels).tolist()) == [[0, 0], [0, 1], [1, 0]]


def test_a_categorical_target_of_numbers_is_classified():
    y = pd.Series([10, 10, 10, None, 200, 200, 200, 30, 30, 30], dtype="Int64").astype("category")
    fit = trigrad.fit([0, 1, 2, 3, 10, 11, 12, 20, 21, 22], y)
    assert fit.predict([1, 11, 21]).tolist() == [10, 200, 30]
    assert json.loads(json.dumps(fit.to_dict()["classes"], default=list)) == [10, 30, 200]


@pytest.mark.parametrize("null", [None, np.nan, pd.NA])
def test_a_frames_own_nulls_are_missing(null):
    frame = pd.DataFrame({"g": ["NA", "EU", null, "NA", "EU"], "y": range(5)})
    assert list(load_dataset(frame).rows) == [1, 2, 4, 5]
    assert list(load_dataset(frame.assign(g=["NA", "EU", "?", "NA", "EU"]), na="?").y) == [
        0,
        1,
        3,
        4,
    ]


def test_case_is_folded_in_words(save):
    for labels in (["no", "No", "NO", "yes"], ["north", "North", "NORTH.", "yes"]):
        assert load_dataset(save(csv(labels))).names == ("x", "g=yes")
        assert load_dataset({"g": labels * 2}, range(8)).names == ("g=yes",)


def test_codes_that_differ_in_case_are_ambiguous_in_a_file(save):
    path = save(csv(["AA", "Aa", "aa"]))
    for options in ({}, {"target": "g"}):
        with pytest.raises(InputError, match=r"line 3.*'Aa' and 'AA'.*category\(g\).*--features"):
            load_dataset(path, **options)
    data = load_dataset(path, features="category(g)")
    assert data.encode(save("g\naa\nAA\nAa\n")).tolist() == [[0, 1], [0, 0], [1, 0]]
    assert load_dataset(path, target="category(g)").y.tolist() == ["AA", "Aa", "aa"] * 3
    assert load_dataset(path, features="x").names == ("x",)


def test_a_new_code_does_not_pass_for_one_in_another_case():
    with pytest.raises(InputError, match="never had this label"):
        load_dataset({"g": ["AA", "aa"] * 2}, range(4)).encode({"g": "Aa"})


def test_sodium_is_a_label_in_a_file(save):
    assert load_dataset(save(csv(["K", "Li", "Na"]))).names == ("x", "g=Li", "g=Na")


@pytest.mark.parametrize("labels", [["male", "female"], ["M", "F"], ["YES", "NO"]])
def test_na_among_words_is_missing_in_a_file(save, labels):
    assert len(load_dataset(save(csv([*labels, "NA"]))).y) == 6


@pytest.mark.parametrize("labels", [["NA", "EU", "AS"], ["NA"] * 400 + ["EMEA", "APAC"] * 300])
def test_na_among_codes_is_ambiguous_in_a_file(save, labels):
    path = save(csv(labels))
    with pytest.raises(InputError, match=r"line 2.*--na NA.*--na none"):
        load_dataset(path)
    assert len(load_dataset(path, na="NA").y) == 3 * (len(labels) - labels.count("NA"))
    data = load_dataset(path, na="none")
    assert (data.names[-1], len(data.y)) == ("g=NA", 3 * len(labels))
    assert data.encode(save("g,x\nNA,1\n")).tolist() == [[1, 0, 1]]


def test_a_capital_letter_is_a_unit_only_after_a_space(save):
    assert load_dataset(save(csv(["3 V", "5 V"]))).names == ("g", "x")
    assert load_dataset(save(csv(["3G", "5G"])), target="g").y.tolist() == ["3G", "5G"] * 3


@pytest.mark.parametrize(
    "labels",
    [["2WD", "4WD"], ["2XL", "3XL", "4XL"], ["720p", "1080p"], ["1BR", "2BR"], ["2n", "4n"]],
)
def test_digits_joined_to_other_letters_than_a_unit_are_labels(save, labels):
    assert load_dataset(save(csv(labels)), target="g").y.tolist() == labels * 3
    assert load_dataset(range(3 * len(labels)), labels * 3).y.tolist() == labels * 3


@pytest.mark.parametrize("form", ["{}kg", "{}KG", "{}m²", "{}km/h", "{}kWh", "{} crates", "${}k"])
def test_a_real_unit_makes_a_quantity(save, form):
    path = save(csv([form.format(12), form.format(7.5)]))
    assert load_dataset(path, target="g").y.tolist() == [12, 7.5] * 3


@pytest.mark.parametrize(
    "labels", [["ABc", "Abc", "abc"], ["PBO", "PbO"], ["wild tYpe", "wild type"]]
)
def test_case_is_folded_only_between_the_forms_of_a_word(save, labels):
    data = load_dataset({"g": labels * 3}, labels * 3)
    assert data.y.tolist() == labels * 3
    assert_array_equal(data.encode({"g": labels}), np.eye(len(labels))[:, 1:])
    with pytest.raises(InputError, match=r"category\(g\)"):
        load_dataset(path := save(csv(labels)))
    assert load_dataset(path, target="category(g)").y.tolist() == labels * 3


def test_a_new_genotype_does_not_pass_for_a_word():
    with pytest.raises(InputError, match="never had this label"):
        load_dataset({"g": ["ABc", "Abc"] * 2}, range(4)).encode({"g": "abc"})
