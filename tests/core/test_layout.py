from collections import namedtuple

import numpy as np
import pytest

from trigrad.core.layout import Layout, StructureError

Pair = namedtuple("Pair", "low high")
NEST = {
    "wave": {"height": np.array([1.0, 2.0]), "phase": 3.0},
    "layers": [np.array([[4.0, 5.0], [6.0, 7.0]]), Pair(8.0, [9.0, 10.0])],
}


def test_a_nest_is_flattened_in_order_and_rebuilt():
    layout = Layout(NEST)
    assert layout.flatten(NEST).tolist() == list(range(1, 11))
    rebuilt = layout.unflatten(10 * np.arange(1.0, 11))
    assert rebuilt["wave"]["phase"] == 30
    assert rebuilt["layers"][0].tolist() == [[40, 50], [60, 70]]
    assert rebuilt["layers"][1].high.tolist() == [90, 100]


def test_entries_are_named_as_the_user_would_write_them():
    names = [Layout(NEST).entry_name(entry) for entry in (1, 2, 5, 7, 9)]
    assert names == [
        *("wave.height[1]", "wave.phase"),
        *("layers[0][1, 0]", "layers[1].low", "layers[1].high[1]"),
    ]
    assert Layout([1.0, 2.0], "x").entry_name(1) == "x[1]"


def test_keys_may_come_in_any_order():
    assert Layout({"a": 0, "b": 0}).flatten({"b": 2, "a": 1}).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("nest", "message"),
    [
        ({"a": [1, 2]}, r"keys \['a', 'b'\]"),
        ({"a": [1, 2, 3], "b": 1}, r"a has shape \(3,\), where shape \(2,\)"),
        ({"a": [1, 2], "b": None}, "b is None"),
    ],
)
def test_another_structure_is_refused_by_name(nest, message):
    with pytest.raises(StructureError, match=message):
        Layout({"a": [0, 0], "b": 0}).flatten(nest)
