"""LGscore2: the LGscore of a structural alignment, for two structures whatever their sequences."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.alignment import align_structures, coarse_score
from foldjury.compare.lgscore import MIN_SUBSET, PAPER, SIMILAR, lgscore, significance
from foldjury.compare.superposition import Floats
from foldjury.threads import thread_map

# A thorough alignment scores so well by chance that the 1998 constants call most unrelated pairs similar. These give
# the Gumbel distribution of their Z among unrelated chains, by `length_terms`. `foldjury train lgscore2` fits them.
LOCATION = np.array([6.931, 3.41, 0.732, 1.02])
LOG_SCALE = np.array([0.638, 0.008, 0.246, -0.138])
# The log of the coarse score at which half of all pairs are similar, and how far from it the doubt reaches.
COARSE_LIMIT, COARSE_DOUBT = np.array([3.215, 0.574, -0.052, 0.005]), 0.04
VERSION = b"1"  # of the alignment and the constants: part of the cache's key


def length_terms(n: int, m: int) -> NDArray[np.float64]:
    shorter, longer = np.clip(sorted((n, m)), MIN_SUBSET, None)
    t = np.log(shorter / 100)
    return np.array([1, t, t * t, np.log(min(longer / shorter, 10))])


def aligned_z(x: Floats, y: Floats) -> float:
    """Z by the 1998 constants, of the most significant subset of the structural alignment."""
    pairs = align_structures(x, y)
    return lgscore(x[pairs[:, 0]], y[pairs[:, 1]], pairs, PAPER).z


def lgscore2(x: Floats, y: Floats) -> float:
    """-log10 P for two CA traces."""
    terms = length_terms(len(x), len(y))
    return significance((aligned_z(x, y) - LOCATION @ terms) / np.exp(LOG_SCALE @ terms))


def similar(x: Floats, y: Floats) -> bool:
    """Whether P < 0.001. A coarse alignment decides, unless it is a close call."""
    margin = np.log(coarse_score(x, y) + 1e-6) - COARSE_LIMIT @ length_terms(len(x), len(y))
    return bool(margin > 0 if abs(margin) > COARSE_DOUBT else lgscore2(x, y) > SIMILAR)


def lgscore2_matrix(traces: Sequence[Floats], cache: Path, threads: int = 1) -> Floats:
    """All against all. `cache` is an SQLite file that keeps each pair's score under a hash of the coordinates."""
    keys = [
        blake2b(np.ascontiguousarray(trace, np.float32).data, digest_size=12, salt=VERSION).digest() for trace in traces
    ]
    by_key = dict(zip(keys, traces, strict=True))
    pairs = [(a, b) for a in by_key for b in by_key if a <= b]
    cache.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache, timeout=60)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS pairs (key BLOB PRIMARY KEY, score REAL) WITHOUT ROWID")
        rows = {
            (a, b): database.execute("SELECT score FROM pairs WHERE key = ?", (a + b,)).fetchone() for a, b in pairs
        }
        new = [pair for pair in pairs if rows[pair] is None]
        found = thread_map(lambda pair: (lgscore2(by_key[pair[0]], by_key[pair[1]]),), new, threads)
        rows.update(zip(new, found, strict=True))
        with database:
            database.executemany("INSERT OR IGNORE INTO pairs VALUES (?, ?)", ((a + b, *rows[a, b]) for a, b in new))
    return np.array([[rows[min(a, b), max(a, b)][0] for b in keys] for a in keys], np.float32)
