"""The NumPy loop: vectorised over all rows, with each gradient derived by hand.

Each model is its own loop, as in a script, so that a step pays for no function call.
"""

from functools import partial
from typing import Any

import numpy as np

from .task import Run, Task

Parameters = list[np.ndarray]


def loop(task: Task) -> Run:
    return partial(LOOPS[task.model], task.X, task.one_hot().y, task.start)


def linear(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (w,), rate = start, lr / len(X)
    for _ in range(steps):
        w = w - rate * (X.T @ (X @ w - y))
    return [w]


def logistic(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (w,), rate = start, lr / len(X)
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(X @ w)))
        w = w - rate * (X.T @ (p - y))
    return [w]


def softmax(X: np.ndarray, Y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (W,), rate = start, lr / len(X)
    for _ in range(steps):
        Z = X @ W
        P = np.exp(Z - Z.max(axis=1, keepdims=True))
        P /= P.sum(axis=1, keepdims=True)
        W = W - rate * (X.T @ (P - Y))
    return [W]


def mlp(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (W, b, v), rate = start, lr / len(X)
    for _ in range(steps):
        H = np.tanh(X @ W)
        error = H @ v + b - y
        delta = np.outer(error, v) * (1 - H * H)
        W, b, v = W - rate * (X.T @ delta), b - rate * error.sum(), v - rate * (H.T @ error)
    return [W, b, v]


def kmeans(X: np.ndarray, _: None, start: Parameters, lr: float, steps: int) -> Parameters:
    (C,), rate = start, lr / len(X)
    identity = np.eye(len(C))
    for _step in range(steps):
        nearest = ((C * C).sum(axis=1) / 2 - X @ C.T).argmin(axis=1)
        counts = np.bincount(nearest, minlength=len(C))
        C = C - rate * (counts[:, None] * C - identity.take(nearest, axis=0).T @ X)
    return [C]


def gaussian(X: np.ndarray, _: None, start: Parameters, lr: float, steps: int) -> Parameters:
    mean, log_variance = start
    for _step in range(steps):
        d, precision = X - mean, np.exp(-log_variance)
        spread = np.einsum("ij,ij->j", d, d) / len(X)
        mean = mean + lr * d.mean(axis=0) * precision
        log_variance = log_variance - lr / 2 * (1 - spread * precision)
    return [mean, log_variance]


def pca(X: np.ndarray, _: None, start: Parameters, lr: float, steps: int) -> Parameters:
    (E, D), rate = start, lr / len(X)
    for _step in range(steps):
        codes = X @ E  # the residual codes·Dᵀ − X is as large as X, so it is never formed
        encoder_slope = X.T @ (codes @ (D.T @ D) - X @ D)
        decoder_slope = D @ (codes.T @ codes) - X.T @ codes
        E, D = E - rate * encoder_slope, D - rate * decoder_slope
    return [E, D]


LOOPS = {f.__name__: f for f in (linear, logistic, softmax, mlp, kmeans, gaussian, pca)}
