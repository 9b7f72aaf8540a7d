"""Refuse at once what cannot fit in memory."""

from decimal import Decimal

import psutil

from .errors import TooLarge


def require_memory(size: int, what: str, remedy: str) -> None:
    """Raise unless `size` bytes are available."""
    available = psutil.virtual_memory().available
    if size > available:
        raise TooLarge(
            f"{what} would need {_gigabytes(size)} of memory, "
            f"and {_gigabytes(available)} is available. {remedy}"
        )


def _gigabytes(size: int) -> str:
    amount = Decimal(size) / 10**9  # a count of polynomial terms can overflow a float
    return f"{amount:,.1f} GB" if amount < 10**12 else f"{amount:.2e} GB"
