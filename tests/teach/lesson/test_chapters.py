"""What a lesson tells a class, held to closed forms that share no code with it."""

import re
from functools import partial
from html import unescape

import numpy as np
import pytest
from numpy.testing import assert_allclose

from trigrad.report.lesson import charts, modes
from trigrad.report.lesson.wording import number
from trigrad.report.plots import alone
from trigrad.teach.lesson import lesson


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A lesson from a file of 100,000 rows, in which y is quadratic in the second column."""
    folder, rng = tmp_path_factory.mktemp("lesson"), np.random.default_rng(0)
    noise, size = rng.normal(size=100_000), rng.uniform(1000, 3000, 100_000)
    table = np.column_stack([noise, size, size**2 / 100 + 50 * rng.normal(size=100_000)])
    np.savetxt(folder / "big.csv", table, "%.6g", ",", header="noise,size,cost", comments="")
    return lesson(folder / "big.csv", out=folder / "big.html"), folder / "big.html"


@pytest.fixture
def taught(built):
    return built[0]


def hessian(x):
    return np.array([[1, x.mean()], [x.mean(), np.mean(x**2)]])


def test_a_large_file_gives_a_light_page_that_says_it_was_sampled(built):
    page = built[1].read_text(encoding="utf-8")
    assert built[1].stat().st_size < 5e6
    assert "Using 2,000 of the 100,000 rows" in page
    assert len(re.findall("<h2>", page)) == 6
    assert "<math" in page and "big.csv" in page and str(built[1].parent) not in page


def test_the_bowl_is_the_least_squares_cost(taught):
    bowl = taught.bowl
    assert_allclose(bowl.origin + bowl.unit * bowl.x, taught.material.x)
    assert_allclose(bowl.best, np.polyfit(bowl.x, bowl.y, 1)[::-1], rtol=1e-9)
    misses = bowl.intercepts[3] + bowl.slopes[7] * bowl.x - bowl.y
    assert_allclose(bowl.losses[7, 3], np.mean(misses**2) / 2)
    assert bowl.parabola.min() == pytest.approx(bowl.least)


def test_every_path_is_the_closed_form_of_descent_on_a_quadratic(taught):
    """The error after k steps is (I − αH)^k times the first."""
    bowl, H = taught.bowl, hessian(taught.bowl.x)
    assert bowl.limit == pytest.approx(2 / np.linalg.eigvalsh(H)[-1])
    for trial in taught.rates.trials:
        shrink = np.linalg.matrix_power(np.eye(2) - trial.lr * H, len(trial.theta) - 1)
        assert_allclose(trial.theta[-1], bowl.best + shrink @ (bowl.start - bowl.best), rtol=1e-8)
        assert trial.gap < 1e-12


def test_each_rate_does_what_its_label_says(taught):
    steep = np.linalg.eigh(hessian(taught.bowl.x)).eigenvectors[:, -1]
    seen = set()
    for trial in taught.rates.trials:
        before, after = (trial.theta[:2] - taught.bowl.best) @ steep
        factor = round(after / before, 6)
        expected = {
            "slow": factor >= 0 and trial.loss[-1] > taught.rates.goal,
            "good": factor >= 0 and trial.loss[-1] < 1.01 * taught.bowl.least,
            "overshoots": -1 < factor < 0,
            "bounces": factor == -1,
            "diverges": trial.loss[-1] > 100 * trial.loss[0],
        }
        assert expected[trial.regime], trial.lr
        seen.add(trial.regime)
    assert len(seen) == 5


def test_the_quickest_rate_is_next_to_the_textbook_one(taught):
    """For many steps on a quadratic, the best rate is 2 / (λmax + λmin)."""
    best, quickest = 2 / np.trace(hessian(taught.bowl.x)), taught.rates.quickest
    assert abs(quickest.lr - best) < taught.bowl.limit / 10  # the start favours one direction
    assert (
        quickest.loss[quickest.arrival] <= taught.rates.goal < quickest.loss[quickest.arrival - 1]
    )


def test_each_scalings_picture_holds_the_true_minimum(taught):
    x, y = taught.material.x, taught.material.y
    scaled = (x, x / x.max(), (x - x.mean()) / x.std())
    for trajectory, column in zip(taught.features.trajectories, scaled, strict=True):
        best = np.polyfit(column, y, 1)[::-1]
        assert trajectory.lr == pytest.approx(1 / np.linalg.eigvalsh(hessian(column))[-1], rel=0.01)
        axes = alone(partial(charts.path, trajectory))[0].axes[0]
        star = next(line for line in axes.lines if line.get_label() == "minimum")
        assert_allclose(star.get_xydata()[0], best, rtol=1e-6)
        assert axes.viewLim.contains(*best) and axes.viewLim.contains(0, 0)


def test_each_row_is_drawn_nearest_its_own_centre(taught):
    axes = alone(partial(charts.clustering, taught))[0].axes[0]
    axes.figure.draw_without_rendering()
    *clusters, centres = (axes.transData.transform(line.get_xydata()) for line in axes.lines)
    for own, rows in enumerate(clusters):
        assert set(np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)) == {own}


def test_chapter_6_highlights_just_the_slopes_that_differ(built, taught):
    page = built[1].read_text(encoding="utf-8")
    marked = {
        unescape(function): cells.count("<mark>")
        for function, cells in re.findall('<th scope="row"><code>(.*?)</code></th>(.*)', page)
    }
    for function, slopes in taught.differences.kinks.items():
        assert marked[function] == 2 * (abs(np.diff([*slopes.reported.values()])[0]) > 0)
    for function, slopes in taught.differences.softplus.items():
        assert marked[function] == sum(slope != 0.5 for slope in slopes.reported.values())


def test_one_at_a_time_takes_the_second_slope_after_the_first_move(taught):
    x, y, lr = taught.bowl.x, taught.bowl.y, taught.rates.bold.lr
    a, b = taught.bowl.start
    a -= lr * np.mean(a + b * x - y)
    b -= lr * np.mean((a + b * x - y) * x)
    assert_allclose(taught.rates.one_at_a_time, [a, b])


def test_scalings_have_their_own_condition_numbers_and_speeds(taught):
    X, scalings = taught.material.data.X, taught.features.scalings
    for name, scaled in {"none": X, "zscore": (X - X.mean(0)) / X.std(0)}.items():
        design = np.column_stack([np.ones(len(X)), scaled])
        assert scalings[name].condition == pytest.approx(np.linalg.cond(design) ** 2, rel=1e-6)
    assert scalings["none"].arrival is None
    assert scalings["whiten"].arrival == 1
    assert [round(trajectory.covered) for trajectory in taught.features.trajectories[::2]] == [0, 1]


def test_held_out_rows_find_the_true_degree(taught):
    x, y, training = taught.material.x, taught.material.y, taught.features.is_training
    cubic = np.polynomial.Polynomial.fit(x[training], y[training], 3)
    expected = np.sqrt(np.mean((cubic(x) - y)[~training] ** 2))
    assert taught.features.degrees[3].held_out_error == pytest.approx(expected, rel=1e-6)
    assert taught.features.best_degree == 2


def test_differences_converge_at_their_known_orders(taught):
    found = taught.derivatives
    large = found.step_sizes > 1e-3
    for name, order in {"one-sided": 1, "central": 2}.items():
        slope = np.polyfit(np.log(found.step_sizes[large]), np.log(found.errors[name][large]), 1)[0]
        assert slope == pytest.approx(order, abs=0.05)
        assert found.errors[name][0] > 1e4 * found.errors[name].min()  # rounding takes over


def test_the_three_timed_methods_compute_the_same_gradient(taught):
    for size, costs in taught.derivatives.costs.items():
        assert [cost.passes for cost in costs.values()] == [size + 1, size, 1]
        assert costs["finite differences"].error < 1e-5  # about half the digits
        assert costs["forward mode"].error < 1e-13 and costs["reverse mode"].error < 1e-13


def test_every_number_in_the_stepped_passes_is_the_one_worked_by_hand(taught):
    """f = log(v₃), v₃ = v₁ + v₂, v₁ = ab and v₂ = sin(a), at a = 2 and b = 3."""
    v3, by_a = 6 + np.sin(2), 3 + np.cos(2)
    values = [2, 3, 6, np.sin(2), v3, np.log(v3)]
    slopes = [
        [1, 0, 3, np.cos(2), by_a, by_a / v3],
        [0, 1, 2, 0, 2, 2 / v3],
        [by_a / v3, 2 / v3, 1 / v3, 1 / v3, 1 / v3, 1],
    ]
    for run, expected in zip(modes.runs(taught.modes), slopes, strict=True):
        for column, numbers in {"value": values, "slope": expected}.items():
            for row, right in enumerate(numbers):
                texts = [frame["words"][f"{column}{row}"] for frame in run["frames"]]
                last = [text for text in texts if text not in ("", "dropped")][-1]
                assert last.removeprefix("stored: ") == f"{right:.4g}".replace("-", "−")


def test_reverse_mode_stores_just_what_its_local_derivatives_read(taught):
    """The product needs a and b, the sine a, and the logarithm v₃. The sum needs nothing."""
    assert [node.name for node in taught.modes.stored] == ["a", "b", "v₃"]
    # The network: 256 activations, x and a residual for each of 64 rows, and the output's weights.
    assert taught.derivatives.stored == 64 * (256 + 2 + 1) + 256


def test_kinks_show_what_the_frameworks_themselves_say(taught):
    import jax
    import torch

    z = torch.zeros((), requires_grad=True)
    own = {"torch": torch.autograd.grad(z.abs(), z)[0].item(), "jax": jax.grad(abs)(0.0).item()}
    slopes = taught.differences.kinks["abs(z)"]
    assert (slopes.left, slopes.right, slopes.reported) == (-1, 1, own)


def test_both_mistakes_end_at_the_right_theta_and_are_still_caught(taught):
    faults = taught.differences.faults.values()
    assert [fault.mismatch.check for fault in faults] == ["gradient", "update"]
    assert all(fault.ends_alike and fault.gap[1] > 1e-3 for fault in faults)


def test_a_notebook_gets_the_page_in_a_frame(taught, monkeypatch):
    monkeypatch.setattr("trigrad.report.lesson.html", lambda _: '<p id="a">&amp;</p>')
    inside = re.search('<iframe [^>]*srcdoc="([^"]*)"', taught._repr_html_())[1]
    assert unescape(inside) == '<p id="a">&amp;</p>'


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.70449, "0.704"), (-215_432, "−215,000"), (99.96, "100"), (2.68e8, "2.68×10⁸"), (-0.0, "0")],
)
def test_numbers_are_written_for_people(value, text):
    assert number(value) == text
