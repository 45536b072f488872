from itertools import combinations, pairwise

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from foldjury.align.pairwise import mean_field
from foldjury.align.posterior import log_sum, posterior
from foldjury.align.scan import scan
from foldjury.align.viterbi import smith_waterman
from foldjury.structure.alphabet import AMINO_ACIDS, encode
from foldjury.structure.geometry import DISTANCE_BINS, distance_bins

MATRIX = substitution_matrices.load("BLOSUM62")
BLOSUM = np.array([[MATRIX[a, b] for b in AMINO_ACIDS] for a in AMINO_ACIDS], np.float32)


@pytest.mark.parametrize("length", [5, 16, 17, 100, 333])
def test_scan_and_smith_waterman_agree_with_biopython(library, length):
    aligner = PairwiseAligner(mode="local", substitution_matrix=MATRIX, open_gap_score=-11, extend_gap_score=-1)
    source = int(np.flatnonzero(library.lengths > 400)[0])
    query = (
        library.letters(source)[: length // 2] + "WDW" * (length > 50) * 9 + library.letters(source)[length // 2 + 9 :]
    )
    query, chains = query[:length], np.r_[source, 0:2000:100]
    codes = np.zeros((library.offsets[2001], 4), np.uint8)
    codes[:, 0] = library.sequence[: len(codes)]
    expected = [aligner.score(query, library.letters(chain)) for chain in chains]
    assert 3 * scan([BLOSUM[encode(query)].T / 3], codes, library.offsets, chains, (11 / 3, 1 / 3), 2) == pytest.approx(
        expected
    )
    for chain, best in zip(chains, expected, strict=True):
        scores = BLOSUM[encode(query)][:, library.sequence[library.rows(chain)]]
        score, pairs = smith_waterman(scores, 11.0, 1.0)
        skipped = (np.diff(pairs, axis=0) - 1).sum(1)
        assert score == scores[tuple(pairs.T)].sum() - (10 + skipped[skipped > 0]).sum() >= best


@pytest.mark.parametrize(("n", "m"), [(1, 1), (1, 4), (4, 1), (4, 5), (5, 4)])
def test_posterior_is_the_sum_over_every_alignment(n, m):
    random = np.random.default_rng(n * m)
    scores, query, template = (random.random(shape, np.float32) for shape in ((n, m), (n, 2), (m, 2)))
    total, pairs, used = 1.0, np.zeros((n, m)), [np.zeros((n, 2)), np.zeros((m, 2))]
    for size in range(1, min(n, m) + 1):
        for rows in combinations(range(n), size):
            for columns in combinations(range(m), size):
                counts = np.zeros((n, 2)), np.zeros((m, 2))
                for (i, j), (k, u) in pairwise(zip(rows, columns, strict=True)):
                    counts[0][i, 0] = counts[1][j, 0] = k - i + u - j > 2
                    counts[0][i + 1 : k, 1] = counts[1][j + 1 : u, 1] = 1
                weight = np.exp(scores[rows, columns].sum() - (counts[0] * query).sum() - (counts[1] * template).sum())
                total += weight
                pairs[rows, columns] += weight
                used = [each + weight * count for each, count in zip(used, counts, strict=True)]
    found = posterior(scores, query, template)
    assert found.log_sum == log_sum(scores, query, template) == pytest.approx(np.log(total), abs=1e-3)
    for ours, theirs in zip(found[1:], (pairs, *used), strict=True):
        assert ours == pytest.approx(theirs / total, abs=1e-3)


def test_a_long_perfect_match_does_not_overflow():
    scores, gaps = 9 * np.eye(1500, dtype=np.float32) - 4, np.full((1500, 2), 2, np.float32)
    found = posterior(scores, gaps, gaps)
    assert found.log_sum == pytest.approx(7500, abs=2)
    assert found.pairs.diagonal().min() > 0.98


def test_mean_field_by_its_definition(bromodomain):
    random, bins = np.random.default_rng(0), distance_bins(bromodomain.chain.backbone[:30])
    potential, weights = random.normal(size=(20, DISTANCE_BINS, 20)).astype(np.float32), np.zeros((20, 30), np.float32)
    weights[np.arange(20), np.arange(5, 25)] = random.uniform(0.1, 1, 20)
    expected = np.zeros((20, 30))
    for i, t in np.ndindex(20, 30):
        expected[i, t] = sum(
            weights[j, u] * potential[j, bins[u, t], i] for j, u in np.argwhere(weights) if (i - j) * (t - u) > 0
        )
    assert mean_field(potential, bins, weights) == pytest.approx(expected, abs=1e-4)
