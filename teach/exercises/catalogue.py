"""The exercises, easiest first. Their text is in assets/exercises.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...core.support.errors import unknown

ASSETS = Path(__file__).with_name("assets")


@dataclass(frozen=True)
class Exercise:
    number: int
    name: str
    teaches: str
    model: str  # the name of the student's class
    task: str
    code: str  # the body of that class
    asks: str = "gradient"  # the method to write
    watch: str = ""  # what to give `trigrad explain`, if the class is no model


@cache
def exercises() -> tuple[Exercise, ...]:
    entries = tomllib.loads((ASSETS / "exercises.toml").read_text(encoding="utf-8"))
    return tuple(Exercise(n, name, **entries[name]) for n, name in enumerate(entries, 1))


def exercise_of(subject: Any, file: str | Path) -> Exercise | None:
    """Return the exercise that a class names, or else the one whose starter it still reads as."""
    if hasattr(subject, "exercise"):
        return next((each for each in exercises() if each.name == str(subject.exercise)), None)
    name, task = getattr(subject, "__name__", None), str(subject.__doc__).split()
    for each in exercises():
        heading = f"# Exercise {each.number} of ".encode()
        if task == each.task.split() or (name == each.model and heading in Path(file).read_bytes()):
            return each
    return None


def find_exercise(name: str | int) -> Exercise:
    wanted = str(name).lower().replace("_", "-")
    for exercise in exercises():
        if wanted in (exercise.name, str(exercise.number)):
            return exercise
    choices = [*(exercise.name for exercise in exercises()), f"or 1 to {len(exercises())}"]
    raise unknown("exercise", name, choices)
