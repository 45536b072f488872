"""The single best local alignment."""

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import kernel

Pairs = NDArray[np.int32]


@kernel
def smith_waterman(scores: NDArray[np.float32], opening: float, extension: float) -> tuple[float, Pairs]:
    """The score and the (n, 2) pairs. A gap of n residues costs opening + (n - 1) * extension."""
    n, m = scores.shape
    opened, extended, zero = np.float32(opening), np.float32(extension), np.float32(0)
    match = np.zeros((n + 1, m + 1), np.float32)
    insertion, deletion = np.zeros_like(match), np.zeros_like(match)
    best, best_row = zero, 0
    for i in range(1, n + 1):
        row, matches, insertions, deletions = scores[i - 1], match[i], insertion[i], deletion[i]
        above, above_insertions, above_deletions = match[i - 1], insertion[i - 1], deletion[i - 1]
        for j in range(m):
            matches[j + 1] = row[j] + max(max(above[j], zero), max(above_insertions[j], above_deletions[j]))
            insertions[j + 1] = max(above[j + 1] - opened, above_insertions[j + 1] - extended)
        running, top = zero, zero
        for j in range(m):
            running = max(max(matches[j] - opened, insertions[j] - extended), running - extended)
            deletions[j + 1], top = running, max(top, matches[j + 1])
        if top > best:
            best, best_row = top, i

    pairs, count = np.empty((min(n, m), 2), np.int32), 0
    i, j, state = best_row, int(np.argmax(match[best_row])), 0
    while i > 0 and j > 0:
        if state == 0:
            i, j, count = i - 1, j - 1, count + 1
            pairs[-count, 0], pairs[-count, 1] = i, j
            ways = (match[i, j], insertion[i, j], deletion[i, j])
            if max(ways) <= 0:
                break
        elif state == 1:
            i -= 1
            ways = (match[i, j] - opened, insertion[i, j] - extended, np.float32(-np.inf))
        else:
            j -= 1
            ways = (match[i, j] - opened, insertion[i, j] - extended, deletion[i, j] - extended)
        state = 0 if ways[0] >= max(ways) else 1 if ways[1] >= ways[2] else 2
    return float(best), pairs[len(pairs) - count :].copy()
