"""From the flags of `fit` or `compare` to a report and an exit status."""

import os
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from ..core.model import Model
from ..core.models import find_model
from ..core.objective import Objective
from ..core.support.errors import InputError
from ..core.support.files import check_output
from ..core.support.jsonable import to_json
from ..core.support.usercode import load_object, names_python
from ..fitting.result import Fit
from ..fitting.table_result import TableFit
from ..report import run as report
from ..report.fit import progress_bar, show
from ..report.spreadsheet import predictions, to_csv
from ..report.summary import leading_fit, summarise
from ..report.terminal import console, plain
from ..tables.dataset import Dataset
from ..tables.examples import given_or_example
from ..tables.typed import file_or_row
from ..verify.compare import Comparison
from .flags import MODEL_SETTINGS, READING, Training, given
from .status import status_of

OPTIONS = ("mode", "optimizer", "lr", "steps", "scale", "degree", "intercept", "l2", "dtype")
OPTIONS += ("threads", "seed", "record_every")


def train(work: Callable[..., Fit | Comparison], file: str | None, flags: Training) -> int:
    if flags.out:
        check_output(flags.out, report.FORMATS, [file, flags.predict])
    if flags.threads and flags.threads > 0:
        os.environ["PJRT_NPROC"] = str(flags.threads)  # JAX reads this once, when it starts
    # A print in the user's model must not end up inside JSON or CSV.
    with redirect_stdout(sys.stderr), progress_bar() as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Interrupted")  # the report says so
        model, reading = chosen_model(flags), {name: getattr(flags, name) for name in READING}
        subject, new_rows = _subject(file, model, reading, flags.predict)
        theta0 = (
            flags.theta0 if flags.theta0 in (None, "random") else _numbers(flags.theta0, "--theta0")
        )
        options = {name: getattr(flags, name) for name in OPTIONS}
        result = work(subject, model=model, theta0=theta0, timed=True, progress=progress, **options)

    fit = leading_fit(result)
    table = None
    if new_rows is not None and isinstance(fit, TableFit) and fit.status != "diverged":
        table = predictions(fit, new_rows)
    if flags.json:
        extra = {"predictions": {"columns": table[0], "rows": table[1]}} if table else {}
        print(to_json(result.to_dict() | extra))
    else:
        show(summarise(result), console(stderr=new_rows is not None))
        if table:
            print(to_csv(*table), end="")
    if flags.out:
        report.save(result, flags.out)
        if not flags.json:
            console(stderr=new_rows is not None).print(plain(f"Wrote {flags.out}."))
    return status_of(result.run.outcome if isinstance(result, Fit) else result.verdict)


def _subject(
    file: str | None, model: Model | None, reading: dict[str, Any], predict: str | None
) -> tuple[Objective | Dataset, np.ndarray | None]:
    """Return the objective or table that the argument names, and any rows to predict."""
    if file is None or not names_python(file):
        data = given_or_example(model, file, **reading)
        return data, None if predict is None else data.encode(file_or_row(predict))
    objective = load_objective(file, "or give a model with --model")
    if flag := next(iter(given(reading | {"predict": predict})), None):
        raise InputError(f"--{flag} needs a table, and {file} is an Objective. Leave it out.")
    return objective, None


def load_objective(reference: str, other_ways: str) -> Objective:
    if not isinstance(objective := load_object(reference), Objective):
        raise InputError(
            f"{reference} is not a trigrad.Objective. Wrap a function as "
            f"Objective(function, start), {other_ways}."
        )
    return objective


def chosen_model(flags: Training) -> Model | None:
    settings = given({name: getattr(flags, name) for name in MODEL_SETTINGS})
    if flags.hidden is not None:
        settings["hidden"] = _numbers(flags.hidden, "--hidden")
    if flags.model is None and settings:
        raise InputError(f"--{next(iter(settings))} belongs to a model. Name one with --model.")
    return None if flags.model is None else find_model(flags.model, **settings)


def _numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers between commas, but got {text!r}.") from None
