"""The plots of a run: that each kind of run has them, and that they draw the run's own numbers."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

import trigrad
from trigrad.report.figures import image, panel, power_of_ten, svg
from trigrad.report.plots import alone, charts
from trigrad.report.plots.chart import distinct
from trigrad.report.plots.rows import MOST_ROWS

X = np.arange(12.0)


class Cosh(trigrad.Model):
    """A user's model, with no `predict`."""

    def loss(self, theta, X, y, *, xp):
        return xp.mean(xp.log(xp.cosh(X @ theta - y)))

    def gradient(self, theta, X, y):
        return X.T @ np.tanh(X @ theta - y) / len(y)


class Location(trigrad.Model):
    """A user's model whose one part does not multiply X."""

    def parts(self, columns, outputs):
        return {"middle": (1,)}

    def loss(self, theta, X, y, *, xp):
        return xp.mean((theta[0] - y) ** 2)

    def gradient(self, theta, X, y):
        return np.array([2 * np.mean(theta[0] - y)])


class Doubled(trigrad.Trainer):
    def loss(self, theta):
        return self.model.loss(theta, self.X, self.y, xp=np)

    def gradient(self, theta):
        return 2 * self.model.gradient(theta, self.X, self.y)


def panels(result):
    """Return the axes by title, after checking that each is labelled."""
    sheet = result.plot()
    assert all(axes.get_xlabel() and axes.get_ylabel() for axes in sheet.axes)
    return {axes.get_title("left"): axes for axes in sheet.axes}


def line(axes, label):
    (found,) = (line for line in axes.lines if line.get_label() == label)
    return found.get_xydata()


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_every_model_has_a_loss_a_fit_and_a_path(model, data_for, columns):
    model = trigrad.PCA(1) if model.name == "PCA" and columns == 1 else model
    result = trigrad.fit(*data_for(model, columns=columns), model=model, steps=20)
    if model.name == "PCA" and columns == 1:  # one column is its own component: θ never moves
        assert (result.history.theta == result.theta).all()
        assert len(panels(result)) == 2
        return
    loss, _, path = panels(result).values()
    assert_array_equal(line(loss, "numpy")[:, 1], result.history.loss)
    assert path.get_title("left") == "Path on the contours of J"
    assert image(loss.get_figure(root=True), "png", dpi=20)


def test_the_line_and_the_path_end_at_the_least_squares_answer():
    drawn = panels(trigrad.fit(X / 6, 3 + X / 3, scale="none"))
    x, y = line(drawn["The fit"], "model").T
    assert_allclose(y, 3 + 2 * x)
    path = drawn["Path on the contours of J"]
    assert_allclose(path.lines[0].get_xydata()[[0, -1]], [[0, 0], [3, 2]])
    ring = path.collections[-1]  # the contour lines; linear interpolation leaves them a little off
    a, b = ring.allsegs[3][0].T[..., None]
    assert_allclose(
        np.mean((a + b * X / 6 - 3 - X / 3) ** 2, axis=1) / 2, ring.levels[3], rtol=0.02
    )


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_with_many_features_each_row_lies_in_the_region_of_its_prediction(name, data_for):
    features, y = data_for(trigrad.Logistic if name == "logistic" else trigrad.Softmax, columns=5)
    result = trigrad.fit(features * [1, 10, 100, 1, 1] + 7, y, model=name, steps=200)
    axes = panels(result)["Decision boundary"]
    regions = [found.get_paths()[0] for found in axes.collections if found.filled]
    for label in result.classes:
        inside = [region.contains_points(line(axes, str(label))) for region in regions]
        assert_array_equal(np.argmax(inside, axis=0), result.fitted[y == label])


def test_a_boundary_that_no_plane_shows_becomes_a_confusion_matrix(data_for):
    features, y = data_for(trigrad.Softmax)
    result = trigrad.fit(features, y, model=trigrad.MLP(classify=True), steps=50)
    counts = panels(result)["Confusion matrix"].images[0].get_array()
    assert counts[0, 1] == np.sum((y == 0) & (result.fitted == 1))
    assert_array_equal(counts.sum(axis=1), np.bincount(y))


def test_large_data_is_sampled_but_its_outlier_is_still_marked():
    rows = np.random.default_rng(0).normal(size=(50_000, 2))
    rows[31_415] = 9
    axes = panels(trigrad.fit(rows, model="gaussian", steps=20))["Unusual rows"]
    assert len(line(axes, "data")) == MOST_ROWS
    assert axes.texts[0].get_text() == "31,416"


@pytest.mark.parametrize(
    ("options", "titles"),
    [
        ({"lr": 2.5}, ["Loss: the run diverged", "Path on the contours of J"]),
        ({"lr": 1e300}, ["Loss: the run diverged"]),
        ({"steps": 0}, ["Loss", "The fit"]),
        ({"intercept": False}, ["Loss", "The fit", "Path down the loss"]),
        ({"model": Cosh, "steps": 20}, ["Loss", "The fit", "Path on the contours of J"]),
        ({"model": Location, "steps": 20}, ["Loss", "Parameters", "Path down the loss"]),
    ],
)
def test_unusual_runs_show_what_they_can(options, titles):
    result = trigrad.fit(X, np.sqrt(X), **options)
    assert list(panels(result)) == titles
    assert result._repr_html_().count("<img") == len(titles)


def test_a_comparison_shows_each_gap_against_its_tolerance():
    result = trigrad.compare(X, np.sqrt(X), lr=0.1, steps=16, timed=False)
    axes = panels(result)["Gradient gap against its tolerance"]
    for name, used in result.tolerance_used.items():
        assert dict(line(axes, name)) == used
        assert list(used) == [0, 1, 2, 4, 8, 16]


def test_a_wrong_backend_is_marked_beyond_the_tolerance():
    backends = ("numpy", Doubled)
    drawn = panels(trigrad.compare(X, np.sqrt(X), backends=backends, lr=0.1, steps=8, timed=False))
    ((step, height),) = line(drawn["Gradient gap against its tolerance"], "Doubled fails")
    assert step == 0 and height > 1
    # From θ = 0, a doubled first step is off by the whole of the right one.
    assert line(drawn["Gap in θ from numpy"], "Doubled")[1] == pytest.approx([1, 1])


def test_out_writes_each_format_and_names_are_never_formulas(tmp_path):
    table = {r"$\frac{$ -->": X, "価格\x1b": np.where(X % 5 < 2, "_a", "$b_$")}
    result = trigrad.fit(table, steps=5)
    for suffix in ("png", "svg", "html"):
        result.save(tmp_path / f"run.{suffix}")
    assert imread(tmp_path / "run.png").std() > 0.05
    assert ElementTree.parse(tmp_path / "run.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "run.html").read_text(encoding="utf-8").count("<figure>") == 3
    keys = panels(result)["Class probabilities"].get_legend_handles_labels()[1]
    assert [key.strip() for key in keys] == ["$b_$", "_a"]


def test_every_title_has_room_above_it(model, data_for):
    sheet = trigrad.fit(*data_for(model, columns=5), model=model, steps=20).plot()
    pixels = imread(io.BytesIO(image(sheet, "png")))
    assert (pixels[:4] == 1).all()


@pytest.mark.parametrize("size", [0.01, 1, 300])
def test_the_key_stays_clear_of_the_label_of_a_plot_of_fixed_shape(size):
    rows = np.random.default_rng(0).normal(size=(30, 3))
    sheet, _ = alone(charts(trigrad.fit(rows, size * rows @ [1, 2, 3], steps=20))[-1])
    sheet.draw_without_rendering()
    assert (
        sheet.legends[0].get_window_extent().y1 <= sheet.axes[0].xaxis.label.get_window_extent().y0
    )


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["cat", "dog"], ["cat", "dog"]),
        (["Customer segment north", "Customer segment south"], ["…north", "…south"]),
        (["measurement_channel_1", "measurement_channel_2"], ["…l_1", "…l_2"]),
        (
            ["a long name, the first", "a long name, the last", "b"],
            ["a long…first", "a long… last", "b"],
        ),
        (["a" * 9 + "x" + "a" * 9, "a" * 19, "b"], ["1: aaaa…aaaa", "2: aaaa…aaaa", "3: b"]),
    ],
)
def test_shortened_names_still_differ(names, labels):
    assert distinct(names, 12) == labels


def test_inlined_figures_share_no_ids():
    sheet, axes = panel()
    axes.plot([1, 2], "o")
    trees = [ElementTree.fromstring(svg(sheet, 'a "b"')) for _ in range(2)]
    first, second = ({node.get("id") for node in tree.iter()} - {None} for tree in trees)
    assert first and not first & second
    assert trees[0].get("aria-label") == 'a "b"'


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.01, "0.01"), (1e-9, "10⁻⁹"), (-2.5e10, "−2.5×10¹⁰")]
)
def test_powers_of_ten(value, text):
    assert power_of_ten(value) == text


def test_matplotlib_is_imported_only_to_draw_and_is_left_as_found():
    script = """
import sys, trigrad
result = trigrad.fit([1, 2, 3], [2, 4, 7])
str(result)
assert "matplotlib" not in sys.modules
import matplotlib
settings = lambda: [*dict.items(matplotlib.rcParams)]  # a plain read would start pyplot
before = settings()
result.plot()._repr_png_()
assert settings() == before and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
