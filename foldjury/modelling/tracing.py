"""From some CA atoms to an unbroken CA trace, and from that to a backbone of ideal geometry and favoured torsions."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling.energy import Floats, Terms
from foldjury.modelling.ramachandran import STATE_ANGLES
from foldjury.modelling.residues import next_peptide
from foldjury.simd import kernel
from foldjury.structure.geometry import unit

CA_RADIUS, TRANS, CIS = 2.2, 3.8, 2.95
BEAM = 48
CELLS = 9  # along each axis, for the normal of a peptide plane
UNLIKELY = 7.0  # nats above a residue's best state, beyond which a state is not tried


def fill(ca: Floats, random: np.random.Generator) -> Floats:
    """A first guess at each missing stretch: a random walk that leaves the surface and, for a loop, comes back."""
    known, ca = np.flatnonzero(~np.isnan(ca[:, 0])), ca.copy()
    centre, edges = ca[known].mean(0), np.r_[-1, known, len(ca)]
    for k in np.flatnonzero(np.diff(edges) > 1):
        before, after = edges[k : k + 2]
        count, ends = after - before, ca[[end for end in (before, after) if 0 <= end < len(ca)]]
        steps = np.cumsum(random.normal(0, 1, (count + 3, 3)), 0)
        walk, outward = np.cumsum(2.6 * unit(steps[3:] - steps[:-3]), 0), unit(ends.mean(0) - centre)
        if len(ends) == 2:
            t = np.arange(1, count)[:, None] / count
            bulge = 1.5 * np.sqrt(count) * np.sin(np.pi * t) * outward
            ca[before + 1 : after] = ends[0] + t * (ends[1] - ends[0]) + bulge + (walk[:-1] - t * walk[-1]) / 2
        else:
            tail = ends[0] + walk[:-1] + 2.5 * np.sqrt(np.arange(1, count))[:, None] * outward
            ca[before + 1 : after] = tail if before >= 0 else tail[::-1]
    return ca


@cache
def _peptides() -> NDArray[np.float64]:
    """(2, STATES, 7, 3): `next_peptide`, trans and cis."""
    return np.stack([next_peptide(STATE_ANGLES[:, 0], STATE_ANGLES[:, 1], omega) for omega in (np.pi, 0.0)])


def _frames(before: np.ndarray, n: np.ndarray, ca: np.ndarray) -> np.ndarray:
    """The axes of `next_peptide`, as rows."""
    x = unit(ca - n)
    z = unit(np.cross(x, before - n))
    return np.stack([x, np.cross(z, x), z], -2)


def trace_terms(log_states: Floats, cis: NDArray[np.bool_], repulsion: float, radius: float = CA_RADIUS) -> Terms:
    """For CA atoms alone: the bonds, and the angles and dihedrals that the residues' torsions imply."""
    n, chances, (phi, psi) = len(log_states), np.exp(log_states), STATE_ANGLES.T
    chances /= chances.sum(1, keepdims=True)
    trans, i = _peptides()[0], np.arange(n, dtype=np.int32)
    previous = np.array([-3.68, 1.0, 0])  # where a trans peptide puts the previous CA
    spans = np.linalg.norm(trans[:, -1] - previous, axis=1)
    mean = chances @ spans
    stiffness = 0.25 / (chances @ np.square(spans) - np.square(mean) + 0.1)
    values = np.r_[np.c_[np.where(cis[:-1], CIS, TRANS), np.full(n - 1, 10)], np.c_[mean, stiffness][1:-1]]
    # Levitt's (1976) relation of a CA dihedral to its two middle residues' torsions. The mean's length is its sureness.
    first, second = (chances @ np.exp(1j * (a + 0.24 * np.sin(b))) for a, b in ((psi, phi), (phi, psi)))
    twist = -first[1:-2] * second[2:-1]
    twist *= 4 * np.abs(twist)
    return Terms(
        radii=np.full(n, radius, np.float32),
        groups=np.c_[i, np.ones((n, 2), np.int32)],
        repulsion=repulsion,
        springs=np.r_[np.c_[i[:-1], i[1:]], np.c_[i[:-2], i[2:]]],
        spring_values=values.astype(np.float32),
        dihedrals=np.c_[i[:-3], i[1:-2], i[2:-1], i[3:]],
        dihedral_values=np.c_[twist.real, twist.imag].astype(np.float32),
    )


@kernel
def _beam(
    ca: Floats, weights: Floats, energies: Floats, isomers: NDArray[np.int64], moves: Floats, starts: Floats
) -> tuple[NDArray[np.int64], Floats]:
    """Each residue's state, and its frame: (4, 3), three axes and an origin, as in `moves` and `starts`."""
    n, width = len(ca), len(starts)
    frames, costs = np.zeros((n + 1, width, 4, 3), np.float32), np.zeros(width, np.float32)
    origins, best = np.zeros((n, width, 2), np.int64), np.empty(CELLS**3, np.float32)
    winners, count = np.zeros((CELLS**3, 2), np.int64), width
    frames[0] = starts
    for i in range(n):
        # Only the best chain with each direction of the last peptide plane goes on, so that the beam stays varied.
        best[:], move, lowest = np.inf, moves[isomers[i]], np.float32(np.inf)
        states, goal = np.flatnonzero(energies[i] < UNLIKELY), ca[min(i + 1, n - 1)]
        weight = weights[i + 1] if i + 1 < n else np.float32(0)
        for b in range(count):
            f = frames[i, b]
            dx, dy, dz = goal[0] - f[3, 0], goal[1] - f[3, 1], goal[2] - f[3, 2]
            x, y = dx * f[0, 0] + dy * f[0, 1] + dz * f[0, 2], dx * f[1, 0] + dy * f[1, 1] + dz * f[1, 2]
            z = dx * f[2, 0] + dy * f[2, 1] + dz * f[2, 2]
            for s in states:
                miss = (move[s, 3, 0] - x) ** 2 + (move[s, 3, 1] - y) ** 2 + (move[s, 3, 2] - z) ** 2
                cost = costs[b] + energies[i, s] + weight * miss
                if cost < lowest + 2 * UNLIKELY:
                    cell, lowest = 0, min(lowest, cost)
                    for axis in range(3):
                        normal = move[s, 2, 0] * f[0, axis] + move[s, 2, 1] * f[1, axis] + move[s, 2, 2] * f[2, axis]
                        cell = cell * CELLS + int((normal + 1.01) * (CELLS / 2.03))
                    if cost < best[cell]:
                        best[cell], winners[cell, 0], winners[cell, 1] = cost, b, s
        found = np.flatnonzero(best < np.inf)
        found = found[np.argsort(best[found])[:BEAM]]
        count = len(found)
        for k in range(count):
            b, s = winners[found[k], 0], winners[found[k], 1]
            costs[k], origins[i, k, 0], origins[i, k, 1] = best[found[k]] - lowest, b, s
            f, out = frames[i, b], frames[i + 1, k]
            for row in range(4):
                for axis in range(3):
                    turned = move[s, row, 0] * f[0, axis] + move[s, row, 1] * f[1, axis] + move[s, row, 2] * f[2, axis]
                    out[row, axis] = turned + (f[3, axis] if row == 3 else 0)
    chosen, path, k = np.empty(n, np.int64), np.empty((n, 4, 3), np.float32), 0
    for i in range(n - 1, -1, -1):
        k, chosen[i] = origins[i, k, 0], origins[i, k, 1]
        for row in range(4):
            for axis in range(3):
                path[i, row, axis] = frames[i, k, row, axis]
    return chosen, path


@cache
def _moves() -> tuple[Floats, Floats]:
    """From one residue's frame to the next one's, and frames to start from."""
    peptides, (a, b) = _peptides(), np.random.default_rng(0).normal(size=(2, 256, 3))
    moves = np.concatenate([_frames(*np.moveaxis(peptides[:, :, [3, 5, 6]], 2, 0)), peptides[:, :, 6:]], 2)
    return moves.astype(np.float32), np.pad(_frames(a, b, 0 * a), ((0, 0), (0, 1), (0, 0))).astype(np.float32)


def follow(ca: Floats, weights: Floats, log_states: Floats, cis: NDArray[np.bool_]) -> Floats:
    """The likeliest backbone that stays near a trace, by a beam search after Park and Levitt (1995)."""
    (moves, starts), isomers = _moves(), cis.astype(np.int64)
    energies = (log_states.max(1, keepdims=True) - log_states).astype(np.float32)
    states, frames = _beam(ca - ca[0], weights.astype(np.float32), energies, isomers, moves, starts)
    return (_peptides()[isomers, states, 1:5] @ frames[:, :3] + frames[:, 3:] + ca[0]).astype(np.float32)
