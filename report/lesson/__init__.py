"""A lesson as a page. The prose is in assets/lesson-*.html, and the pictures are drawn here."""

from functools import partial
from pathlib import Path

from ...core.support.files import check_output, write_atomically
from ...teach.lesson import Lesson
from ...teach.lesson.build import FORMATS
from ...teach.lesson.modes import FUNCTION
from ..page import render
from ..plots import picture
from . import charts, modes, widgets
from .wording import number, parameter, x_meaning

CHAPTERS = (
    "Kinds of learning",
    "A line and its cost",
    "Gradient descent",
    "Scaling and features",
    "Three ways to get a gradient",
    "Where frameworks differ",
)


def text(lesson: Lesson) -> str:
    material = lesson.material
    data = material.data
    subject = f"{len(data.X):,} rows, predicting {material.y_name} from {material.x_name}"
    contents = [f"  {place}. {title}" for place, title in enumerate(CHAPTERS, 1)]
    return "\n".join([f"A lesson on {data.source}: {subject}.", *material.notes, *contents])


def html(lesson: Lesson) -> str:
    return render(
        "lesson.html",
        **vars(lesson),
        source=Path(lesson.material.data.source).name,  # a handout should not show its folder
        chapters=CHAPTERS,
        pictures={name: [*map(picture, row)] for name, row in charts.by_section(lesson).items()},
        tilt=widgets.tilt(lesson),
        descent=widgets.descent(lesson),
        function=FUNCTION,
        passes=modes.runs(lesson.modes),
        x_meaning=x_meaning(lesson),
        number=number,
        parameter=partial(parameter, lesson),
    )


def save(lesson: Lesson, path: str | Path) -> None:
    write_atomically(check_output(path, FORMATS, [lesson.material.data.source]), html(lesson))
