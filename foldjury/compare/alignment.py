"""Structural alignment of two CA traces, whatever their sequences.

Superposition alternates with dynamic programming, after Gerstein and Levitt (1998), for eight superpositions at once.
The starts are pairs of fragments of like shape, sifted by a coarse alignment of every third residue.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.superposition import (
    ROUGH,
    Floats,
    centred,
    copy_window,
    fit,
    keep_best,
    load_motion,
    move,
    point,
    squared_distance,
)
from foldjury.simd import LANES, bits, helper, kernel, load, maximum, splat, store, where

FRAGMENT = 18
FRAGMENT_SPANS = ((0, 3), (3, 7), (7, 10), (10, 14), (14, 17), (0, 9), (4, 13), (8, 17), (0, 17), (2, 15))
CELL = 9  # one start is taken from each square of the alignment matrix with this side
STARTS, QUICK_STARTS = 200, 64
COARSE_X, COARSE_Y = 3, 2
COARSE_D0_SQUARED = 30.0
GAP = 0.25
KEPT_GROUPS = 2
ROUNDS = 3


class _Room(NamedTuple):
    matched: Floats  # (y, LANES): the row's best score that ends in a pair
    best: Floats  # (y, LANES): the row's best score
    trace: NDArray[np.uint8]  # (x, y, 4): masks
    partners: NDArray[np.int32]  # (LANES, x): the residue of y, or -1
    paired: Floats  # (x, 3, LANES)
    weights: Floats
    scores: Floats


@helper
def _shapes(trace: Floats, length: int) -> Floats:
    shapes = np.empty((len(FRAGMENT_SPANS), len(trace) - length + 1), np.float32)
    for k, (first, last) in enumerate(FRAGMENT_SPANS):
        for i in range(shapes.shape[1]):
            p, q = i + first * length // FRAGMENT, i + last * length // FRAGMENT
            total = np.float32(0)
            for axis in range(3):
                total += (trace[p, axis] - trace[q, axis]) ** 2
            shapes[k, i] = np.sqrt(total)
    return shapes


@kernel
def _fragment_pairs(x: Floats, y: Floats, length: int) -> tuple[Floats, NDArray[np.int64]]:
    """For each cell, how unlike its most alike fragments are, and where they start."""
    first, second = _shapes(x, length), _shapes(y, length)
    rows, columns = first.shape[1], second.shape[1]
    across = (columns + CELL - 1) // CELL
    unlike = np.full((rows + CELL - 1) // CELL * across, np.inf, np.float32)
    starts, row = np.zeros((len(unlike), 2), np.int64), np.empty(columns, np.float32)
    for i in range(0, rows, 3):
        row[:] = 0
        for k in range(len(first)):
            for j in range(columns):
                row[j] += abs(first[k, i] - second[k, j])
        for j in range(columns):
            cell = i // CELL * across + j // CELL
            if row[j] < unlike[cell]:
                unlike[cell], starts[cell, 0], starts[cell, 1] = row[j], i, j
    return unlike, starts


@helper
def _coarse_scores(x: Floats, y: Floats, motion: Floats, room: _Room) -> None:
    m, best, d0 = load_motion(motion), room.best, splat(COARSE_D0_SQUARED)
    columns = (len(y) + COARSE_Y - 1) // COARSE_Y
    for j in range(columns):
        store(best, j * LANES, splat(0.0))
    left = splat(0.0)
    for i in range(1, len(x), COARSE_X):
        p, diagonal, left = move(m, point(x, i)), splat(0.0), splat(0.0)
        for j in range(columns):
            up = load(best, j * LANES)
            left = maximum(maximum(diagonal + d0 / (d0 + squared_distance(p, point(y, j * COARSE_Y))), up), left)
            store(best, j * LANES, left)
            diagonal = up
    store(room.scores, 0, left)


@kernel
def _align_and_refit(x: Floats, y: Floats, d0_squared: float, motion: Floats, room: _Room) -> None:
    """Align under each superposition, with a cost for opening a gap and none for its length; then superpose anew."""
    m, d0, matched, best, trace = load_motion(motion), splat(d0_squared), room.matched, room.best, room.trace
    for j in range(len(y)):
        store(matched, j * LANES, splat(0.0))
        store(best, j * LANES, splat(0.0))
    left = splat(0.0)
    for i in range(len(x)):
        p, run, diagonal, left, masks = move(m, point(x, i)), splat(0.0), splat(0.0), splat(0.0), trace[i]
        for j in range(len(y)):
            jump, up = diagonal - GAP, load(best, j * LANES)
            here = maximum(run, jump) + d0 / (d0 + squared_distance(p, point(y, j)))
            masks[j, 0], masks[j, 1], masks[j, 2] = bits(run >= jump), bits(here > maximum(up, left)), bits(up > left)
            left = maximum(maximum(here, up), left)
            run, diagonal = load(matched, j * LANES), up
            store(matched, j * LANES, here)
            store(best, j * LANES, left)
    store(room.scores, 0, left)

    partners, paired, weights = room.partners, room.paired, room.weights
    partners[:] = -1
    for i in range(len(x)):
        store(weights, i * LANES, splat(0.0))
    for k in range(LANES):
        i, j, running = len(x) - 1, len(y) - 1, False
        while i >= 0 and j >= 0:
            if running or trace[i, j, 1] >> k & 1:
                partners[k, i], weights[i, k], running = j, 1, trace[i, j, 0] >> k & 1 > 0
                for axis in range(3):
                    paired[i, axis, k] = y[j, axis]
                i, j = i - 1, j - 1
            elif trace[i, j, 2] >> k & 1:
                i -= 1
            else:
                j -= 1
    for _ in range(2):
        m = load_motion(motion)
        for i in range(len(x)):
            s = d0 / (d0 + squared_distance(move(m, point(x, i)), point(paired, i)))
            store(weights, i * LANES, where(load(weights, i * LANES) > 0.0, s * s, 0.0))
        fit(x, paired, weights, len(x), ROUGH, motion)


@kernel
def _sift(x: Floats, y: Floats, starts: NDArray[np.int64], length: int, room: _Room) -> tuple[Floats, Floats]:
    """The superpositions with the best coarse scores, and those scores."""
    windows, ones = np.empty((2, length, 3, LANES), np.float32), np.ones((length, LANES), np.float32)
    motion = np.empty((12, LANES), np.float32)
    kept, kept_scores = np.zeros((KEPT_GROUPS, 12, LANES), np.float32), np.full(KEPT_GROUPS * LANES, -1, np.float32)
    for first in range(0, len(starts), LANES):
        for k in range(LANES):
            start = min(first + k, len(starts) - 1)
            copy_window(x, starts[start, 0], length, windows[0], k)
            copy_window(y, starts[start, 1], length, windows[1], k)
        fit(windows[0], windows[1], ones, length, ROUGH, motion)
        _coarse_scores(x, y, motion, room)
        keep_best(room.scores, motion, kept_scores, kept)
    return kept, kept_scores


@kernel
def _refine(x: Floats, y: Floats, d0_squared: float, kept: Floats, room: _Room) -> int:
    """Returns the winning lane of `room`."""
    finalists, final_scores = np.zeros((1, 12, LANES), np.float32), np.full(LANES, -1, np.float32)
    for group in range(KEPT_GROUPS):
        _align_and_refit(x, y, COARSE_D0_SQUARED, kept[group], room)
        _align_and_refit(x, y, d0_squared, kept[group], room)
        keep_best(room.scores, kept[group], final_scores, finalists)
    for _ in range(ROUNDS):
        _align_and_refit(x, y, d0_squared, finalists[0], room)
    return int(np.argmax(room.scores))


def align_structures(x: Floats, y: Floats, d0: float = 5.0) -> NDArray[np.int32]:
    """The (n, 2) pairs of residues that make the sum of 1 / (1 + d² / d0²), less gap costs, largest."""
    x, y = centred(x), centred(y)
    # A fixed order makes the result symmetric.
    if (len(x), float(np.square(x).sum())) > (len(y), float(np.square(y).sum())):
        return _align(y, x, d0)[:, ::-1]
    return _align(x, y, d0)


def _start(x: Floats, y: Floats, count: int) -> tuple[_Room, Floats, Floats]:
    length = min(FRAGMENT, len(x))
    unlike, starts = _fragment_pairs(x, y, length)
    room = _Room(
        np.empty((len(y), LANES), np.float32),
        np.empty((len(y), LANES), np.float32),
        np.empty((len(x), len(y), 4), np.uint8),
        np.empty((LANES, len(x)), np.int32),
        np.zeros((len(x), 3, LANES), np.float32),
        np.empty((len(x), LANES), np.float32),
        np.empty(LANES, np.float32),
    )
    kept, scores = _sift(x, y, starts[np.argsort(unlike)[:count]], length, room)
    return room, kept, scores


def coarse_score(x: Floats, y: Floats) -> float:
    """The first stage alone, from fewer starts: an eighth of the work."""
    x, y = sorted((np.subtract(each, each[len(each) // 2], dtype=np.float32) for each in (x, y)), key=len)
    return float(_start(x, y, QUICK_STARTS)[2].max())


def _align(x: Floats, y: Floats, d0: float) -> NDArray[np.int32]:
    if len(x) == 0:
        return np.empty((0, 2), np.int32)
    room, kept, _ = _start(x, y, STARTS)
    partners = room.partners[_refine(x, y, float(d0 * d0), kept, room)]
    aligned = np.flatnonzero(partners >= 0)
    return np.stack([aligned, partners[aligned]], 1).astype(np.int32)
