"""How far each model agrees with the others: the inputs of the networks that rank hits alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.lgscore import PAPER
from foldjury.compare.lgscore2 import similar
from foldjury.compare.matrix import all_against_all
from foldjury.library.format import Library
from foldjury.modelling.threaded import Model
from foldjury.threads import thread_map

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
MARGIN = 15  # residues of a template beyond its hits, which are compared too
SURELY_SIMILAR = 0.7  # overlap at the same residue numbers, as a share of the smaller model


@dataclass(frozen=True, eq=False)
class Pool:
    """All that such a network may know about one query's models."""

    length: int
    servers: NDArray[np.str_]
    ranks: NDArray[np.int64]  # within the server, from 1
    scores: Floats  # the server's own
    coverage: Floats
    identity: Floats
    lgscore: Floats  # (models, models)
    overlap: Floats  # (models, models): the share of the query that two models place alike
    aligned: Mask | None = None  # (models, models, 2): whether the models, and their templates, are similar by LGscore2

    def subset(self, kept: Mask) -> "Pool":
        columns = {name: getattr(self, name)[kept] for name in ("servers", "ranks", "scores", "coverage", "identity")}
        pairs = np.ix_(kept, kept)
        aligned = None if self.aligned is None else self.aligned[pairs]
        return Pool(self.length, lgscore=self.lgscore[pairs], overlap=self.overlap[pairs], aligned=aligned, **columns)


def compare_models(models: Sequence[Model], threads: int = 1) -> Pool:
    length = len(models[0].sequence)
    matrix = all_against_all(np.stack([model.backbone[:, 1] for model in models]), PAPER, threads=threads)
    servers, ranks = np.array([model.server for model in models]), np.array([model.server_rank for model in models])
    scores, coverage, identity = np.array([(m.hit.score, m.coverage, m.identity) for m in models], np.float32).T
    return Pool(length, servers, ranks, scores, coverage, identity, matrix.lgscore, matrix.overlap / np.float32(length))


def _template_trace(models: list[Model], library: Library) -> Floats:
    """The part of the template that was hit, as a chain may have other domains; if the library lacks it, the model."""
    template, positions = models[0].hit.template, np.concatenate([model.hit.pairs[:, 1] for model in models])
    if (chain := library.index.get(template.id)) is None or library.letters(chain) != template.sequence:
        return models[0].hit.backbone[:, 1]
    return library.ca(chain)[max(positions.min() - MARGIN, 0) : positions.max() + 1 + MARGIN]


def _similar_pairs(traces: Sequence[Floats], known: Mask, wanted: Mask, threads: int) -> Mask:
    pairs, found = np.argwhere(np.triu(wanted & ~known, 1)), known.copy()
    i, j = pairs.T
    found[i, j] = found[j, i] = thread_map(lambda pair: similar(traces[pair[0]], traces[pair[1]]), pairs, threads)
    return found


def align_models(pool: Pool, models: Sequence[Model], library: Library, threads: int = 1) -> Pool:
    """Add `aligned`. Models on dissimilar templates are taken to be dissimilar."""
    names, owners = np.unique([model.hit.template.id for model in models], return_inverse=True)
    groups = [[m for m, owner in zip(models, owners, strict=True) if owner == k] for k in range(len(names))]
    sure = pool.overlap >= SURELY_SIMILAR * np.maximum(np.minimum.outer(pool.coverage, pool.coverage), 80 / pool.length)
    member = owners == np.arange(len(names))[:, None]
    known = member @ sure @ member.T | np.eye(len(names), dtype=bool)
    templates = _similar_pairs([_template_trace(group, library) for group in groups], known, ~known, threads)
    templates = templates[np.ix_(owners, owners)]
    alike = _similar_pairs([model.hit.backbone[:, 1] for model in models], sure, templates, threads)
    return replace(pool, aligned=np.stack([alike, templates], 2))


def mean_over(values: NDArray, voters: NDArray) -> NDArray[np.floating]:
    """Each row's mean over its voters, which may be weighted, itself apart; zero if there are none."""
    voters = voters * ~np.eye(len(values), dtype=bool)
    return (values * voters).sum(1) / np.maximum(voters.sum(1), 1e-6)


def fractions(pool: Pool, alike: Mask, cutoffs: Mapping[str, float]) -> NDArray[np.floating]:
    """The share that is `alike`: of all other models, those above their server's cut-off, and the first-ranked."""
    confident = pool.scores >= np.array([cutoffs.get(server, np.inf) for server in pool.servers])
    return np.stack([mean_over(alike, group) for group in (np.ones_like(confident), confident, pool.ranks == 1)], 1)
