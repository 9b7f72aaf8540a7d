import numpy as np
import pytest

import trigrad


@pytest.mark.parametrize("outputs", [1, 2, 3, 7])
def test_split_finds_the_outputs_however_theta_grows_with_them(outputs):
    class Correlated(trigrad.Linear):
        def parts(self, columns, outputs):
            return {"weights": (columns, outputs), "mixing": (outputs, outputs)}

    weights, mixing = Correlated().split(np.arange(4 * outputs + outputs**2), 4)
    assert (weights.shape, mixing.shape) == ((4, outputs), (outputs, outputs))
    assert mixing[0, 0] == 4 * outputs


@pytest.mark.parametrize("rows", [100, 400_000])
def test_a_result_does_not_follow_the_callers_later_edits(model, rows, data_for):
    X, y = data_for(model, rows)
    untouched = trigrad.fit(X.copy(), None if y is None else y.copy(), model=model, steps=3)
    fit = trigrad.fit(X, y, model=model, steps=3)
    X[:] = 0
    if y is not None:
        y[:] = y[::-1]
    assert fit.metrics == untouched.metrics
    assert np.array_equal(fit.fitted, untouched.fitted)
    assert np.array_equal(fit.problem.data.X, untouched.problem.data.X)  # which the plots draw
    assert str(fit) == str(untouched)
