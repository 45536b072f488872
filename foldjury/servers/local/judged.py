"""Servers that rank their alignments by a small network's estimate of the model's TM-score."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldjury.align.viterbi import Pairs
from foldjury.perceptron import Perceptron, logistic
from foldjury.servers.local.base import Candidate, LocalServer, best_first
from foldjury.servers.search import Search


class Threading(NamedTuple):
    chain: int
    pairs: Pairs
    features: list[float]


class JudgedServer(LocalServer):
    @abstractmethod
    def threadings(self, search: Search) -> list[Threading]:
        """Alignments to the shortlisted templates, each with the network's inputs."""

    def candidates(self, search: Search) -> Iterator[Candidate]:
        threadings = self.threadings(search)
        judge = Perceptron.restore(search.resources.tensors("judges"), self.name)
        scores = logistic(judge.predict(np.array([threading.features for threading in threadings]))[:, 0])
        for i, score in best_first(np.arange(len(scores)), scores, len(scores)):
            yield Candidate(threadings[i].chain, score, threadings[i].pairs)


def extent(search: Search, chain: int, pairs: Pairs) -> list[float]:
    """How much of the two chains an alignment covers, and in how many pieces."""
    n, m = len(search.query.sequence), int(search.library.lengths[chain])
    gaps = np.count_nonzero((np.diff(pairs, axis=0) > 1).any(1))
    return [
        np.log(min(n, 400)),
        np.log(np.clip(m / n, 0.2, 5)),
        len(pairs) / n,
        len(pairs) / m,
        gaps / (len(pairs) + 1),
    ]
