"""Too many entries to visit one by one."""

import numpy as np
import pytest
from scipy import sparse

from trigrad import check_gradient


def bowl(x):
    return x @ x / 2 + x[:-1] @ x[1:] / 4


def bowl_gradient(x):
    gradient = x.copy()
    gradient[1:] += x[:-1] / 4
    gradient[:-1] += x[1:] / 4
    return gradient


def with_errors(errors):
    def gradient(x):
        result = bowl_gradient(x)
        result[list(errors)] += list(errors.values())
        return result

    return gradient


def point(n):
    return np.random.default_rng(0).standard_normal(n)


def test_a_million_right_entries_take_few_calls():
    check = check_gradient(bowl, bowl_gradient, point(10**6))
    assert check
    assert check.screened
    assert check.calls <= 200


def test_one_wrong_entry_in_a_million_is_located():
    check = check_gradient(bowl, with_errors({765_432: 1.0}), point(10**6))
    assert [s.index for s in check.suspects] == [(765_432,)]
    assert check.mistake == "component"
    assert check.calls <= 1000


@pytest.mark.parametrize("entry", [0, 1234, 4999])
def test_a_fault_of_the_stated_resolution_is_seen(entry):
    resolution = check_gradient(bowl, bowl_gradient, point(5000)).resolution
    assert 0 < resolution < 1e-3
    assert check_gradient(bowl, with_errors({entry: resolution}), point(5000)).verdict == "wrong"


def test_several_faults_are_located():
    check = check_gradient(bowl, with_errors({7: 1, 8: -1, 4000: 0.1}), point(5000))
    assert {s.index[0] for s in check.suspects} == {7, 8, 4000}


@pytest.mark.parametrize(
    ("grad", "mistake"),
    [
        (lambda x: 2 * bowl_gradient(x), "scale"),
        (lambda x: bowl_gradient(x) - 1e-3 * x, "missing_term"),
        (lambda x: bowl_gradient(x)[::-1], "permuted"),
        (with_errors({99: np.nan}), "not_finite"),
    ],
)
def test_a_mistake_is_named_from_a_few_entries(grad, mistake):
    assert check_gradient(bowl, grad, point(5000)).mistake == mistake


def test_at_the_optimum():
    check = check_gradient(bowl, bowl_gradient, np.zeros(5000))
    assert check
    assert check.calls <= 200
    assert check_gradient(bowl, lambda x: -bowl_gradient(x), np.zeros(5000)).mistake == "sign"


def test_on_the_bounds():
    def fenced(x):
        seen.append(x.min())
        return bowl(x)

    seen, x = [], np.maximum(point(5000), 0)
    assert check_gradient(fenced, bowl_gradient, x, bounds=(0, None))
    check = check_gradient(fenced, with_errors({42: 1}), x, bounds=(0, None))
    assert check.suspects[0].index == (42,)
    assert min(seen) == 0


def test_a_large_sparse_jacobian():
    def jacobian(x, slip=0):
        diagonal = np.cos(x) + slip * (np.arange(len(x)) == 3210)
        return sparse.diags_array([diagonal, np.ones(len(x) - 1)], offsets=[0, 1])

    def f(x):
        return np.sin(x) + np.append(x[1:], 0)

    assert check_gradient(f, jacobian, point(20_000))
    check = check_gradient(f, lambda x: jacobian(x, 0.01), point(20_000))
    assert [s.index for s in check.suspects] == [(3210, 3210)]


def test_a_sum_too_coarse_to_show_one_entry_is_not_called_correct():
    """The sum of 20,000 slopes stands clear of float32's rounding, but no one of them does."""

    def coarse(x):
        return np.float32(3e5 + np.sin(x).sum())

    check = check_gradient(coarse, np.cos, point(20_000))
    assert check.verdict == "inconclusive"
    assert check.resolution > 0.5


def test_a_small_budget_still_names_the_entry_and_the_mistake():
    x = point(300)
    check = check_gradient(bowl, with_errors({42: 1}), x, max_calls=200)
    assert [s.index for s in check.suspects] == [(42,)]
    assert check.suspects[0].measured == pytest.approx(bowl_gradient(x)[42])
    assert check_gradient(bowl, lambda x: 3 * bowl_gradient(x), x, max_calls=200).mistake == "scale"


def test_a_penalty_on_one_entry_of_many_is_named():
    def gradient(x):
        return bowl_gradient(x) + 0.25 * x * (np.arange(len(x)) == 0)

    assert "x[0]: it has an extra 0.25·x" in check_gradient(bowl, gradient, point(5000)).message


@pytest.mark.parametrize("n", [100, 1000, 1001])
def test_from_a_hundred_entries_a_right_gradient_takes_few_calls(n):
    assert check_gradient(lambda x: x @ x, lambda x: 2 * x, point(n)).calls < 40


@pytest.mark.parametrize("n", [100, 900])
@pytest.mark.parametrize("smallest", [1, 1e-5])
def test_a_small_fault_in_one_entry_is_found_however_small_that_entry_is(n, smallest):
    x, weights = point(n), np.where(np.arange(n) == 42, smallest, 1)
    slip = np.where(np.arange(n) == 42, 1.001, 1)
    check = check_gradient(lambda x: weights @ np.sin(x), lambda x: slip * weights * np.cos(x), x)
    assert [suspect.index for suspect in check.suspects] == [(42,)]
