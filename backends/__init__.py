"""The NumPy, PyTorch and JAX trainers, and `fit`."""
