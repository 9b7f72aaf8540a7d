"""Build your own autodiff: forward mode on dual numbers, plugged in as a fourth backend.

trigrad compare --backends numpy,torch,jax,examples/dual.py:Forward
"""

from types import SimpleNamespace

import numpy as np

import trigrad


def operation(function, rule):
    """Extend a function to duals. `rule` takes the same arguments, and gives the new tangent."""

    def extended(*args):
        duals = [a if isinstance(a, Dual) else Dual(a, np.zeros_like(a)) for a in args]  # constants
        return Dual(function(*(a.value for a in duals)), rule(*duals))

    return extended


def linear(function):
    """A linear function is its own derivative: do to the tangent what is done to the value."""

    def extended(a, *rest, **how):
        if not isinstance(a, Dual):
            return function(a, *rest, **how)
        return Dual(function(a.value, *rest, **how), function(a.dot, *rest, **how))

    return extended


class Dual:
    """A value, and its tangent `dot`: how fast it changes as θ moves. Nothing else is kept."""

    __array_ufunc__ = None  # so NumPy leaves `X @ dual` to our __rmatmul__

    def __init__(self, value, dot):
        self.value, self.dot, self.shape = value, dot, np.shape(value)

    __add__ = __radd__ = operation(np.add, lambda a, b: a.dot + b.dot)
    __sub__ = operation(np.subtract, lambda a, b: a.dot - b.dot)
    __rsub__ = operation(lambda b, a: a - b, lambda b, a: a.dot - b.dot)
    __mul__ = __rmul__ = operation(np.multiply, lambda a, b: a.dot * b.value + a.value * b.dot)
    __matmul__ = operation(np.matmul, lambda a, b: a.dot @ b.value + a.value @ b.dot)
    __rmatmul__ = linear(lambda b, constant: constant @ b)
    __truediv__ = operation(np.divide, lambda a, b: (a.dot - a.value / b.value * b.dot) / b.value)
    __rtruediv__ = operation(lambda b, a: a / b, lambda b, a: -a.value / b.value**2 * b.dot)
    __neg__, __getitem__ = linear(np.negative), linear(np.ndarray.__getitem__)
    reshape, T = linear(np.ndarray.reshape), property(linear(np.transpose))

    def __pow__(self, n):  # n is a constant
        return Dual(self.value**n, n * self.value ** (n - 1) * self.dot)


def logaddexp_rule(a, b):
    out = np.logaddexp(a.value, b.value)
    return np.exp(a.value - out) * a.dot + np.exp(b.value - out) * b.dot


# All that a model's loss sees of dual numbers. To train another model, add what it calls.
xp = SimpleNamespace(sum=linear(np.sum), mean=linear(np.mean), zeros_like=linear(np.zeros_like))
xp.exp = operation(np.exp, lambda a: np.exp(a.value) * a.dot)
xp.log = operation(np.log, lambda a: a.dot / a.value)
xp.tanh = operation(np.tanh, lambda a: (1 - np.tanh(a.value) ** 2) * a.dot)
xp.logaddexp = operation(np.logaddexp, logaddexp_rule)


class Forward(trigrad.Trainer):
    name = "dual"

    def loss(self, theta):
        return float(self.objective.loss(theta, *self.args, xp=np))

    def gradient(self, theta):
        """A pass gives the derivative in one direction, so each entry of θ needs its own."""
        seeds = (Dual(theta, direction) for direction in np.eye(len(theta), dtype=theta.dtype))
        return np.array([self.objective.loss(seed, *self.args, xp=xp).dot for seed in seeds])
