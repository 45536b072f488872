"""The sum over all local alignments, and each pair's probability.

Gap costs belong to residues. A (residues, 2) array holds the cost of opening a gap after each residue, and of leaving
it out. Opening is paid on both chains, once for whatever is skipped between two aligned pairs.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldjury.align.viterbi import Pairs, smith_waterman
from foldjury.simd import kernel

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
# A doubtful pair costs a model nothing, and is sometimes right.
WORTHWHILE = 0.004
RESCALE = 1e-100
CEILING = 1e200
MAX_SCORE = np.float32(30)


class Posterior(NamedTuple):
    log_sum: float
    pairs: Floats  # the probability of each pair
    query_gaps: Floats  # the expected use of each gap cost
    template_gaps: Floats


@njit(fastmath={"contract"}, no_cpython_wrapper=True, forceinline=True)
def _accumulate(values: Doubles, factors: Doubles) -> None:
    """values[j] += factors[j] * values[j - 1], two at a time to halve the chain of dependent steps."""
    running, n = 0.0, np.uintp(len(factors))
    for pair in range(n // np.uintp(2)):
        j, k = np.uintp(2 * pair), np.uintp(2 * pair + 1)
        first, second = values[j], values[k] + factors[k] * values[j]
        values[j] = first + factors[j] * running
        values[k] = running = second + (factors[j] * factors[k]) * running
    if n % 2:
        values[len(factors) - 1] += factors[-1] * running


@kernel
def _forward(odds: Floats, query: Doubles, template: Doubles, states: Doubles, scales: Doubles) -> float:
    """`states` is (rows, 3, m + 1): match, insertion and deletion. With two rows it keeps only the last ones."""
    n, m = odds.shape
    opening, skipping = template[0], template[1]
    states[0] = 0
    start, total, log_scale = 1.0, 1.0, 0.0
    for i in range(n):
        above, here, row = states[i % len(states)], states[(i + 1) % len(states)], odds[i]
        scale = scales[i] = RESCALE if total * RESCALE > 1 else 1.0
        opened_above, opened, skipped = query[0, i - 1], query[0, i], query[1, i] * scale
        match, insertion, deletion = here[0], here[1], here[2]
        above_match, above_insertion, above_deletion = above[0], above[1], above[2]
        match[0] = insertion[0] = deletion[0] = deletion[1] = gained = 0.0
        for j in range(m):
            match[j + 1] = row[j] * scale * (start + above_match[j] + above_insertion[j] + above_deletion[j])
            gained += match[j + 1]
        for j in range(m):
            insertion[j + 1] = skipped * (above_insertion[j + 1] + above_match[j + 1] * opened_above * opening[j])
        for j in range(m - 1):
            deletion[j + 2] = skipping[j + 1] * (insertion[j + 1] + match[j + 1] * opened * opening[j])
        _accumulate(deletion[2:], skipping[1:])
        start, total = start * scale, total * scale + gained
        if scale < 1:
            log_scale -= math.log(scale)
    return math.log(total) + log_scale


@kernel
def _backward(
    odds: Floats, query: Doubles, template: Doubles, states: Doubles, scales: Doubles, log_sum: float
) -> tuple[Floats, Floats, Floats]:
    n, m = odds.shape
    opening, skipping = template[0], template[1]
    pairs, query_gaps, template_gaps = np.empty((n, m), np.float32), np.zeros((2, n), np.float32), np.zeros((2, m))
    # What follows each cell: the next pair, an insertion, a deletion.
    paired, inserted, deleted = np.zeros(m + 1), np.zeros(m), np.zeros(m)
    following, opened_here, skipped_here = np.zeros(m + 1), template_gaps[0], template_gaps[1]
    after_match = np.empty(m)
    log_end = -np.log(scales).sum() - log_sum
    for i in range(n - 1, -1, -1):
        match, insertion, deletion, row, out = states[i + 1, 0], states[i + 1, 1], states[i + 1, 2], odds[i], pairs[i]
        end, scale, opened, skipped = math.exp(log_end), scales[i], query[0, i], query[1, i] * scales[i]
        openings = skips = 0.0
        for j in range(m - 1):
            deleted[j] = skipping[j + 1] * paired[j + 2]
        _accumulate(deleted[m - 2 :: -1], skipping[:0:-1])
        # Each loop writes one array, or LLVM will not vectorise it.
        for j in range(m):
            after_match[j] = (inserted[j] + deleted[j]) * opened * opening[j]
        for j in range(m):
            openings += match[j + 1] * after_match[j]
            opened_here[j] += match[j + 1] * after_match[j]
        for j in range(m):
            after_match[j] += end + paired[j + 1]
        for j in range(m):
            skipped_here[j] += deletion[j + 1] * (paired[j + 1] + deleted[j])
        for j in range(m):
            after_insertion = paired[j + 1] + inserted[j] + deleted[j]
            skips += insertion[j + 1] * after_insertion
            inserted[j] = after_insertion * skipped
        for j in range(m):
            out[j] = match[j + 1] * after_match[j]
        for j in range(m):
            onward = after_match[j] * row[j] * scale
            following[j] = onward if onward < CEILING else CEILING
        query_gaps[0, i], query_gaps[1, i] = openings, skips
        paired, following, log_end = following, paired, log_end + math.log(scale)
    return pairs, query_gaps.T, template_gaps.astype(np.float32).T


@kernel
def _exp(scores: Floats) -> Floats:
    """Within 1e-4, by a short series squared six times: unlike the library's exp, that is vectorised."""
    odds = np.empty_like(scores)
    for k in range(len(scores)):
        score = scores[k]
        x = (score if score < MAX_SCORE else MAX_SCORE) if score > -MAX_SCORE else -MAX_SCORE
        x, series = x * np.float32(1 / 64), np.float32(1)
        for term in range(6, 0, -1):
            series = np.float32(1) + series * (x * np.float32(1 / term))
        for _ in range(6):
            series *= series
        odds[k] = series
    return odds


def _odds(scores: Floats, query_gaps: Floats, template_gaps: Floats) -> tuple[np.ndarray, ...]:
    factors = (np.exp(-gaps.T, order="C", dtype=float) for gaps in (query_gaps, template_gaps))
    return _exp(scores.ravel()).reshape(scores.shape), *factors


def log_sum(scores: Floats, query_gaps: Floats, template_gaps: Floats) -> float:
    n, m = scores.shape
    return _forward(*_odds(scores, query_gaps, template_gaps), np.empty((2, 3, m + 1)), np.empty(n))


def posterior(scores: Floats, query_gaps: Floats, template_gaps: Floats) -> Posterior:
    n, m = scores.shape
    arguments = (*_odds(scores, query_gaps, template_gaps), np.empty((n + 1, 3, m + 1)), np.empty(n))
    total = _forward(*arguments)
    return Posterior(total, *_backward(*arguments, total))


def maximum_accuracy(probabilities: Floats) -> Pairs:
    """The alignment with most pairs expected to be right, each pair counting its probability less WORTHWHILE."""
    return smith_waterman(probabilities - np.float32(WORTHWHILE), 2 * WORTHWHILE, 0.0)[1]
