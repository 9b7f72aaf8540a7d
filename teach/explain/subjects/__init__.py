"""What can be explained: an expression, a model or an Objective, and its derivation."""
