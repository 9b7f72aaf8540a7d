"""A lesson on gradient descent. Each chapter's module runs the experiments that it shows."""

from .build import Lesson, lesson

__all__ = ["Lesson", "lesson"]
