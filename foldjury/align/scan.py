"""Smith-Waterman scores of a query against a whole library.

Each template residue is four one-byte codes, and its score against a query residue is the sum of four table entries.
The query is striped over 16-bit lanes (Farrar 2007), with gaps along it closed by a prefix scan (Daily 2016).
"""

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import INT_LANES, Vector, helper, kernel, lane, load, maximum, shift, splat, store
from foldjury.threads import thread_map

STAGES = 4
CODES = 256
UNITS_PER_NAT = 24
PADDING = -2000


@helper
def _less(vector: Vector, amount: int) -> Vector:
    return vector - splat(np.int16(min(amount, 32767)))


@kernel
def _scan(
    tables: NDArray[np.int16],
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    chains: NDArray[np.int64],
    opening: int,
    extension: int,
) -> NDArray[np.float32]:
    width = tables.shape[2]
    zero, opened, extended = splat(np.int16(0)), splat(np.int16(opening)), splat(np.int16(extension))
    across_lane = width // INT_LANES * extension
    column, deletions = np.empty(width, np.int16), np.empty(width, np.int16)
    scores = np.zeros(len(chains), np.float32)
    for k, chain in enumerate(chains):
        column[:] = 0
        deletions[:] = 0
        best = carried = last = zero
        for residue in range(offsets[chain], offsets[chain + 1]):
            a, b = codes[residue, 0] * width, (CODES + codes[residue, 1]) * width
            c, d = (2 * CODES + codes[residue, 2]) * width, (3 * CODES + codes[residue, 3]) * width
            diagonal, insertion, here = shift(last, 1), zero, zero
            for i in range(0, width, INT_LANES):
                match = diagonal + (
                    (load(tables, a + i) + load(tables, b + i)) + (load(tables, c + i) + load(tables, d + i))
                )
                # The previous column still lacks the insertions that began in a lower lane.
                diagonal, carried = maximum(load(column, i), carried), carried - extended
                deletion = load(deletions, i)
                here = maximum(maximum(match, zero), maximum(deletion, insertion))
                best, gap = maximum(best, match), match - opened
                store(column, i, here)
                store(deletions, i, maximum(deletion - extended, gap))
                insertion = maximum(insertion - extended, gap)
            carried = shift(insertion, 1)
            carried = maximum(carried, _less(shift(carried, 1), across_lane))
            carried = maximum(carried, _less(shift(carried, 2), 2 * across_lane))
            carried = maximum(carried, _less(shift(carried, 4), 4 * across_lane))
            carried = maximum(carried, _less(shift(carried, 8), 8 * across_lane))
            last = maximum(here, _less(carried, across_lane - extension))
        for i in range(INT_LANES):
            scores[k] = max(scores[k], lane(best, i) / UNITS_PER_NAT)
    return scores


def scan(
    tables: list[NDArray[np.floating]],
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    chains: NDArray[np.int64],
    gaps: tuple[float, float],
    threads: int = 1,
) -> NDArray[np.float32]:
    """The best local score for each of `chains`, up to about 1,300.

    `tables[k]` is (codes, query length) and scores `codes[:, k]`. A gap of length n costs gaps[0] + (n - 1) * gaps[1].
    """
    length = tables[0].shape[1]
    padded = np.zeros((STAGES, CODES, -(-length // INT_LANES) * INT_LANES), np.int16)
    padded[0, :, length:] = PADDING
    for stage, table in zip(padded, tables, strict=False):
        stage[: len(table), :length] = np.rint(table * UNITS_PER_NAT)
    striped = np.ascontiguousarray(padded.reshape(STAGES, CODES, INT_LANES, -1).swapaxes(2, 3)).reshape(padded.shape)
    opening, extension = (round(cost * UNITS_PER_NAT) for cost in gaps)
    parts = np.array_split(chains, 4 * threads)
    return np.concatenate(
        thread_map(lambda part: _scan(striped, codes, offsets, part, opening, extension), parts, threads)
    )
