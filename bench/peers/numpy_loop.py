"""The NumPy loop: vectorised over all rows, with each gradient derived by hand.

Each model is its own loop, as in a script, so that a step pays for no function call.
"""

from functools import partial
from typing import Any

import numpy as np

from .task import PeerLoop, Task

Parameters = list[np.ndarray]


def loop(task: Task) -> PeerLoop:
    return partial(LOOPS[task.model], task.X, task.one_hot().y, task.start)


def linear(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (w,), lr_per_row = start, lr / len(X)
    for _ in range(steps):
        w = w - lr_per_row * (X.T @ (X @ w - y))
    return [w]


def logistic(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (w,), lr_per_row = start, lr / len(X)
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(X @ w)))
        w = w - lr_per_row * (X.T @ (p - y))
    return [w]


def softmax(X: np.ndarray, Y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (W,), lr_per_row = start, lr / len(X)
    for _ in range(steps):
        Z = X @ W
        P = np.exp(Z - Z.max(axis=1, keepdims=True))
        P /= P.sum(axis=1, keepdims=True)
        W = W - lr_per_row * (X.T @ (P - Y))
    return [W]


def mlp(X: np.ndarray, y: Any, start: Parameters, lr: float, steps: int) -> Parameters:
    (W, b, v), lr_per_row = start, lr / len(X)
    for _ in range(steps):
        H = np.tanh(X @ W)
        error = H @ v + b - y
        delta = np.outer(error, v) * (1 - H * H)
        W, b, v = (
            W - lr_per_row * (X.T @ delta),
            b - lr_per_row * error.sum(),
            v - lr_per_row * (H.T @ error),
        )
    return [W, b, v]


def kmeans(X: np.ndarray, _: None, start: Parameters, lr: float, steps: int) -> Parameters:
    (C,), lr_per_row = start, lr / len(X)
    identity = np.eye(len(C))
    for _step in range(steps):
        nearest = ((C * C).sum(axis=1) / 2 - X @ C.T).argmin(axis=1)
        counts = np.bincount(nearest, minlength=len(C))
        C = C - lr_per_row * (counts[:, None] * C - identity.take(nearest, axis=0).T @ X)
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
    (E, D), lr_per_row = start, lr / len(X)
    for _step in range(steps):
        codes = X @ E  # the residual codes·Dᵀ − X is as large as X, so it is never formed
        encoder_gradient = X.T @ (codes @ (D.T @ D) - X @ D)
        decoder_gradient = D @ (codes.T @ codes) - X.T @ codes
        E, D = E - lr_per_row * encoder_gradient, D - lr_per_row * decoder_gradient
    return [E, D]


LOOPS = {f.__name__: f for f in (linear, logistic, softmax, mlp, kmeans, gaussian, pca)}
