"""The exercises, easiest first. Their text is in assets/exercises.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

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


@cache
def exercises() -> tuple[Exercise, ...]:
    entries = tomllib.loads((ASSETS / "exercises.toml").read_text(encoding="utf-8"))
    return tuple(Exercise(n, name, **entries[name]) for n, name in enumerate(entries, 1))


def find_exercise(name: str | int) -> Exercise:
    wanted = str(name).lower().replace("_", "-")
    for exercise in exercises():
        if wanted in (exercise.name, str(exercise.number)):
            return exercise
    choices = [*(exercise.name for exercise in exercises()), f"or 1 to {len(exercises())}"]
    raise unknown("exercise", name, choices)
