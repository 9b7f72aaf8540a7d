"""The flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

READING = ("target", "features", "header", "sep", "decimal", "skip", "encoding", "sheet")
READING += ("na", "totals")
MODEL_SETTINGS = ("k", "hidden", "activation", "classify")

Command = TypeVar("Command", bound=Callable[..., None])
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]


@dataclass
class Training:
    """Each field is a flag of `fit` and `compare`. Other commands take a few of them."""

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
    json: Json = False


def with_flags(*names: str) -> Callable[[Command], Command]:
    """Show Typer these fields of Training, or else all, in place of a command's `**flags`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = inspect.signature(Training).parameters
        signature = inspect.Signature([*own, *(shared[name] for name in names or shared)])
        command.__signature__ = signature  # pyright: ignore[reportFunctionMemberAccess]
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of Training that are not at their defaults."""
    return {name: value for name, value in flags.items() if value != getattr(Training, name)}
