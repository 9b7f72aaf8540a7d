"""Measure a derivative, with an error bar, from values of f alone. Start at `measure.py`."""
