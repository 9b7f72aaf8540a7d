"""Gradient checkers on trial: corpora of right and wrong gradients, and a score for each."""
