"""Graded derivations for a student to do, which `trigrad check` marks."""

from .catalogue import Exercise, exercises
from .starter import exercise

__all__ = ["Exercise", "exercise", "exercises"]
