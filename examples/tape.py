"""Build your own autodiff: a reverse-mode tape, plugged in as a fourth backend.

trigrad compare --backends numpy,torch,jax,examples/tape.py:Tape
"""

from types import SimpleNamespace

import numpy as np

import trigrad


def grad(function, theta):
    """Run the function once, then play its tape backwards."""
    start = Node(theta, tape=[])
    result = function(start)
    result.grad = np.ones_like(result.value)
    # Newest first: by a node's turn, everything that used it has sent it a share.
    for node, operand, pull_back in reversed(start.tape):
        # Add, never assign: a value that was used twice gets two shares.
        operand.grad = operand.grad + unbroadcast(pull_back(node.grad), operand.shape)
    return start.grad


def unbroadcast(share, shape):
    """Broadcasting used each entry many times, so sum the shares of its copies."""
    share = np.sum(share, axis=tuple(range(np.ndim(share) - len(shape))))
    return np.sum(share, axis=tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)


def operation(function, *rules):
    """Make a function write itself on the tape. It needs a rule for each array that it takes.

    A rule is given g = ∂J/∂out, then out and the arguments, and returns that argument's share.
    """

    def recorded(*args, **options):
        values = [arg.value if isinstance(arg, Node) else arg for arg in args]
        out = function(*values, **options)
        uses = [use for use in zip(args, rules, strict=False) if isinstance(use[0], Node)]
        if not uses:
            return out  # only constants went in
        node = Node(out, uses[0][0].tape)
        for operand, rule in uses:
            node.tape.append((node, operand, lambda g, r=rule: r(g, out, *values, **options)))
        return node

    return recorded


def matmul_left(g, out, a, b):
    return g @ b.T if b.ndim == 2 else np.multiply.outer(g, b)


def matmul_right(g, out, a, b):
    return a.T @ g if a.ndim == 2 else np.multiply.outer(a, g)


def spread(g, out, a, axis=None):
    """Every entry that went into a sum gets the whole of its gradient."""
    return np.broadcast_to(g if axis is None else np.expand_dims(g, axis), a.shape)


def put_back(g, out, a, index):
    share = np.zeros_like(a)
    np.add.at(share, index, g)
    return share


def swapped(function):
    return lambda a, b: function(b, a)


class Node:
    """An array that remembers how it was made."""

    __array_ufunc__ = None  # so NumPy leaves `X @ node` to our __rmatmul__

    def __init__(self, value, tape):
        self.value, self.tape, self.shape = value, tape, np.shape(value)
        self.grad = np.zeros_like(value)

    __add__ = operation(np.add, lambda g, *_: g, lambda g, *_: g)
    __sub__ = operation(np.subtract, lambda g, *_: g, lambda g, *_: -g)
    __mul__ = operation(np.multiply, lambda g, _, a, b: g * b, lambda g, _, a, b: g * a)
    __truediv__ = operation(np.divide, lambda g, _, a, b: g / b, lambda g, out, a, b: -g * out / b)
    __matmul__ = operation(np.matmul, matmul_left, matmul_right)
    __pow__ = operation(np.power, lambda g, _, a, n: g * n * a ** (n - 1))  # n is a constant
    __neg__ = operation(np.negative, lambda g, *_: -g)
    __getitem__ = operation(lambda a, index: a[index], put_back)
    __radd__, __rsub__, __rmul__ = swapped(__add__), swapped(__sub__), swapped(__mul__)
    __rtruediv__, __rmatmul__ = swapped(__truediv__), swapped(__matmul__)
    reshape = operation(np.ndarray.reshape, lambda g, _, a, *shape: g.reshape(a.shape))
    T = property(operation(np.transpose, lambda g, *_: g.T))


# All that a model's loss sees of the tape. To train another model, add what it calls.
xp = SimpleNamespace(
    sum=operation(np.sum, spread),
    mean=operation(np.mean, lambda g, out, a, **how: spread(g, out, a, **how) * out.size / a.size),
    exp=operation(np.exp, lambda g, out, a: g * out),
    log=operation(np.log, lambda g, _, a: g / a),
    tanh=operation(np.tanh, lambda g, out, a: g * (1 - out**2)),
    logaddexp=operation(
        np.logaddexp,
        lambda g, out, a, b: g * np.exp(a - out),
        lambda g, out, a, b: g * np.exp(b - out),
    ),
    zeros_like=operation(np.zeros_like),  # no rule: its result is a constant
)


class Tape(trigrad.Trainer):
    name = "tape"

    def loss(self, theta):
        return float(self.objective.loss(theta, *self.args, xp=np))

    def gradient(self, theta):
        return grad(lambda node: self.objective.loss(node, *self.args, xp=xp), theta)
