"""Scores that depend on two aligned pairs at once: how well a template's distances suit the query."""

import numpy as np
from numpy.typing import NDArray

from foldjury.align.viterbi import Pairs
from foldjury.simd import kernel
from foldjury.structure.geometry import DISTANCE_BINS

Floats = NDArray[np.float32]
Bins = NDArray[np.uint8]
FAR = DISTANCE_BINS - 1
NEGLIGIBLE = 0.04


@kernel
def pair_sum(potential: Floats, kinds: NDArray[np.int64], bins: Bins, pairs: Pairs, separation: int) -> float:
    """The sum of potential[kinds[i], bin, kinds[j]] over aligned query residues at least `separation` apart."""
    total = 0.0
    for a in range(len(pairs)):
        table, row = potential[kinds[pairs[a, 0]]], bins[pairs[a, 1]]
        for b in range(a):
            if pairs[a, 0] - pairs[b, 0] >= separation:
                total += table[row[pairs[b, 1]], kinds[pairs[b, 0]]]
    return total


@kernel
def mean_field(potential: Floats, bins: Bins, probabilities: Floats) -> Floats:
    """What each pair would gain from `potential` (query, bin, query), given the probabilities of all other pairs."""
    n, m = probabilities.shape
    field, steps = np.zeros((m, n), np.float32), np.zeros((m + 1, n), np.float32)
    for j in range(n):
        far = potential[j, FAR]
        for u in range(m):
            weight = probabilities[j, u]
            if weight < NEGLIGIBLE:
                continue
            # Most residues are far from u, so all get that term by a running sum, and the near ones are corrected.
            for i in range(j):
                steps[0, i] += weight * far[i]
                steps[u, i] -= weight * far[i]
            for i in range(j + 1, n):
                steps[u + 1, i] += weight * far[i]
            for t in range(m):
                if bins[u, t] < FAR and t != u:
                    near, out = potential[j, bins[u, t]], field[t]
                    for i in range(np.uintp(0 if t < u else j + 1), np.uintp(j if t < u else n)):
                        out[i] += weight * (near[i] - far[i])
    for t in range(m):
        for i in range(n):
            field[t, i] += steps[t, i]
            steps[t + 1, i] += steps[t, i]
    return field.T
