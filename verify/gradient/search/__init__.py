"""Decide where to compare the derivative with f, and reach a verdict. Start at `search.py`."""
