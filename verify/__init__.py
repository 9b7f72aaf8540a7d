"""The cross-check between backends, and the checker for hand-written derivatives."""
