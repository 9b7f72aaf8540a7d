"""Measurements behind the manual. Maintainers run them from a checkout: none is installed."""
