import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def function():
    """Make a torch.autograd.Function from forward(x) and backward(x, upstream)."""

    def make(forward, backward):
        class Op(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return forward(x)

            @staticmethod
            def backward(ctx, *upstream):
                return backward(*ctx.saved_tensors, *upstream)

        return Op

    return make
