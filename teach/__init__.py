"""Traces of a derivative, lessons and exercises."""
