"""LGscore of every model against every other, for models of one sequence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.lgscore import Calibration, Scratch, Statistics, scratch, search, significance
from foldjury.compare.superposition import ROUGH, Floats, centred, fit, load_motion, move, point, squared_distance
from foldjury.simd import LANES, helper, kernel, lane, load, splat, store
from foldjury.threads import thread_map

# The rows are dealt into this many parts whatever the thread count, so sums are the same on every machine.
PARTS = 16
BLOCK = 64  # rows for one kernel call, between which Ctrl-C is heard


@dataclass(frozen=True)
class PairMatrix:
    lgscore: Floats  # (models, models)
    overlap: Floats  # (models, models): the sum over residues of 1 / (1 + d² / d0²)
    support: Floats  # (models, residues): that term, summed over each model's voters with their weights


@helper
def _shared_residues(first: Floats, second: Floats, room: Scratch, positions: NDArray[np.int64]) -> int:
    x, y, breaks, n, previous = room.x, room.y, room.breaks, 0, -1
    for i in range(len(first)):
        if not np.isnan(first[i, 0] + second[i, 0]):
            for axis in range(3):
                x[n, axis], y[n, axis] = first[i, axis], second[i, axis]
            breaks[n], positions[n], previous = i - previous > 1, i, i
            n += 1
    return n


@kernel
def _compare_rows(
    ca: Floats,
    rows: NDArray[np.int64],
    statistics: Statistics,
    room: Scratch,
    sources: NDArray[np.int64],
    weights: Floats,
    matrices: tuple[Floats, Floats],
    support: Floats,
) -> None:
    length = ca.shape[1]
    positions = np.empty(length, np.int64)
    similarity, members = np.empty(length, np.float32), np.empty(length, np.float32)
    for a in rows:
        for b in range(a + 1):
            n = _shared_residues(ca[a], ca[b], room, positions)
            matrices[0][a, b] = matrices[0][b, a] = significance(search(n, statistics, room, (similarity, members)))
            total = np.float32(0)
            for i in range(n):
                total += similarity[i]
            matrices[1][a, b] = matrices[1][b, a] = total
            if sources[a] != sources[b]:
                for i in range(n):
                    support[a, positions[i]] += weights[b] * similarity[i]
                    support[b, positions[i]] += weights[a] * similarity[i]


def _deal(count: int) -> list[list[NDArray[np.int64]]]:
    parts = [np.arange(part, count, PARTS) for part in range(PARTS)]
    return [[rows[i : i + BLOCK] for i in range(0, len(rows), BLOCK)] for rows in parts]


def all_against_all(
    ca: Floats,
    calibration: Calibration,
    *,
    sources: NDArray[np.int64] | None = None,
    weights: Floats | None = None,
    threads: int = 1,
) -> PairMatrix:
    """`ca` is (models, residues, 3), NaN where a model lacks a residue. Only models of other sources are voters."""
    count, length, _ = ca.shape
    ca = np.stack([centred(model) for model in ca])
    voters = np.arange(count) if sources is None else sources.astype(np.int64)
    votes = np.ones(count, np.float32) if weights is None else weights.astype(np.float32)
    statistics = calibration.tabulate(length)
    matrices = np.zeros((count, count), np.float32), np.zeros((count, count), np.float32)

    def compare(blocks: list[NDArray[np.int64]]) -> Floats:
        room, support = scratch(length), np.zeros((count, length), np.float32)
        for rows in blocks:
            _compare_rows(ca, rows, statistics, room, voters, votes, matrices, support)
        return support

    return PairMatrix(*matrices, np.sum(thread_map(compare, _deal(count), threads), 0))


@kernel
def _overlap_rows(ca: Floats, present: Floats, rows: NDArray[np.int64], d0_squared: float, overlap: Floats) -> None:
    """`ca` is (groups, residues, 3, LANES) and `present` (groups, residues, LANES): a model in each lane."""
    length = ca.shape[1]
    x, weights = np.empty((length, 3), np.float32), np.empty((length, LANES), np.float32)
    motion = np.empty((12, LANES), np.float32)
    for a in rows:
        x[:] = ca[a // LANES, :, :, a % LANES]
        for group in range(a // LANES + 1):
            for i in range(length):
                store(weights, i * LANES, load(present[group], i * LANES) * present[a // LANES, i, a % LANES])
            fit(x, ca[group], weights, length, ROUGH, motion)
            m, total = load_motion(motion), splat(0.0)
            for i in range(length):
                distance = squared_distance(move(m, point(x, i)), point(ca[group], i))
                total += load(weights, i * LANES) * d0_squared / (distance + d0_squared)
            for b in range(group * LANES, min(a + 1, (group + 1) * LANES)):
                overlap[a, b] = overlap[b, a] = lane(total, b % LANES)


def plain_overlap(ca: Floats, d0_squared: float, threads: int = 1) -> Floats:
    """`PairMatrix.overlap` after one fit on all shared residues: a twentieth of the work, and enough to find copies."""
    count, length, _ = ca.shape
    padded = np.full((-(-count // LANES) * LANES, length, 3), np.nan, np.float32)
    padded[:count] = [centred(model) for model in ca]
    lanes = np.ascontiguousarray(padded.reshape(-1, LANES, length, 3).transpose(0, 2, 3, 1))
    present = (~np.isnan(lanes[:, :, 0])).astype(np.float32)
    np.nan_to_num(lanes, copy=False)
    overlap = np.zeros((count, count), np.float32)
    blocks = [rows for part in _deal(count) for rows in part]
    thread_map(lambda rows: _overlap_rows(lanes, present, rows, d0_squared, overlap), blocks, threads)
    return overlap
