"""Pictures of a model that predicts a number."""

from matplotlib.axes import Axes

from ..figures import VERMILION
from .chart import label
from .rows import Shown, dots, span


def draw(shown: Shown, axes: Axes) -> str:
    return (curve if len(shown.names) == 1 else against_prediction)(shown, axes)


def curve(shown: Shown, axes: Axes) -> str:
    x = span(shown.X[:, 0], 200, margin=0)
    dots(axes, shown.X[:, 0], shown.y, name="data")
    axes.plot(x, shown.fit.predict_encoded(x[:, None]), color=VERMILION, label="model")
    label(axes, "The fit", shown.names[0], shown.target)
    return f"The data, and the model's prediction of {shown.target} from {shown.names[0]}."


def against_prediction(shown: Shown, axes: Axes) -> str:
    predicted = shown.predicted
    dots(axes, predicted, shown.y, name="data")
    ends = span(predicted, 2)
    axes.plot(ends, ends, color=VERMILION, label="a perfect fit")
    label(axes, "The fit", f"predicted {shown.target}", f"actual {shown.target}")
    return f"Each row's {shown.target} against its prediction from {len(shown.names):,} features."


def against_linear_predictor(shown: Shown, axes: Axes) -> str:
    dots(axes, shown.predicted, shown.y)
    label(axes, "The fit", "linear predictor Xθ", shown.target)
    return f"Each row's {shown.target} against Xθ. Give the model a `predict` to see predictions."
