"""Let results show themselves. This is the one place where core reaches up to `report`."""

from pathlib import Path
from typing import Any


class Displayable:
    def plot(self) -> Any:
        """Return a Matplotlib figure of this result."""
        return _display().plot(self)

    def save(self, path: str | Path) -> None:
        """Write a report in the format of the path's extension."""
        _display().save(self, path)

    def _repr_html_(self) -> str:
        return _display().html(self)

    def __str__(self) -> str:
        return _display().text(self)


def _display() -> Any:
    from ...report import display

    return display
