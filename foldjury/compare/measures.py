"""TM-score, GDT_TS, MaxSub, lDDT and RMSD of paired CA atoms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.superposition import (
    EXACT,
    Floats,
    centred,
    fit,
    load_motion,
    move,
    point,
    squared_distance,
    superpose,
    transform,
    uncentred,
)
from foldjury.simd import LANES, bits, helper, kernel, load, maximum, splat, store, where

GDT_CUTOFFS = (1.0, 2.0, 4.0, 8.0)
MAXSUB_CUTOFF = 3.5
LDDT_RADIUS = 15.0
LDDT_TOLERANCES = (0.5, 1.0, 2.0, 4.0)
MAX_ROUNDS = 20
MAX_STARTS = 400  # for each fragment length


class Similarity(NamedTuple):
    tm_score: float
    gdt_ts: float
    maxsub: float
    matrix: NDArray[np.float64]  # the superposition with the best TM-score


def tm_d0(length: int) -> float:
    return max(0.5, 1.24 * float(np.cbrt(length - 15)) - 1.8)


@helper
def _score(x: Floats, y: Floats, d0: float, motion: Floats, squares: Floats, records: Floats, winners: Floats) -> None:
    """Raise each lane's records of TM-score, MaxSub and the four GDT counts."""
    m, d0_squared, limit = load_motion(motion), splat(d0 * d0), splat(MAXSUB_CUTOFF**2)
    tm = maxsub = splat(0.0)
    for i in range(len(x)):
        d = squared_distance(move(m, point(x, i)), point(y, i))
        store(squares, i * LANES, d)
        tm += d0_squared / (d0_squared + d)
        maxsub += where(d < limit, limit / (limit + d), 0.0)
    better = tm > load(records, 0)
    for row in range(12):
        store(winners, row * LANES, where(better, m[row], load(winners, row * LANES)))
    store(records, 0, maximum(load(records, 0), tm))
    store(records, LANES, maximum(load(records, LANES), maxsub))
    for k, cutoff in enumerate(GDT_CUTOFFS):
        count = splat(0.0)
        for i in range(len(x)):
            count += where(load(squares, i * LANES) > cutoff * cutoff, 0.0, 1.0)
        store(records, (2 + k) * LANES, maximum(load(records, (2 + k) * LANES), count))


@helper
def _select(squares: Floats, cutoff: float, weights: Floats) -> bool:
    """Keep the pairs within the cutoff, widened in any lane that has under three. Tells whether anything changed."""
    limit, changed = splat(cutoff), splat(0.0)
    for _ in range(100):
        count = splat(0.0)
        for i in range(len(squares)):
            count += where(load(squares, i * LANES) < limit * limit, 1.0, 0.0)
        if bits(count < min(3, len(squares))) == 0:
            break
        limit += where(count < 3.0, 0.5, 0.0)
    for i in range(len(squares)):
        kept = where(load(squares, i * LANES) < limit * limit, 1.0, 0.0)
        change = kept - load(weights, i * LANES)
        changed += change * change
        store(weights, i * LANES, kept)
    return bits(changed > 0.0) != 0


@kernel
def _search(x: Floats, y: Floats, d0: float, fragments: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Zhang and Skolnick's (2004) search: fit on a fragment, then on the pairs that are near, until those settle."""
    n, cutoff = len(x), min(max(d0, 4.5), 8.0)
    weights, squares = np.empty((n, LANES), np.float32), np.empty((n, LANES), np.float32)
    motion, winners = np.empty((12, LANES), np.float32), np.zeros((12, LANES), np.float32)
    records = np.zeros((2 + len(GDT_CUTOFFS), LANES), np.float32)
    for first in range(0, len(fragments), LANES):
        weights[:] = 0
        for k in range(LANES):
            start, end = fragments[min(first + k, len(fragments) - 1)]
            weights[start:end, k] = 1
        for step in range(MAX_ROUNDS + 1):
            fit(x, y, weights, n, EXACT, motion)
            _score(x, y, d0, motion, squares, records, winners)
            if not _select(squares, cutoff + 1 if step else cutoff - 1, weights) and step:
                break
    return records, winners


def similarity(x: Floats, y: Floats, length: int, starts: int = MAX_STARTS) -> Similarity:
    """Of paired atoms, for a reference of `length` residues. Fewer `starts` are faster and may score a little lower."""
    n = len(x)
    if n == 0:
        return Similarity(0.0, 0.0, 0.0, np.eye(3, 4))
    sizes = {max(n >> halvings, min(n, 4)) for halvings in range(5)} | {min(n, 4)}
    fragments = [(i, i + size) for size in sorted(sizes) for i in range(0, n - size + 1, -(-n // starts))]
    records, winners = _search(centred(x), centred(y), tm_d0(length), np.array(fragments))
    tm_score, maxsub, *counts = (records.max(1) / length).tolist()
    return Similarity(tm_score, float(np.mean(counts)), maxsub, uncentred(winners[:, records[0].argmax()], x, y))


def residue_scores(model: Floats, reference: Floats, starts: int = MAX_STARTS) -> Floats:
    """(residues, 2): lDDT, and the residue's term of the TM-score. Zero where the model lacks it."""
    scores, present = np.zeros((len(reference), 2), np.float32), ~np.isnan(model[:, 0])
    moved = transform(similarity(model[present], reference[present], len(reference), starts).matrix, model[present])
    scores[:, 0] = lddt(model, reference)[1]
    scores[present, 1] = 1 / (1 + np.square(moved - reference[present]).sum(1) / tm_d0(len(reference)) ** 2)
    return scores


def rmsd(x: Floats, y: Floats) -> float:
    return float(np.sqrt(np.square(transform(superpose(x, y), x) - y).sum(1).mean()))


@kernel
def _preserved_distances(model: Floats, reference: Floats) -> Floats:
    counts = np.zeros((2, len(reference)), np.float32)
    for i in range(len(reference)):
        for j in range(i):
            expected = found = np.float32(0)
            for axis in range(3):
                expected += (reference[i, axis] - reference[j, axis]) ** 2
                found += (model[i, axis] - model[j, axis]) ** 2
            if expected < LDDT_RADIUS**2:
                error, kept = abs(np.sqrt(expected) - np.sqrt(found)), 0.0
                for tolerance in LDDT_TOLERANCES:
                    kept += (error < tolerance) / len(LDDT_TOLERANCES)
                for residue in (i, j):
                    counts[0, residue] += kept
                    counts[1, residue] += 1
    return counts


def lddt(model: Floats, reference: Floats) -> tuple[float, Floats]:
    """CA lDDT (Mariani et al. 2013), overall and by residue. What the model lacks is NaN and keeps nothing."""
    kept, total = _preserved_distances(np.ascontiguousarray(model), np.ascontiguousarray(reference))
    return float(kept.sum() / max(total.sum(), 1)), kept / np.maximum(total, 1)
