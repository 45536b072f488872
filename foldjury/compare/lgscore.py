"""LGscore (Cristobal et al. 2001): -log10 P of the most significant subset of paired residues."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.superposition import (
    EXACT,
    ROUGH,
    Floats,
    centred,
    copy_window,
    fit,
    keep_best,
    load_motion,
    move,
    point,
    reweigh,
    squared_distance,
)
from foldjury.simd import LANES, helper, kernel, lane, load, maximum, splat, store, where

M = 20.0
GAP = 0.5  # in units of M
MIN_SUBSET = 20
SIMILAR = 3.0  # P < 0.001
SEED_LENGTH = 6
RESIDUES_PER_SEED = 14
SUBSET_ROUNDS = 2
PRICE_SPREAD = (1.0, 0.6, 1.0, 1.3)
SHELL, SHELL_SEED, SHELL_STRIDE = 11.0, 4, 3


class Statistics(NamedTuple):
    """A calibration as the kernels take it: the raw score's mean and spread by subset size."""

    d0_squared: float
    whole_gap_pairs: bool
    shells: bool
    mu: Floats
    sigma: Floats


@dataclass(frozen=True)
class Calibration:
    d0_squared: float
    mu: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    sigma: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    whole_gap_pairs: bool = False  # g / 2 is rounded down
    shells: bool = False  # search as the Pcons program does, which finds less significant subsets

    def tabulate(self, length: int) -> Statistics:
        sizes = np.maximum(np.arange(max(length, MIN_SUBSET) + 2.0), MIN_SUBSET)
        mu, sigma = self.mu(sizes).astype(np.float32), self.sigma(sizes).astype(np.float32)
        return Statistics(self.d0_squared, self.whole_gap_pairs, self.shells, mu, sigma)


def _mu_1998(sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    t = np.log(sizes)
    return np.where(sizes < 120, 18.411424 * t * t - 4.501719 * t + 2.637163, 171.79 * t - 419.35)


# Levitt and Gerstein 1998, as used by Lundström et al. 2001.
PAPER = Calibration(25.0, _mu_1998, lambda n: 21.351857 * np.log(np.minimum(n, 120)) - 37.521269)
# The Pcons program, which divides the raw score by 10.
PCONS = Calibration(
    5.0, lambda n: 10 * n**0.3264 / (0.0437 * n**0.0003 + 0.079), lambda n: 10 * n / (0.0417 * n + 3.37), True
)
CLASSIC = replace(PCONS, shells=True)


class Scratch(NamedTuple):
    """Room for one search at a time. The caller fills x, y and breaks; the search leaves weights and motion."""

    x: Floats
    y: Floats
    breaks: Floats  # 1 where a pair does not follow the one before it in both chains
    weights: Floats
    similarity: Floats
    origins: Floats
    motion: Floats
    windows: Floats
    starts: Floats
    lanes: Floats


def scratch(length: int) -> Scratch:
    rows = max(length, SEED_LENGTH)
    per_lane = (rows, LANES)
    shapes = [(rows, 3), (rows, 3), rows, per_lane, per_lane, per_lane, (12, LANES), (2, SEED_LENGTH, 3, LANES)]
    return Scratch(*(np.zeros(shape, np.float32) for shape in [*shapes, (1, 12, LANES), (5, LANES)]))


@helper
def _fit_windows(first: int, seeds: int, last: int, length: int, room: Scratch) -> None:
    """Superpose on eight of `seeds` windows, whose starts are spread from 0 to `last`."""
    windows = room.windows
    for k in range(LANES):
        start = last * (2 * (first + k) + 1) // (2 * seeds)
        copy_window(room.x, start, length, windows[0], k)
        copy_window(room.y, start, length, windows[1], k)
    for i in range(length):
        store(room.weights, i * LANES, splat(1.0))
    fit(windows[0], windows[1], room.weights, length, ROUGH, room.motion)


@helper
def _find_starts(n: int, d0_squared: float, room: Scratch) -> None:
    """Superpose on short windows, relax each over all residues, and leave the best in `room.motion`."""
    x, y, weights, motion = room.x, room.y, room.weights, room.motion
    scores, best = room.lanes[0], room.lanes[1]
    store(best, 0, splat(-1.0))
    groups = min(4, 1 + n // (RESIDUES_PER_SEED * LANES))
    for group in range(groups):
        _fit_windows(group * LANES, groups * LANES, n - SEED_LENGTH, SEED_LENGTH, room)
        reweigh(x, y, n, motion, 25.0, weights)
        fit(x, y, weights, n, ROUGH, motion)
        store(scores, 0, reweigh(x, y, n, motion, d0_squared, weights))
        fit(x, y, weights, n, ROUGH, motion)
        if groups == 1:
            return
        if group == 0:
            store(best, 0, load(scores, 0))
            for row in range(12):
                store(room.starts, row * LANES, load(motion, row * LANES))
        else:
            keep_best(scores, motion, best, room.starts)
    for row in range(12):
        store(motion, row * LANES, load(room.starts, row * LANES))


@helper
def _measure(n: int, d0_squared: float, room: Scratch) -> None:
    """Each pair's 1 / (1 + d² / d0²) under the current superpositions."""
    x, y, similarity, m, d0 = room.x, room.y, room.similarity, load_motion(room.motion), splat(d0_squared)
    for i in range(n):
        store(similarity, i * LANES, d0 / (d0 + squared_distance(move(m, point(x, i)), point(y, i))))


@helper
def _choose_subsets(n: int, room: Scratch) -> None:
    """The subset with the best raw score less a price for each member, by Viterbi: 1 or 0 in `room.weights`."""
    similarity, origins, weights, breaks = room.similarity, room.origins, room.weights, room.breaks
    price, inside, best = load(room.lanes[2], 0), splat(-1.0), splat(-1.0)
    for i in range(n):
        stay, jump = inside - splat(breaks[i]) * GAP, best - GAP
        enter = maximum(jump, 0.0)
        store(origins, i * LANES, where(stay >= enter, 2.0, where(jump > 0.0, 1.0, 0.0)))
        inside = maximum(stay, enter) + (load(similarity, i * LANES) - price)
        store(weights, i * LANES, where(inside > best, 1.0, 0.0))
        best = maximum(inside, best)
    # 2: this residue is in; 1: the next record-holder is; 0: the subset is complete.
    state, size, gaps = splat(1.0), splat(0.0), splat(0.0)
    for i in range(n - 1, -1, -1):
        member = state + load(weights, i * LANES) > 1.5
        origin = load(origins, i * LANES)
        state = where(member, origin, state)
        store(weights, i * LANES, where(member, 1.0, 0.0))
        size += where(member, 1.0, 0.0)
        gaps += where(member, where(origin > 1.5, breaks[i], origin), 0.0)
    store(room.lanes[3], 0, size)
    store(room.lanes[4], 0, gaps)


@helper
def _grow_shells(n: int, room: Scratch) -> None:
    """The subset of pairs within SHELL under the current superpositions."""
    x, y, weights, breaks, m = room.x, room.y, room.weights, room.breaks, load_motion(room.motion)
    size, gaps, before = splat(0.0), splat(0.0), splat(0.0)
    for i in range(n):
        member = where(squared_distance(move(m, point(x, i)), point(y, i)) < SHELL * SHELL, 1.0, 0.0)
        store(weights, i * LANES, member)
        gaps += member * maximum(1 - before, breaks[i])
        size, before = size + member, member
    store(room.lanes[3], 0, size)
    store(room.lanes[4], 0, maximum(gaps - 1, 0.0))


@helper
def _price(statistics: Statistics, size: int, z: float) -> float:
    """What one more member must score to leave Z as it is."""
    mu, sigma = statistics.mu, statistics.sigma
    return (mu[size + 1] - mu[size] + max(z, 0.0) * (sigma[size + 1] - sigma[size])) / M


@helper
def _judge_subsets(n: int, statistics: Statistics, room: Scratch, best_z: float, best: tuple[Floats, Floats]) -> float:
    """Fit on each lane's subset and leave its Z in `room.lanes[0]`. One that beats `best_z` is copied to `best`."""
    weights, similarity, sizes, gaps = room.weights, room.similarity, room.lanes[3], room.lanes[4]
    fit(room.x, room.y, weights, n, EXACT, room.motion)
    _measure(n, statistics.d0_squared, room)
    total, winner = splat(0.0), -1
    for i in range(n):
        total += load(similarity, i * LANES) * load(weights, i * LANES)
    for k in range(LANES):
        size, penalty = int(sizes[k]), gaps[k] // 2 if statistics.whole_gap_pairs else gaps[k] * GAP
        z = room.lanes[0, k] = (M * (lane(total, k) - penalty) - statistics.mu[size]) / statistics.sigma[size]
        if z > best_z and size >= min(n, MIN_SUBSET):
            best_z, winner = z, k
    if winner >= 0:
        for i in range(n):
            best[0][i], best[1][i] = similarity[i, winner], weights[i, winner]
    return best_z


@helper
def _search_shells(n: int, statistics: Statistics, room: Scratch, best: tuple[Floats, Floats]) -> float:
    """The Pcons program's search: the pairs that lie within a wide shell after fitting on four residues."""
    best_z, last = -np.inf, n - SHELL_SEED
    seeds = -(-(last // SHELL_STRIDE + 1) // LANES) * LANES
    for first in range(0, seeds, LANES):
        _fit_windows(first, seeds, last, SHELL_SEED, room)
        _grow_shells(n, room)
        best_z = _judge_subsets(n, statistics, room, best_z, best)
    return best_z


@helper
def _search_subsets(n: int, statistics: Statistics, room: Scratch, best: tuple[Floats, Floats]) -> float:
    """From the best superpositions, alternate between choosing the best subset and fitting on it."""
    scores, prices, sizes = room.lanes[0], room.lanes[2], room.lanes[3]
    _find_starts(n, statistics.d0_squared, room)
    _measure(n, statistics.d0_squared, room)
    total, best_z = splat(0.0), -np.inf
    for i in range(n):
        total += load(room.similarity, i * LANES)
    for k in range(LANES):
        # A first guess: the subset holds a little more than the similarities add up to.
        size = min(max(n, MIN_SUBSET), max(MIN_SUBSET, int(1.1 * lane(total, k))))
        prices[k] = _price(statistics, size, (0.9 * M * lane(total, k) - statistics.mu[size]) / statistics.sigma[size])
        # Lanes often reach the same superposition, and Z can peak at two sizes.
        prices[k] *= PRICE_SPREAD[k % len(PRICE_SPREAD)]
    for attempt in range(SUBSET_ROUNDS + 6):
        _choose_subsets(n, room)
        best_z = _judge_subsets(n, statistics, room, best_z, best)
        if attempt + 1 >= SUBSET_ROUNDS and best_z > -np.inf:
            break
        for k in range(LANES):
            if sizes[k] < min(n, MIN_SUBSET):
                prices[k] = min(0.5 * prices[k], 0.2) - 0.02 * attempt * attempt
            else:
                prices[k] = _price(statistics, max(int(sizes[k]), MIN_SUBSET), scores[k])
    return best_z


@kernel
def search(n: int, statistics: Statistics, room: Scratch, best: tuple[Floats, Floats]) -> float:
    """Z of the first n pairs in `room`. `best` gets each pair's similarity under the winning fit, and the subset."""
    z = -np.inf
    if n >= SEED_LENGTH:
        if statistics.shells:
            z = _search_shells(n, statistics, room, best)
        if z == -np.inf:
            z = _search_subsets(n, statistics, room, best)
    else:
        best[0][:n], best[1][:n] = 0, 0
    return z if n >= MIN_SUBSET else -np.inf


@kernel
def significance(z: float) -> float:
    """-log10 P, where P = 1 - exp(-exp(-Z))."""
    return z / math.log(10) if z > 20 else abs(math.log10(-math.expm1(-math.exp(-z))))


@dataclass(frozen=True)
class LGscore:
    value: float
    z: float
    subset: NDArray[np.bool_]
    similarity: Floats  # of each pair: 1 / (1 + d² / d0²). With PCONS this is the S-score.


def lgscore(x: Floats, y: Floats, positions: NDArray[np.integer], calibration: Calibration = PAPER) -> LGscore:
    """Of paired CA atoms. `positions` is (n, 2), along each chain: a step of more than one in either is a gap."""
    n = len(positions)
    room = scratch(n)
    room.x[:n], room.y[:n] = centred(x), centred(y)
    room.breaks[1:n] = (np.diff(positions, axis=0) > 1).any(1)
    similarity, members = np.zeros((2, n), np.float32)
    z = search(n, calibration.tabulate(n), room, (similarity, members))
    return LGscore(significance(z), z, members > 0, similarity)
