"""The flags that `fit` and `compare` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

READING = ("target", "features", "header", "sep", "decimal", "skip", "encoding", "sheet")
READING += ("na", "totals")


@dataclass
class Training:
    """Each field is a flag."""

    target: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Column to predict: a name or a number from 1. Default: the last.",
        ),
    ] = None
    features: Annotated[
        str | None,
        Option(metavar="LIST", help='Columns or expressions, such as "width*depth,age".'),
    ] = None
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="linear, logistic, softmax, mlp, kmeans, gaussian, pca or FILE.py:CLASS. "
            "Default: linear for numbers, logistic or softmax for labels.",
        ),
    ] = None
    k: Annotated[int | None, Option("--k", "-k", help="Clusters (kmeans) or components (pca).")] = (
        None
    )
    hidden: Annotated[
        str | None, Option(metavar="WIDTHS", help="Hidden layers of an mlp, such as 24,12.")
    ] = None
    activation: Annotated[str | None, Option(metavar="NAME", help="tanh or relu, for an mlp.")] = (
        None
    )
    classify: Annotated[
        bool, Option("--classify", help="An mlp takes numbers as class labels.")
    ] = False
    optimizer: Annotated[
        str | None,
        Option(metavar="NAME", help="sgd, momentum, adam or FILE.py:CLASS. Default: sgd."),
    ] = None
    lr: Annotated[float | None, Option(help="Learning rate. Default: a stable one.")] = None
    steps: Annotated[
        int | None, Option(help="Run exactly this many. Default: until converged.")
    ] = None
    theta0: Annotated[
        str | None, Option(metavar="LIST", help='Start: numbers such as 0,1 or "random".')
    ] = None
    scale: Annotated[
        str, Option(metavar="NAME", help="auto, none, max, mean, zscore or whiten.")
    ] = "auto"
    degree: Annotated[int, Option(help="Polynomial degree, with cross terms.")] = 1
    intercept: Annotated[bool, Option(help="Fit a constant term.")] = True
    l2: Annotated[float, Option(help="λ in the penalty λ/(2m)·Σθ².")] = 0.0
    mode: Annotated[str, Option(metavar="NAME", help="tuned, plain, or compiled.")] = "tuned"
    dtype: Annotated[str, Option(metavar="NAME", help="float64 or float32.")] = "float64"
    threads: Annotated[int | None, Option(help="Default: all cores.")] = None
    record_every: Annotated[int | None, Option(help="Steps between records of θ and the loss.")] = (
        None
    )
    seed: Annotated[int, Option(help="For random starts.")] = 0
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    sep: Annotated[str | None, Option(metavar="CHAR", help="What separates the columns.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    skip: Annotated[int, Option(help="Lines to pass over at the top of the file.")] = 0
    encoding: Annotated[str | None, Option(metavar="NAME", help="The file's text encoding.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    na: Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="A code for a missing value, such as -999. Repeatable. "
            "With none, a doubtful -999 or NA is a real value.",
        ),
    ] = None
    totals: Annotated[
        bool | None,
        Option("--totals/--no-totals", help="Whether rows that may be totals are left out."),
    ] = None
    predict: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Write predictions for the rows of FILE, or for one row such as 1650,3, "
            "as CSV on standard output.",
        ),
    ] = None
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a report: .html, .png, .svg, .json or .csv."),
    ] = None
    json: Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")] = (
        False
    )


def with_training_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of Training in place of a command's `flags` parameter."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "flags"]
    shared = list(inspect.signature(Training).parameters.values())

    def wrapper(**given: Any) -> None:
        command(Training(**{f.name: given.pop(f.name) for f in fields(Training)}), **given)

    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # pyright: ignore[reportFunctionMemberAccess]
    wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return wrapper
