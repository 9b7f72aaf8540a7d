"""`derivative_bounds`, against derivatives worked by hand."""

import numpy as np
import pytest

from trigrad.verify.gradient import derivative_bounds


@pytest.mark.parametrize("direction", [[1, 0, 0], [0, -3, 0], [1e-9, 2e-9, -1e-9], [5e4, 1, 2]])
def test_a_smooth_derivative_is_held_tightly(direction):
    x, direction = np.array([0.3, -20.0, 0.0]), np.array(direction, float)
    low, high = derivative_bounds(lambda x: np.sin(x).sum(), x, direction)
    true = np.cos(x) @ direction
    assert low <= true <= high
    assert high - low < 1e-9 * abs(true)


@pytest.mark.parametrize("direction", [[1.0, 0.0], [1.0, 0.5]])
def test_a_kink_spans_both_one_sided_derivatives(direction):
    low, high = derivative_bounds(lambda x: max(x[0], 0) + 1, np.zeros(2), np.array(direction))
    assert -0.3 < low <= 0 and 1 <= high < 1.3


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_a_kink_close_by_does_not_count(gap):
    low, high = derivative_bounds(lambda x: abs(x[0] - 1), np.array([1 + gap]), np.ones(1))
    assert 0.99 < low <= 1 <= high < 1.01


@pytest.mark.parametrize("f", [lambda x: np.nan, lambda x: 1 / 0, lambda x: x[0] + (x[0] > 0)])
def test_the_interval_is_infinite_where_nothing_can_be_measured(f):
    assert derivative_bounds(f, np.zeros(1), np.ones(1)) == (-np.inf, np.inf)
