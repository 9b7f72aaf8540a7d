import itertools

import pytest


@pytest.fixture
def save(tmp_path):
    """Return a function that writes text or bytes to a new file, and returns its path."""
    numbers = itertools.count()

    def write(content, suffix=".csv", encoding="utf-8"):
        path = tmp_path / f"table{next(numbers)}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write
