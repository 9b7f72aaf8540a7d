"""ba: the sparse Jacobian of a bundle adjustment's residuals."""

from typing import Any

import numpy as np

from ...backends.adapters import Adapter
from ...core.layout import Array, Nest
from .base import Inputs, StandardWorkload

CAMERA, POINT = 11, 3  # how many numbers describe each


class BundleAdjustment(StandardWorkload):
    """A camera (rotation r, centre C, focal length f, principal point x₀, distortion k) sees a
    point X at `feature`, with weight w. Each observation has the residuals e (2) and 1 − w²:

    v = R(r) (X − C)    p = (v₀, v₁) / v₂    ρ = ‖p‖²    L = 1 + k₁ρ + k₂ρ²
    e = w (f L p + x₀ − feature)

    With K = [r]× and θ = ‖r‖, R = I + a K + b K², where a = sin θ / θ and b = (1 − cos θ) / θ².
    Changing r by dr turns v by (I + b K + c K²) dr, with c = (1 − a) / θ². For each row of e:

    ∂e/∂p = w f (L I + 2 (k₁ + 2k₂ρ) p pᵀ)        g = ∂e/∂v = ∂e/∂p [I, −p] / v₂
    ∂e/∂r = (I − b K + c K²) (v × g)              ∂e/∂X = Rᵀg = −∂e/∂C
    ∂e/∂f = w L p    ∂e/∂x₀ = w I    ∂e/∂k = w f p (ρ, ρ²)    ∂e/∂w = e / w

    The answer is in compressed sparse rows: each e in turn, then each 1 − w². Its columns are the
    cameras, the points and the weights. In the code, the last axis counts the observations.
    """

    name, title, operation = "ba", "Bundle adjustment", "jacobian"
    sizes = ({"n": 49, "m": 7776, "p": 31_843}, {"n": 161, "m": 48_126, "p": 182_072})

    def draw(self, rng: np.random.Generator, n: int, m: int, p: int) -> Inputs:
        cameras, points = rng.normal(0, 0.2, (n, CAMERA)), rng.normal(size=(m, POINT))
        cameras[:, 5:7] += -20, 400  # stand back from the points, with a lens of 400 pixels
        params = {"cameras": cameras, "points": points, "weights": rng.random(p)}
        seen = rng.integers(n, size=p), rng.integers(m, size=p)
        return Inputs(params, (*seen, rng.normal(0, 50, (2, p))))

    def value(self, params: Nest, camera: Array, point: Array, feature: Array, *, xp: Any) -> Nest:
        e = reprojection_error(observed(params, camera, point, xp), feature, xp)
        return {"reprojection": xp.stack(e, axis=1), "weight": weight_error(params["weights"])}

    def by_hand(
        self, params: Nest, camera: np.ndarray, point: np.ndarray, feature: np.ndarray
    ) -> Nest:
        r, C, f, x0, k, X, w = named(observed(params, camera, point, np))
        a, b, c = rotation_terms(r, np)
        v = turned(difference(X, C), r, a, b)
        p = v[0] / v[2], v[1] / v[2]
        rho = p[0] ** 2 + p[1] ** 2
        L, twice_dL = 1 + rho * (k[0] + k[1] * rho), 2 * (k[0] + 2 * k[1] * rho)

        rows, zero = [], np.zeros_like(w)
        for i in range(2):
            dp = [twice_dL * p[i] * p[j] for j in range(2)]
            dp[i] += L
            g = [w * f / v[2] * part for part in (*dp, -dp[0] * p[0] - dp[1] * p[1])]
            dr, dX, dk = turned(cross(v, g), r, -b, c), turned(g, r, -a, b), w * f * p[i] * rho
            dC, dx0 = [-part for part in dX], [w if j == i else zero for j in range(2)]
            dw = f * L * p[i] + x0[i] - feature[i]
            rows += [*dr, *dC, w * L * p[i], *dx0, dk, dk * rho, *dX, dw]
        return sparse_rows(rows, -2 * w, params, camera, point, np)

    def by_autodiff(
        self, framework: Adapter, params: Nest, camera: Array, point: Array, feature: Array
    ) -> Nest:
        """Each observation gets its own copy of its inputs, so one pass gives a row of them all."""
        xp, inputs = framework.xp, observed(params, camera, point, framework.xp)
        ones, rows = xp.ones_like(params["weights"]), []
        for i in range(2):
            _, pull_back = framework.backward(
                lambda inputs, i=i: [reprojection_error(inputs, feature, xp)[i]], inputs
            )
            rows += pull_back([ones])
        dw = framework.vjp(weight_error, params["weights"])[1](ones)
        return sparse_rows(rows, dw, params, camera, point, xp)


Vector = list[Array]  # its components, each an array over the observations


def observed(params: Nest, camera: Array, point: Array, xp: Any) -> Vector:
    """Return the 15 inputs of each observation."""
    of_camera = [xp.take(column, camera) for column in params["cameras"].T]
    return [
        *of_camera,
        *(xp.take(column, point) for column in params["points"].T),
        params["weights"],
    ]


def named(inputs: Vector) -> tuple[Vector, Vector, Array, Vector, Vector, Vector, Array]:
    """Return r, C, f, x₀, k, X and w."""
    return inputs[0:3], inputs[3:6], inputs[6], inputs[7:9], inputs[9:11], inputs[11:14], inputs[14]


def reprojection_error(inputs: Vector, feature: Array, xp: Any) -> Vector:
    r, C, f, x0, k, X, w = named(inputs)
    a, b, _ = rotation_terms(r, xp)
    v = turned(difference(X, C), r, a, b)
    p = v[0] / v[2], v[1] / v[2]
    rho = p[0] ** 2 + p[1] ** 2
    L = 1 + rho * (k[0] + k[1] * rho)
    return [w * (f * L * p[i] + x0[i] - feature[i]) for i in range(2)]


def weight_error(w: Array) -> Array:
    return 1 - w * w


def rotation_terms(r: Vector, xp: Any) -> tuple[Array, Array, Array]:
    """Return a, b and c. A tiny addition to θ² gives their limits at r = 0, where K is 0."""
    square = r[0] ** 2 + r[1] ** 2 + r[2] ** 2 + 1e-24
    half = xp.sqrt(square) / 2
    sinc = xp.sin(half) / half
    a = sinc * xp.cos(half)
    return a, sinc**2 / 2, (1 - a) / square


def turned(u: Vector, r: Vector, first: Array, second: Array) -> Vector:
    """Return (I + first · K + second · K²) u, where K u = r × u."""
    once = cross(r, u)
    return [u[i] + first * once[i] + second * twice for i, twice in enumerate(cross(r, once))]


def cross(u: Vector, v: Vector) -> Vector:
    return [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]


def difference(u: Vector, v: Vector) -> Vector:
    return [u[i] - v[i] for i in range(3)]


def sparse_rows(
    rows: Vector, dw: Array, params: Nest, camera: Array, point: Array, xp: Any
) -> Nest:
    """Lay out the 2 × 15 derivatives of each e, and then those of 1 − w²."""
    count, width = len(dw), len(rows) // 2
    points_begin = CAMERA * len(params["cameras"])
    weight = points_begin + POINT * len(params["points"]) + xp.arange(count)
    firsts = (CAMERA * camera, CAMERA), (points_begin + POINT * point, POINT), (weight, 1)
    columns = [first[:, None] + xp.arange(size) for first, size in firsts]
    e_entries = 2 * count * width
    return {
        "rows": xp.concat([xp.arange(0, e_entries, width), e_entries + xp.arange(count + 1)]),
        "cols": xp.concat([xp.concat(2 * columns, axis=1).reshape(-1), weight]),
        "vals": xp.concat([xp.stack(rows).T.reshape(-1), dw]),
    }
