"""How far each model agrees with the others: the networks' inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.lgscore import PAPER, SIMILAR
from foldjury.compare.matrix import all_against_all
from foldjury.modelling.threaded import Model

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Pool:
    """All that the networks may know about one query's models."""

    length: int
    servers: NDArray[np.str_]
    ranks: NDArray[np.int64]  # within the server, from 1
    scores: Floats  # the server's own
    coverage: Floats
    identity: Floats
    lgscore: Floats  # (models, models)
    overlap: Floats  # (models, models): the share of the query that two models place alike

    def subset(self, kept: NDArray[np.bool_]) -> "Pool":
        columns = {name: getattr(self, name)[kept] for name in ("servers", "ranks", "scores", "coverage", "identity")}
        pairs = np.ix_(kept, kept)
        return Pool(self.length, lgscore=self.lgscore[pairs], overlap=self.overlap[pairs], **columns)


def compare_models(models: Sequence[Model], threads: int = 1) -> Pool:
    length = len(models[0].sequence)
    matrix = all_against_all(np.stack([model.backbone[:, 1] for model in models]), PAPER, threads=threads)
    servers, ranks = np.array([model.server for model in models]), np.array([model.server_rank for model in models])
    scores, coverage, identity = np.array([(m.hit.score, m.coverage, m.identity) for m in models], np.float32).T
    return Pool(length, servers, ranks, scores, coverage, identity, matrix.lgscore, matrix.overlap / np.float32(length))


def mean_over(values: NDArray, voters: NDArray[np.bool_]) -> NDArray[np.floating]:
    """Each row's mean over its voters, itself apart; zero if there are none."""
    voters = voters & ~np.eye(len(values), dtype=bool)
    return (values * voters).sum(1) / np.maximum(voters.sum(1), 1)


def fractions(pool: Pool, cutoffs: Mapping[str, float]) -> NDArray[np.floating]:
    """The share that is similar: of all other models, those above their server's cut-off, and the first-ranked."""
    confident = pool.scores >= np.array([cutoffs.get(server, np.inf) for server in pool.servers])
    groups = np.ones_like(confident), confident, pool.ranks == 1
    return np.stack([mean_over(pool.lgscore > SIMILAR, group) for group in groups], 1)
