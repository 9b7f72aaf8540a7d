"""What can be timed: a descent, a function, two sides of a parity, or a standard workload."""
