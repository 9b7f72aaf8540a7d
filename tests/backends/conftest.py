import pytest

from trigrad.backends.tuned import jax_plan, numpy_tuned, torch_tuned


@pytest.fixture
def no_cache(monkeypatch):
    """Small data takes the plans of large data."""
    for module in (jax_plan, numpy_tuned, torch_tuned):
        monkeypatch.setattr(module, "IN_CACHE", 0)
        monkeypatch.setattr(module, "BLOCK", 2**17)
        monkeypatch.setattr(module, "SHARD", 2**12)
    monkeypatch.setattr(jax_plan, "READING_SHARD", 2**12)
