"""Weighted least-squares superposition, eight at a time.

Coordinates are (residues, 3) float32, centred near the origin. A `motion` takes x onto y: twelve vectors, the
rotation by rows and then the translation, with one superposition in each lane. Per-residue values are
(residues, LANES) arrays. Where each lane pairs x with other residues of y, y is (residues, 3, LANES).
"""

from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from foldjury.simd import LANES, Vector, helper, kernel, load, maximum, splat, sqrt, store, where

Floats = NDArray[np.float32]
Motion = tuple[Vector, ...]
# Squarings in `fit`: enough to steer a search, and enough for float32 on a long straight helix.
ROUGH, EXACT = 7, 16


def point(coordinates: Floats, i: int) -> tuple[Vector, Vector, Vector]:
    raise NotImplementedError("for kernels only")


@overload(point, strict=False, jit_options={"forceinline": True})
def _point(coordinates: Any, i: Any) -> Any:
    if coordinates.ndim == 2:
        return lambda coordinates, i: (
            splat(coordinates[np.uintp(i), 0]),
            splat(coordinates[np.uintp(i), 1]),
            splat(coordinates[np.uintp(i), 2]),
        )
    return lambda coordinates, i: (
        load(coordinates, 3 * i * LANES),
        load(coordinates, (3 * i + 1) * LANES),
        load(coordinates, (3 * i + 2) * LANES),
    )


@helper
def move(m: Motion, p: tuple[Vector, Vector, Vector]) -> tuple[Vector, Vector, Vector]:
    return (
        m[9] + m[0] * p[0] + m[1] * p[1] + m[2] * p[2],
        m[10] + m[3] * p[0] + m[4] * p[1] + m[5] * p[2],
        m[11] + m[6] * p[0] + m[7] * p[1] + m[8] * p[2],
    )


@helper
def squared_distance(p: tuple[Vector, Vector, Vector], q: tuple[Vector, Vector, Vector]) -> Vector:
    a, b, c = p[0] - q[0], p[1] - q[1], p[2] - q[2]
    return a * a + b * b + c * c


@helper
def load_motion(m: Floats) -> Motion:
    """From a (12, LANES) array."""
    return (
        load(m, 0), load(m, 8), load(m, 16), load(m, 24), load(m, 32), load(m, 40),
        load(m, 48), load(m, 56), load(m, 64), load(m, 72), load(m, 80), load(m, 88),
    )  # fmt: skip


@helper
def _quaternion(s: tuple[Vector, ...], squarings: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The leading eigenvector of Horn's matrix for the covariance `s`.

    Repeated squaring has no branch, and still gives a best rotation when the points are on a line.
    """
    xx, xy, xz, yx, yy, yz, zx, zy, zz = s
    norm = xx * xx + xy * xy + xz * xz + yx * yx + yy * yy + yz * yz + zx * zx + zy * zy + zz * zz
    lift = sqrt(norm) + 1e-6  # makes the largest eigenvalue also the largest in size
    a, b, c, d = lift + xx + yy + zz, yz - zy, zx - xz, xy - yx
    e, f, g = lift + xx - yy - zz, xy + yx, zx + xz
    h, i = lift - xx + yy - zz, yz + zy
    j = lift - xx - yy + zz
    for step in range(squarings):
        if step % 4 == 0:
            k = 1 / (a + e + h + j)
            a, b, c, d, e, f, g, h, i, j = a * k, b * k, c * k, d * k, e * k, f * k, g * k, h * k, i * k, j * k
        a, b, c, d, e, f, g, h, i, j = (
            a * a + b * b + c * c + d * d,
            a * b + b * e + c * f + d * g,
            a * c + b * f + c * h + d * i,
            a * d + b * g + c * i + d * j,
            b * b + e * e + f * f + g * g,
            b * c + e * f + f * h + g * i,
            b * d + e * g + f * i + g * j,
            c * c + f * f + h * h + i * i,
            c * d + f * g + h * i + i * j,
            d * d + g * g + i * i + j * j,
        )
    top = maximum(maximum(a, e), maximum(h, j))
    first, second, third = a >= top, e >= top, h >= top
    return (
        where(first, a, where(second, b, where(third, c, d))) / top,
        where(first, b, where(second, e, where(third, f, g))) / top,
        where(first, c, where(second, f, where(third, h, i))) / top,
        where(first, d, where(second, g, where(third, i, j))) / top,
    )


@kernel
def fit(x: Floats, y: Floats, weights: Floats, n: int, squarings: int, motion: Floats) -> None:
    """Write into `motion` (12, LANES) the superposition of the first n residues."""
    xx = xy = xz = yx = yy = yz = zx = zy = zz = splat(0.0)
    total = x0 = x1 = x2 = y0 = y1 = y2 = splat(0.0)
    # Two loops, because sixteen sums do not fit in AVX2's registers.
    for i in range(n):
        w, p, q = load(weights, i * LANES), point(x, i), point(y, i)
        total, x0, x1, x2 = total + w, x0 + w * p[0], x1 + w * p[1], x2 + w * p[2]
        y0, y1, y2 = y0 + w * q[0], y1 + w * q[1], y2 + w * q[2]
    for i in range(n):
        w, p, q = load(weights, i * LANES), point(x, i), point(y, i)
        a, b, c = w * p[0], w * p[1], w * p[2]
        xx, xy, xz = xx + a * q[0], xy + a * q[1], xz + a * q[2]
        yx, yy, yz = yx + b * q[0], yy + b * q[1], yz + b * q[2]
        zx, zy, zz = zx + c * q[0], zy + c * q[1], zz + c * q[2]
    share = 1 / maximum(total, 1e-20)
    x0, x1, x2, y0, y1, y2 = x0 * share, x1 * share, x2 * share, y0 * share, y1 * share, y2 * share
    covariance = (
        xx * share - x0 * y0, xy * share - x0 * y1, xz * share - x0 * y2,
        yx * share - x1 * y0, yy * share - x1 * y1, yz * share - x1 * y2,
        zx * share - x2 * y0, zy * share - x2 * y1, zz * share - x2 * y2,
    )  # fmt: skip
    w, a, b, c = _quaternion(covariance, squarings)
    k = 2 / (w * w + a * a + b * b + c * c)
    rotation = (
        1 - k * (b * b + c * c), k * (a * b - w * c), k * (a * c + w * b),
        k * (a * b + w * c), 1 - k * (a * a + c * c), k * (b * c - w * a),
        k * (a * c - w * b), k * (b * c + w * a), 1 - k * (a * a + b * b),
    )  # fmt: skip
    for i in range(9):
        store(motion, i * LANES, rotation[i])
    for i, centre in enumerate((y0, y1, y2)):
        moved = rotation[3 * i] * x0 + rotation[3 * i + 1] * x1 + rotation[3 * i + 2] * x2
        store(motion, (9 + i) * LANES, centre - moved)


@helper
def reweigh(x: Floats, y: Floats, n: int, motion: Floats, d0_squared: float, weights: Floats) -> Vector:
    """The sum of 1 / (1 + d² / d0²). Fitting on `weights` afterwards never lowers that sum."""
    m, d0, total = load_motion(motion), splat(d0_squared), splat(0.0)
    for i in range(n):
        s = d0 / (d0 + squared_distance(move(m, point(x, i)), point(y, i)))
        total += s
        store(weights, i * LANES, s * s)
    return total


@helper
def copy_window(source: Floats, start: int, length: int, windows: Floats, k: int) -> None:
    """Put consecutive residues into lane k of `windows`."""
    for i in range(length):
        for axis in range(3):
            windows[i, axis, k] = source[start + i, axis]


@helper
def keep_best(scores: Floats, motion: Floats, best_scores: Floats, best_motions: Floats) -> None:
    """Let each lane replace the worst of the best so far: (groups * LANES) scores, (groups, 12, LANES) motions."""
    for k in range(LANES):
        worst, seen = 0, False
        for i in range(len(best_scores)):
            if best_scores[i] < best_scores[worst]:
                worst = i
            # The same score is the same superposition, reached twice.
            seen |= abs(best_scores[i] - scores[k]) < 1e-3
        if scores[k] > best_scores[worst] and not seen:
            best_scores[worst] = scores[k]
            for row in range(12):
                best_motions[worst // LANES, row, worst % LANES] = motion[row, k]


def centred(coordinates: NDArray[np.floating]) -> Floats:
    """As the kernels take them. Absent atoms stay NaN."""
    present = coordinates[~np.isnan(coordinates[:, 0])]
    centre = present.sum(0, dtype=np.float64) / max(len(present), 1)
    return np.ascontiguousarray(coordinates - centre, np.float32)


def uncentred(motion: Floats, x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.float64]:
    """One lane of a motion between the centred x and y, as a matrix for x itself."""
    rotation = motion[:9].reshape(3, 3).astype(np.float64)
    return np.c_[rotation, motion[9:] + y.mean(0, dtype=np.float64) - rotation @ x.mean(0, dtype=np.float64)]


def superpose(x: NDArray[np.floating], y: NDArray[np.floating], weights: NDArray | None = None) -> NDArray[np.float64]:
    """The 3 x 4 matrix [rotation | translation] that takes x closest to y."""
    lanes = np.ones((len(x), LANES), np.float32)
    if weights is not None:
        lanes *= weights[:, None]
    motion = np.empty((12, LANES), np.float32)
    fit(centred(x), centred(y), lanes, len(x), EXACT, motion)
    return uncentred(motion[:, 0], x, y)


def transform(matrix: NDArray[np.floating], points: NDArray[np.floating]) -> NDArray[np.float64]:
    return points @ matrix[:, :3].T + matrix[:, 3]
