"""Sequence profiles: (residues, 20) amino-acid frequencies."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from foldjury.structure.alphabet import AMINO_ACIDS, UNKNOWN, encode

Profile = NDArray[np.float32]
# The mean of the bundled library's profiles.
BACKGROUND = np.array(
    [826, 146, 591, 636, 416, 704, 240, 607, 537, 945, 218, 437, 451, 366, 526, 644, 541, 681, 138, 349], np.float32
)
BACKGROUND /= BACKGROUND.sum()
BLOSUM_NATS = 0.32  # in one unit of BLOSUM62
PSEUDOCOUNTS = 0.15


@cache
def substitutions() -> Profile:
    """(21, 20): what each residue, and X, is replaced by under BLOSUM62."""
    from Bio.Align import substitution_matrices

    blosum = substitution_matrices.load("BLOSUM62")
    rows = BACKGROUND * np.exp(BLOSUM_NATS * np.array([[blosum[a, b] for b in AMINO_ACIDS] for a in AMINO_ACIDS]))
    return np.vstack([rows / rows.sum(1, keepdims=True), BACKGROUND]).astype(np.float32)


def one_hot(codes: NDArray[np.uint8]) -> Profile:
    return np.vstack([np.eye(UNKNOWN, dtype=np.float32), BACKGROUND])[codes]


def smooth(profile: Profile, share: float = PSEUDOCOUNTS) -> Profile:
    return (1 - share) * profile + share * profile @ substitutions()[:UNKNOWN]


def log_odds(profile: Profile) -> Profile:
    """(residues, 21) in nats, with zero for X. The profile must have no zeros."""
    return np.pad(np.log(profile / BACKGROUND), ((0, 0), (0, 1)))


def contrast(profile: Profile) -> Profile:
    """Square roots less the background's share: dot products of these compare two columns, and average about zero."""
    roots = np.sqrt(profile)
    return roots - np.outer(roots @ np.sqrt(BACKGROUND), np.sqrt(BACKGROUND))


def from_alignment(sequence: str, homologues: tuple[str, ...]) -> Profile:
    """Frequencies under Henikoff and Henikoff's (1994) position-based weights."""
    rows = encode("".join([sequence, *homologues])).reshape(-1, len(sequence))
    weights, present = np.zeros(len(rows)), (rows != UNKNOWN).sum(1)
    for column in rows.T:
        counts = np.bincount(column, minlength=UNKNOWN + 1)[:UNKNOWN]
        weights += np.append(1 / np.maximum(counts * np.count_nonzero(counts), 1), 0)[column]
    weights /= np.maximum(present, 1)
    counts = np.stack([np.bincount(column, weights, UNKNOWN + 1)[:UNKNOWN] for column in rows.T]) + 1e-9 * BACKGROUND
    return (counts / counts.sum(1, keepdims=True)).astype(np.float32)


def entropy(profile: Profile) -> NDArray[np.float32]:
    return -(profile * np.log(profile + 1e-9)).sum(1)
