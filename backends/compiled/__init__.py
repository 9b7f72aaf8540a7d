"""The compiled modes: each framework's own compiler, at its defaults."""
