"""The tuned modes: the same descent, arranged for the caches and cores of a CPU."""
