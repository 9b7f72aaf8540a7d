"""From the data's own units to those in which the descent runs, and back."""
