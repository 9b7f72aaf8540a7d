"""`lesson`: a table in, every chapter's experiments out."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ...backends.adapters import adapter
from ...backends.registry import MODES
from ...core.support.display import Displayable
from ...core.support.files import check_output
from ...tables.examples import example
from ...tables.load import check_reading, load_dataset
from .bowl import Bowl, measure_bowl
from .derivatives import Derivatives, measure_derivatives
from .differences import Differences, find_differences
from .features import Features, try_features
from .kinds import Kinds, fit_kinds
from .material import Material, choose_material
from .modes import Modes, step_through_modes
from .rates import Rates, try_rates

FORMATS = (".html",)


@dataclass(frozen=True, eq=False, repr=False)
class Lesson(Displayable):
    """The results that the six chapters show. `save` writes the page."""

    material: Material
    kinds: Kinds
    bowl: Bowl
    rates: Rates
    features: Features
    derivatives: Derivatives
    modes: Modes
    differences: Differences

    def __repr__(self) -> str:
        return f"<Lesson on {self.material.data.source}>"


def lesson(
    X: Any = None, y: Any = None, *, out: str | Path | None = None, **reading: Any
) -> Lesson:
    """Build a lesson on a file, frame or array, or on the built-in houses, and write it to `out`.

    `reading` takes `target`, `features` and the other options of docs/tables.md. The line is
    fitted to the first of `features`, or else to the one most correlated with the target.
    """
    if out is not None:
        check_output(out, FORMATS, [Path(X)] if isinstance(X, str | PathLike) else [])
    check_reading(reading, also=["out"])
    data = example(**reading) if X is None else load_dataset(X, y, **reading)
    material = choose_material(data, first_leads=reading.get("features") is not None)
    for backend in MODES:
        adapter(backend)  # a missing framework is reported before any work
    bowl = measure_bowl(material)
    result = Lesson(
        material,
        fit_kinds(material),
        bowl,
        try_rates(bowl),
        try_features(material),
        measure_derivatives(material),
        step_through_modes(),
        find_differences(material, bowl),
    )
    if out is not None:
        result.save(out)
    return result
