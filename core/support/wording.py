"""Numbers and lists as they stand in a sentence."""

from collections.abc import Iterable


def joined(items: Iterable[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    items = list(items)
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def roughly(number: float) -> str:
    """Round to two significant digits: 120,000."""
    return f"{float(f'{number:.2g}'):,.0f}"
