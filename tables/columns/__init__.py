"""Decide what each column means, and read it as numbers or labels."""
