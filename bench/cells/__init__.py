"""Measuring cells, each in processes of its own."""
