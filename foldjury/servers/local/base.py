"""What the local servers share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.align.scan import scan
from foldjury.align.viterbi import Pairs
from foldjury.servers.base import MAX_HITS, MIN_PAIRS, Hit, Server
from foldjury.servers.search import Search
from foldjury.threads import thread_map

Floats = NDArray[np.float32]
NULL_SAMPLES = 400
NULL_BLOCK = 8


class Candidate(NamedTuple):
    chain: int
    score: float
    pairs: Pairs


def expected_wrong(tail: list[float], score: float, length: int, templates: int) -> float:
    """The E-value, from a server's fitted `tail`."""
    intercept, slope, power = tail
    return templates * math.exp(min(intercept + slope * score / length**power, 0))


class LocalServer(Server):
    version = "1"
    searches_parts = True

    @abstractmethod
    def candidates(self, search: Search) -> Iterable[Candidate]:
        """Best first. Only as many as needed are taken."""

    def evalue(self, search: Search, score: float) -> float | None:
        if (tail := search.resources.tensors("significance").get(self.name)) is None:
            return None
        return expected_wrong(tail.tolist(), score, len(search.query.sequence), len(search.chains))

    def search(self, search: Search) -> list[Hit]:
        shortest = min(MIN_PAIRS, len(search.query.sequence) // 2)
        usable = (c for c in (self.candidates(search) if len(search.chains) else ()) if len(c.pairs) >= shortest)
        return [search.hit(c.chain, c.pairs, c.score, self.evalue(search, c.score)) for c in islice(usable, MAX_HITS)]


def best_first(chains: NDArray[np.int64], scores: NDArray[np.floating], count: int) -> list[tuple[int, float]]:
    order = np.argsort(-scores, kind="stable")[:count]
    return list(zip(chains[order].tolist(), scores[order].tolist(), strict=True))


def rescore(search: Search, chains: Iterable[int], score: Callable[[int], float]) -> list[tuple[int, float]]:
    listed = np.fromiter(dict.fromkeys(chains), np.int64)
    parts = thread_map(lambda part: [score(c) for c in part], np.array_split(listed, search.threads), search.threads)
    return best_first(listed, np.concatenate(parts), len(listed))


def z_scores(search: Search, tables: list[np.ndarray], codes: NDArray[np.uint8], gaps: tuple[float, float]) -> Floats:
    """Scan the library, and standardise against the query shuffled in blocks, allowing for the template's length.

    Shuffles give a background however small the library, and whatever share of it is related to the query.
    """
    library, length, random = search.library, len(search.query.sequence), np.random.default_rng(0)
    shuffles = max(8, NULL_SAMPLES // len(search.chains))
    samples = random.choice(search.chains, (shuffles, NULL_SAMPLES // shuffles))
    null = []
    for sample in samples:
        blocks = (np.arange(length) + random.integers(NULL_BLOCK)) // NULL_BLOCK
        order = np.argsort(random.permutation(blocks[-1] + 1)[blocks], kind="stable")[::-1]
        null.append(scan([table[:, order] for table in tables], codes, library.offsets, sample, gaps))

    def by_length(chains: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.stack([np.ones(len(chains)), np.log(library.lengths[chains])], 1)

    line = np.linalg.lstsq(by_length(samples.ravel()), np.concatenate(null))[0]
    spread = max(float(np.std(np.concatenate(null) - by_length(samples.ravel()) @ line)), 0.5)
    scores = scan(tables, codes, library.offsets, search.chains, gaps, search.threads)
    return ((scores - by_length(search.chains) @ line) / spread).astype(np.float32)
