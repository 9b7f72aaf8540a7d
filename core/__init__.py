"""Models, the trainer interface, scaling and the descent loop. Never imports torch or JAX."""
