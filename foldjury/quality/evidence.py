"""Evidence for each residue of each model. It needs CA atoms alone, no superposition, and time linear in the models."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foldjury.quality.forecast import Forecast
from foldjury.resources import Resources
from foldjury.servers.local.contacts import distance_potential
from foldjury.simd import LANES, kernel, load, store
from foldjury.structure.geometry import (
    CONTACT_BINS,
    DISTANCE_EDGES,
    dihedral,
    trace_beta_carbons,
)
from foldjury.threads import thread_map

Floats = NDArray[np.float32]
# Distances are compared on a square-root scale, so that more error is forgiven in long ones.
LEVELS, LEVELS_PER_ROOT, NEAR_LEVEL = 128, 14, 54  # the last is lDDT's 15 Å
SHARP = np.array([0.2, 0.5, 0.85, 1, 0.85, 0.5, 0.2, 0], np.float32)
WIDE = np.maximum(1 - np.abs(np.arange(-7, 9, dtype=np.float32)) / 8, 0)
BIN_OF_SQUARE = np.searchsorted(DISTANCE_EDGES**2, np.arange(300) + 0.5).astype(np.uint8)
MEDIUM, LONG = 5, 12  # separations in sequence
WINDOW = 9
BATCH = 256  # models whose tables are held at once


class Expected(NamedTuple):
    """What the sequence alone says of each pair of residues; zeros without ESM-2."""

    potential: Floats  # (residues, DISTANCE_BINS, residues)
    contacts: Floats  # (residues, residues)
    statistical: Floats  # (21, DISTANCE_BINS, 21)
    codes: NDArray[np.uint8]


@kernel
def _agreement(ca: Floats, votes: Floats, rows: NDArray[np.int64], out: Floats) -> None:
    """`ca` is (models, 3, residues). `out` gets each model's agreement with the voters, itself apart."""
    count, _, n = ca.shape
    levels, total = np.empty((count, n), np.int16), votes.sum()
    sharp, wide = np.empty((n, LEVELS + 16), np.float32), np.empty((n, LEVELS + 16), np.float32)
    present = np.empty(n, np.float32)
    for i in rows:
        sharp[:], wide[:], present[:] = 0, 0, 0
        for m in range(count):
            xs, ys, zs, row, vote = ca[m, 0], ca[m, 1], ca[m, 2], levels[m], votes[m]
            if np.isnan(xs[i]):
                continue
            x, y, z = xs[i], ys[i], zs[i]
            for j in range(n):
                level = np.sqrt(np.sqrt((xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2)) * LEVELS_PER_ROOT
                row[j] = np.int16(-1 if np.isnan(level) else min(level, LEVELS - 1))
            for j in range(n if vote else 0):
                if row[j] >= 0:
                    at = j * (LEVELS + 16) + row[j]
                    present[j] += vote
                    store(sharp, at, load(sharp, at) + load(SHARP, 0) * vote)
                    store(wide, at, load(wide, at) + load(WIDE, 0) * vote)
                    store(wide, at + LANES, load(wide, at + LANES) + load(WIDE, LANES) * vote)
        for m in range(count):
            if np.isnan(ca[m, 0, i]):
                continue
            row, vote = levels[m], votes[m]
            near = near_voters = near_pairs = far = far_voters = far_sharp = np.float32(0)
            for j in range(n):
                if row[j] >= 0 and abs(i - j) > 1:
                    if row[j] < NEAR_LEVEL:
                        near += sharp[j, row[j] + 3] - vote
                        near_voters += present[j] - vote
                        near_pairs += np.float32(1)
                    if abs(i - j) > MEDIUM:
                        far += wide[j, row[j] + 7] - vote
                        far_sharp += sharp[j, row[j] + 3] - vote
                        far_voters += present[j] - vote
            others = max(total - vote, 1e-3)
            out[m, i, 0], out[m, i, 1] = near / (others * (near_pairs + 4)), near / (near_voters + 4 * others)
            out[m, i, 2], out[m, i, 3] = far / (others * n), far / (far_voters + 4 * others)
            out[m, i, 4] = far_sharp / (others * n)


@kernel
def _fit(ca: Floats, cb: Floats, expected: Expected, out: Floats) -> None:
    """For one model: sums over each residue's partners."""
    potential, contacts, statistical, codes = expected
    xs, ys, zs = cb[:, 0].copy(), cb[:, 1].copy(), cb[:, 2].copy()
    squares = np.empty(len(ca), np.float32)
    for i in range(len(ca)):
        x, y, z, sums = xs[i], ys[i], zs[i], out[i]
        if np.isnan(x):
            continue
        for j in range(len(ca)):
            squares[j] = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2
        medium = long = np.float32(0)
        for j in range(len(ca)):
            if np.isnan(squares[j]):
                continue
            level, apart = BIN_OF_SQUARE[int(min(squares[j], np.float32(len(BIN_OF_SQUARE) - 1)))], abs(i - j)
            if apart >= LONG:
                long += potential[i, level, j]
            else:
                medium += potential[i, level, j]
            if level >= CONTACT_BINS + 4 or apart < 3:
                continue
            sums[2] += 1
            outward = (xs[j] - x) * (x - ca[i, 0]) + (ys[j] - y) * (y - ca[i, 1]) + (zs[j] - z) * (z - ca[i, 2])
            sums[3] += outward > 0
            sums[4] += max(16 - squares[j], 0) / 16
            if apart >= MEDIUM:
                sums[5] += statistical[codes[i], level, codes[j]]
                sums[6] += contacts[i, j] ** 2 * (level < CONTACT_BINS + 2)
                if level < CONTACT_BINS:
                    sums[7] += contacts[i, j]
                    sums[8] += 1
        sums[0], sums[1] = medium, long


def _windowed(values: Floats, width: int) -> Floats:
    """Running means along the second axis."""
    pad = [(0, 0), (width // 2 + 1, width // 2)] + [(0, 0)] * (values.ndim - 2)
    sums = np.cumsum(np.pad(values, pad, "reflect"), 1, dtype=np.float32)
    return (sums[:, width:] - sums[:, :-width]) / np.float32(width)


def _local_shape(ca: Floats) -> list[Floats]:
    """How helical, extended and left-handed the trace is at each residue, and how far its bonds are from 3.8 Å."""
    twist = dihedral(ca[:, :-3], ca[:, 1:-2], ca[:, 2:-1], ca[:, 3:])
    span = np.linalg.norm(ca[:, 3:] - ca[:, :-3], axis=2)
    compact = np.exp(-np.square((span - 5.2) / 1.5))
    shapes = [compact * (twist > 0), np.exp(-np.square((span - 10.1) / 1.3)), compact * (twist < 0)]
    padded = [np.pad(np.nan_to_num(shape), ((0, 0), (2, 2))) for shape in shapes]
    strain = np.pad(np.nan_to_num(np.abs(np.linalg.norm(np.diff(ca, axis=1), axis=2) - 3.8)), ((0, 0), (1, 1)))
    return [(each[:, 1:] + each[:, :-1]) / 2 for each in (*padded, np.minimum(strain, 2))]


class Witness:
    """Holds what is predicted of one query, to compare its models with."""

    def __init__(self, forecast: Forecast, resources: Resources) -> None:
        n, distances = len(forecast.codes), forecast.distances()
        potential, contacts = distance_potential(distances), distances[..., :CONTACT_BINS].sum(2)
        contacts = np.triu(contacts, MEDIUM) + np.tril(contacts, -MEDIUM)
        self.expected = Expected(potential, contacts, resources.tensors("potentials")["pair"].numpy(), forecast.codes)
        self.hoped, self.sureness = np.einsum("ibj,ijb->i", potential, distances), np.square(contacts).sum(1)
        self.states, self.burial, entropy = forecast.states, forecast.burial, forecast.entropy
        ends = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]), 12) / 12
        size, esm = np.full(n, np.log(np.clip(n, 40, 400))), np.full(n, forecast.packed is not None)
        columns = [np.arcsinh(self.hoped / 4), self.sureness, self.states.max(1), self.burial, entropy, ends, size, esm]
        # Bits a residue, in windows of 20. Natural proteins have over 3, and nothing tells them apart above that.
        shares = sliding_window_view(np.eye(21)[forecast.codes], min(n, 20), axis=0).mean(2)
        self.variety = min(float(-(shares * np.log2(shares + 1e-9)).sum(1).mean()), 3.0)
        self.residues = np.c_[np.stack(columns, 1), self.states[:, :2]].astype(np.float32)

    def _own(self, ca: Floats, agreement: Floats, threads: int) -> Floats:
        present, sums, cb = ~np.isnan(ca[..., 0]), np.zeros((*ca.shape[:2], 9), np.float32), trace_beta_carbons(ca)
        thread_map(lambda m: _fit(ca[m], cb[m], self.expected, sums[m]), range(len(ca)), threads)
        medium, long, crowd, cover, clashes, statistical, recovered, foreseen, contacts = np.moveaxis(sums, 2, 0)
        helix, strand, left, strain = _local_shape(ca)
        columns = [
            *(np.arcsinh(medium), np.arcsinh(long / 4), (medium + long) / (self.hoped + 4)),
            *(recovered / (self.sureness + 0.3), foreseen / (contacts + 1), contacts / 4, crowd / 20),
            *((cover - 10) / 10 * self.burial, np.minimum(clashes, 2), statistical),
            *((2 * helix - 1) * (2 * self.states[:, 0] - 1), (2 * strand - 1) * (2 * self.states[:, 1] - 0.7)),
            *(helix, left, strain, np.ones_like(helix)),
        ]
        return np.concatenate([agreement, np.stack(columns, 2, dtype=np.float32)], 2) * present[..., None]

    def evidence(self, ca: Floats, votes: Floats, threads: int = 1) -> Floats:
        """(models, residues, features), zero where a model lacks the residue. The last feature is its presence."""
        agreement, by_axis = np.zeros((*ca.shape[:2], 5), np.float32), np.ascontiguousarray(ca.transpose(0, 2, 1))
        parts = np.array_split(np.arange(ca.shape[1]), threads)
        thread_map(lambda rows: _agreement(by_axis, votes, rows, agreement), parts, threads)
        batches = (slice(start, start + BATCH) for start in range(0, len(ca), BATCH))
        return np.concatenate([self._own(ca[batch], agreement[batch], threads) for batch in batches])


def residue_inputs(evidence: Floats, residues: Floats, whole: np.ndarray) -> Floats:
    """For a network that judges residues: each one's evidence, its window's, its model's, and `whole` by model."""
    own = np.concatenate([evidence, np.broadcast_to(residues, (len(evidence), *residues.shape))], 2)
    overall = np.c_[own.mean(1), whole].astype(np.float32)[:, None]
    return np.concatenate(
        [own, _windowed(own, WINDOW), np.broadcast_to(overall, (*own.shape[:2], overall.shape[2]))], 2
    )
