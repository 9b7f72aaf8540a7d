from textwrap import dedent, indent

import pytest

from trigrad.teach.exercises.catalogue import find_exercise
from trigrad.teach.exercises.starter import starter

RIGHT = "return X.T @ (X @ theta - y) / len(y)"


@pytest.fixture(scope="session")
def answer():
    """Return the text of a starter, with this body in its last method."""

    def answer(body=RIGHT, exercise=1):
        text = starter(find_exercise(exercise))
        return text[: text.rindex("):") + 3] + indent(dedent(body), " " * 8) + "\n"

    return answer
