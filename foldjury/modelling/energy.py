"""An energy of points in space, and its minimisation. CA traces, backbones and whole models all use it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import helper, kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
# Distributions of a distance are given at knots that are even in its square root, from 3 to 39 Å.
KNOTS, FIRST_ROOT, ROOT_STEP = 32, 1.75, 0.145
KNOT_DISTANCES = np.square(FIRST_ROOT + ROOT_STEP * np.arange(KNOTS)).astype(np.float32)
SKIN = 2.0  # Å added to the reach of the list of close atoms, so that it need seldom be remade
MEMORY = 6
MAX_STEP = 1.5  # Å


def _rows(width: int, kind: type = np.float32) -> np.ndarray:
    return np.zeros((0, width), kind)


class Terms(NamedTuple):
    radii: Floats  # atoms repel each other within the sum of these
    groups: Indices  # (atoms, 3): residue, and bonds to its N and to its C; atoms up to 3 bonds apart do not repel
    repulsion: float
    springs: Indices = _rows(2, np.int32)
    spring_values: Floats = _rows(2)  # length and stiffness
    dihedrals: Indices = _rows(4, np.int32)
    dihedral_values: Floats = _rows(2)  # the cosine and sine of the angle, each times the stiffness
    torsions: Indices = _rows(6, np.int32)  # C, N, CA, C, N and a row of `torsion_tables`
    torsion_tables: Floats = np.zeros((0, 1, 1), np.float32)  # periodic in phi and psi
    pairs: Indices = _rows(2, np.int32)
    pair_tables: Floats = _rows(KNOTS)
    anchors: Floats = _rows(4)  # a place and a weight for each of the first atoms; the pull weakens beyond 1 Å


@helper
def knot(distance: float) -> float:
    return (np.sqrt(distance) - np.float32(FIRST_ROOT)) * np.float32(1 / ROOT_STEP)


Point = tuple[float, float, float]


@helper
def between(x: Floats, a: int, b: int) -> Point:
    i, j = np.uintp(a), np.uintp(b)
    return x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]


@helper
def dot(u: Point, v: Point) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@helper
def _cross(u: Point, v: Point) -> Point:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@helper
def _push(gradient: Floats, a: int, b: int, along: Point, size: float) -> None:
    i, j = np.uintp(a), np.uintp(b)
    for axis in range(3):
        gradient[i, axis] += size * along[axis]
        gradient[j, axis] -= size * along[axis]


@helper
def _twist(x: Floats, a: int, b: int, c: int, d: int) -> tuple:
    """A dihedral's cosine and sine, and what `_turn` needs for its gradient (Blondel and Karplus 1996)."""
    f, g, h = between(x, a, b), between(x, b, c), between(x, d, c)
    u, v, length = _cross(f, g), _cross(h, g), np.sqrt(dot(g, g)) + np.float32(1e-4)
    uu, vv = dot(u, u) + np.float32(1e-4), dot(v, v) + np.float32(1e-4)
    scale = np.float32(1) / np.sqrt(uu * vv)
    levers = length / uu, dot(f, g) / (uu * length), length / vv, dot(h, g) / (vv * length)
    return dot(u, v) * scale, dot(_cross(v, u), g) * scale / length, (u, v, levers)


@helper
def _turn(gradient: Floats, a: int, b: int, c: int, d: int, parts: tuple, slope: float) -> None:
    u, v, levers = parts
    _push(gradient, b, a, u, slope * levers[0])
    _push(gradient, b, c, u, slope * levers[1])
    _push(gradient, d, c, v, slope * levers[2])
    _push(gradient, c, b, v, slope * levers[3])


@helper
def _spline(t: Any) -> tuple[Any, Any]:
    """A quadratic B-spline's weights for three knots, and their slopes, at t from -1/2 to 1/2."""
    half = np.float32(0.5)
    return (half * (half - t) ** 2, np.float32(0.75) - t * t, half * (half + t) ** 2), (t - half, -t - t, t + half)


@kernel
def close_pairs(x: Floats, radii: Floats, groups: Indices, margin: float) -> Indices:
    """The atoms within their radii and `margin` that are not near in the chain, by a sweep along the first axis."""
    order = np.argsort(x[:, 0])
    xs, ys, zs, sizes = x[order, 0], x[order, 1], x[order, 2], radii[order]
    ends = np.searchsorted(xs, xs + sizes + sizes.max() + margin)
    found, count, gaps = np.empty((32 * len(x), 2), np.int32), 0, np.empty(len(x), np.float32)
    for i in range(len(x)):
        if count + len(x) > len(found):
            found = np.concatenate((found, found))
        px, py, pz, reach = xs[i], ys[i], zs[i], sizes[i] + np.float32(margin)
        for j in range(np.uintp(i + 1), np.uintp(ends[i])):
            gaps[j] = (xs[j] - px) ** 2 + (ys[j] - py) ** 2 + (zs[j] - pz) ** 2 - (sizes[j] + reach) ** 2
        for j in range(np.uintp(i + 1), np.uintp(ends[i])):
            if gaps[j] < 0:
                a, b = (order[i], order[j]) if groups[order[i], 0] < groups[order[j], 0] else (order[j], order[i])
                apart = groups[b, 0] - groups[a, 0]
                if apart == 0:
                    # Within a residue, only the carbonyl and the amide can meet the far end of the side chain.
                    edge = max(abs(groups[a, 1] - groups[a, 2]), abs(groups[b, 1] - groups[b, 2])) == 2
                    bonds = min(groups[a, 1] + groups[b, 1], groups[a, 2] + groups[b, 2]) if edge else 0
                else:
                    bonds = groups[a, 2] + groups[b, 1] + 3 * apart - 2
                if bonds > 3:
                    found[count, 0], found[count, 1] = a, b
                    count += 1
    return found[:count]


@kernel
def evaluate(x: Floats, terms: Terms, close: Indices, gradient: Floats) -> float:
    gradient[:], total, one = 0, 0.0, np.float32(1)
    radii, repulsion = terms.radii, np.float32(terms.repulsion)
    for k in range(len(close)):
        a, b = close[k, 0], close[k, 1]
        along, reach = between(x, a, b), radii[np.uintp(a)] + radii[np.uintp(b)]
        if dot(along, along) < reach * reach:
            d = np.sqrt(dot(along, along)) + np.float32(1e-4)
            total += repulsion * (reach - d) ** 2
            _push(gradient, a, b, along, (repulsion + repulsion) * (d - reach) / d)
    atoms, values = terms.springs, terms.spring_values
    for k in range(len(atoms)):
        along = between(x, atoms[k, 0], atoms[k, 1])
        d = np.sqrt(dot(along, along)) + np.float32(1e-4)
        pull = values[k, 1] * (d - values[k, 0])
        total += pull * (d - values[k, 0])
        _push(gradient, atoms[k, 0], atoms[k, 1], along, (pull + pull) / d)
    atoms, values = terms.pairs, terms.pair_tables
    for k in range(len(atoms)):
        along = between(x, atoms[k, 0], atoms[k, 1])
        d = np.sqrt(dot(along, along)) + np.float32(1e-4)
        at = knot(d)
        middle = min(max(int(at + np.float32(0.5)), 1), KNOTS - 2)
        t = at - np.float32(middle)
        inside = min(max(t, np.float32(-0.5)), np.float32(0.5))
        shares, slopes = _spline(inside)
        row = values[k, middle - 1], values[k, middle], values[k, middle + 1]
        # The last knot stands for every longer distance, so it can pull but never push.
        slope = dot(slopes, row) if t <= inside else max(dot(slopes, row), np.float32(0))
        total += dot(shares, row) + slope * (t - inside)
        _push(gradient, atoms[k, 0], atoms[k, 1], along, slope / (np.float32(2 * ROOT_STEP) * d * np.sqrt(d)))
    atoms, values = terms.dihedrals, terms.dihedral_values
    for k in range(len(atoms)):
        a, b, c, e = atoms[k, 0], atoms[k, 1], atoms[k, 2], atoms[k, 3]
        cosine, sine, parts = _twist(x, a, b, c, e)
        total += np.sqrt(values[k, 0] ** 2 + values[k, 1] ** 2) - cosine * values[k, 0] - sine * values[k, 1]
        _turn(gradient, a, b, c, e, parts, sine * values[k, 0] - cosine * values[k, 1])
    atoms, tables, cells = terms.torsions, terms.torsion_tables, terms.torsion_tables.shape[1]
    per_radian = np.float32(cells / (2 * np.pi))
    for k in range(len(atoms)):
        a, b, c, e, f = atoms[k, 0], atoms[k, 1], atoms[k, 2], atoms[k, 3], atoms[k, 4]
        first, second = _twist(x, a, b, c, e), _twist(x, b, c, e, f)
        phi, psi = np.arctan2(first[1], first[0]) * per_radian, np.arctan2(second[1], second[0]) * per_radian
        (rows, row_slopes), (columns, column_slopes) = _spline(phi - np.rint(phi)), _spline(psi - np.rint(psi))
        by_phi = by_psi = np.float32(0)
        for p in range(3):
            for q in range(3):
                i, j = int(np.rint(phi)) + p - 1, int(np.rint(psi)) + q - 1
                value = tables[atoms[k, 5], i, j]  # a negative index wraps round, as the angle does
                total += value * rows[p] * columns[q]
                by_phi += value * row_slopes[p] * columns[q]
                by_psi += value * rows[p] * column_slopes[q]
        _turn(gradient, a, b, c, e, first[2], by_phi * per_radian)
        _turn(gradient, b, c, e, f, second[2], by_psi * per_radian)
    values = terms.anchors
    for a in range(len(values)):
        if values[a, 3] > 0:
            along = x[a, 0] - values[a, 0], x[a, 1] - values[a, 1], x[a, 2] - values[a, 2]
            root = np.sqrt(one + dot(along, along))
            total += 2 * values[a, 3] * (root - one)
            for axis in range(3):
                gradient[a, axis] += (values[a, 3] + values[a, 3]) * along[axis] / root
    return total


@helper
def _inner(u: Floats, v: Floats) -> Any:
    total = np.float32(0)
    for i in range(len(u)):
        total += u[i] * v[i]
    return total


@helper
def _add(to: Floats, vector: Floats, times: float) -> None:
    for i in range(len(to)):
        to[i] += np.float32(times) * vector[i]


@helper
def _largest(u: Floats) -> float:
    largest = np.float32(0)
    for i in range(0, len(u), 3):
        largest = max(largest, u[i] * u[i] + u[i + 1] * u[i + 1] + u[i + 2] * u[i + 2])
    return np.sqrt(largest)


@kernel
def minimise(x: Floats, terms: Terms, steps: int) -> float:
    """Move `x` downhill by L-BFGS, and return its energy."""
    size, flat, gradient = x.size, x.reshape(-1), np.empty_like(x)
    slope, direction = gradient.reshape(-1), np.empty(size, np.float32)
    moves, changes = np.zeros((MEMORY, size), np.float32), np.zeros((MEMORY, size), np.float32)
    curvatures, shares, drift = np.zeros(MEMORY), np.zeros(MEMORY), np.zeros(size, np.float32)
    close, scale = close_pairs(x, terms.radii, terms.groups, SKIN), 1e-3
    energy = evaluate(x, terms, close, gradient)
    for step in range(steps):
        direction[:] = 0
        _add(direction, slope, -1)
        for age in range(1, MEMORY + 1):
            k = (step - age) % MEMORY
            shares[k] = curvatures[k] * _inner(moves[k], direction)
            _add(direction, changes[k], -shares[k])
        direction *= np.float32(scale)
        for age in range(MEMORY, 0, -1):
            k = (step - age) % MEMORY
            _add(direction, moves[k], shares[k] - curvatures[k] * _inner(changes[k], direction))
        k, descent = step % MEMORY, _inner(direction, slope)
        moves[k], changes[k] = 0, 0
        _add(changes[k], slope, -1)
        length, taken, trial = min(1.0, MAX_STEP / (_largest(direction) + 1e-9)), 0.0, energy
        for _ in range(6):
            for each in (flat, drift, moves[k]):
                _add(each, direction, length - taken)
            if _largest(drift) > SKIN * 0.6:
                close, drift[:] = close_pairs(x, terms.radii, terms.groups, SKIN), 0
            taken, trial = length, evaluate(x, terms, close, gradient)
            if trial <= energy + 1e-4 * length * descent:
                break
            length *= 0.3
        _add(changes[k], slope, 1)
        curvature, gain, energy = _inner(moves[k], changes[k]), energy - trial, trial
        curvatures[k] = 1 / curvature if curvature > 1e-9 else 0
        if curvature > 1e-9:
            scale = curvature / _inner(changes[k], changes[k])
        if step > 2 * MEMORY and abs(gain) < 3e-6 * size:
            break
    return energy
