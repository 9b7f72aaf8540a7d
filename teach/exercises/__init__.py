"""Derivations for a student to do, which `trigrad check` and `trigrad mark` then mark.

catalogue.py and starter.py hand them out. answer.py marks one answer to a task (tasks.py), which
must be derived by hand (shortcuts.py). marking.py marks a folder, with a worker.py for each file.
"""

from .catalogue import Exercise, exercises
from .starter import exercise

__all__ = ["Exercise", "exercise", "exercises"]
