"""Rosenbrock's function: a narrow, curved valley, with its lowest point at (1, 1).

trigrad compare examples/rosenbrock.py:objective --optimizer momentum
"""

import trigrad


def rosenbrock(p):
    x, y = p["x"], p["y"]
    return (1 - x) ** 2 + 100 * (y - x**2) ** 2


def gradient(p):
    x, y = p["x"], p["y"]
    return {"x": -2 * (1 - x) - 400 * x * (y - x**2), "y": 200 * (y - x**2)}


objective = trigrad.Objective(rosenbrock, {"x": -1.2, "y": 1.0}, gradient)
