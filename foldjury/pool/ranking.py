"""Rank a pool by consensus: a model is as good as the others' agreement with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.clusters import cluster
from foldjury.compare.lgscore import CLASSIC, PCONS
from foldjury.compare.matrix import all_against_all
from foldjury.errors import InputError
from foldjury.pool.reading import ModelPool, Source, read_pool
from foldjury.pool.votes import independent_weights, methods
from foldjury.structure.archives import InputFile
from foldjury.structure.sequences import parse_query
from foldjury.threads import available_cores

if TYPE_CHECKING:
    from foldjury.resources import Resources

Floats = NDArray[np.float32]
MAX_ERROR = 15.0  # Å
FEW_MODELS = 10
FEW_VOTES = 5


@dataclass(frozen=True, eq=False)
class PoolModel:
    name: str
    index: int  # its row in the pool and in the matrices
    rank: int
    score: float  # 0 to 1: the predicted TM-score or, for classic, the consensus
    consensus: float  # mean S-score against the voters
    lgscore: float
    cluster: int  # from 1, largest first
    representative: bool
    errors: Floats  # Å for each target residue, NaN where the model lacks it
    p_correct: float | None


@dataclass(frozen=True, eq=False)
class Ranking:
    models: list[PoolModel]  # best first
    pool: ModelPool
    similarity: Floats  # (models, models): mean S-score over the target
    classic: bool
    notes: list[str]
    sources: list[Source]


def rank(
    sources: Source | Iterable[Source],
    *,
    sequence: str | None = None,
    chain: str | None = None,
    classic: bool = False,
    threads: int | None = None,
    resources: "Resources | None" = None,
) -> Ranking:
    """Rank the models in files, folders and archives. `classic` goes by consensus alone, as the Pcons program does."""
    listed = [sources] if isinstance(sources, str | Path | InputFile) else list(sources)
    pool = read_pool(listed, sequence and parse_query(sequence).sequence, chain)
    count, threads, notes = len(pool.names), threads or available_cores(), list(pool.notes)
    if count < 2:
        causes = "".join(f". {name}: {cause}" for name, cause in pool.skipped[:5])
        raise InputError(f"one model is too few for a consensus; {FEW_MODELS} or more are needed to trust one{causes}")
    present = ~np.isnan(pool.ca[..., 0])
    length = len(pool.target) if sequence else int(present.any(0).sum())

    if classic:
        method, weights = methods(pool.names)[0], np.ones(count, np.float32)
        method = method if method.any() else np.arange(count)
        matrix = all_against_all(pool.ca, CLASSIC, sources=method, threads=threads)
        votes, support = count - np.bincount(method)[method], matrix.support
        lgscores = np.array([row[method != own].sum() for row, own in zip(matrix.lgscore, method, strict=True)])
    else:
        weights = independent_weights(pool.ca, pool.names, threads)
        matrix = all_against_all(pool.ca, PCONS, weights=weights, threads=threads)
        # A model's copies vote for it, so one without copies must vote for itself.
        votes, support = np.full(count, weights.sum()), matrix.support + weights[:, None] * present
        lgscores = matrix.lgscore @ weights
    local = support / votes[:, None]
    scores = consensus = local.sum(1) / length
    errors = np.sqrt(PCONS.d0_squared * np.maximum(1 / np.maximum(local, 1e-6) - 1, 0)).clip(max=MAX_ERROR)
    similarity = np.divide(matrix.overlap, length, out=matrix.overlap)
    chances: Sequence[float | None] = [None] * count
    if not classic:
        from foldjury.pool.assessing import assess_pool  # with PyTorch, which `classic` need not wait for

        scores, chances, errors, remarks = assess_pool(pool, weights, similarity, resources, threads, trim=not sequence)
        notes += remarks
    errors[~present] = np.nan

    if count < FEW_MODELS:
        notes.append(
            f"{count} models are too few for a reliable consensus; give {FEW_MODELS} or more, from several methods"
        )
    elif not classic and weights.sum() < FEW_VOTES:
        notes.append(
            f"The {count} models are near-copies or share a method, and count as {weights.sum():.1f} independent ones: "
            "too few for a reliable consensus"
        )
    order = np.lexsort((pool.names, -scores))
    clusters, centres = cluster(similarity, present.sum(1) / np.float32(length), order)
    models = [
        PoolModel(
            pool.names[i],
            i,
            place + 1,
            float(scores[i]),
            float(consensus[i]),
            float(lgscores[i] / votes[i]),
            group,
            centres[group - 1] == i,
            errors[i],
            chances[i],
        )
        for place, (i, group) in enumerate(zip(order.tolist(), clusters.tolist(), strict=True))
    ]
    return Ranking(models, pool, similarity, classic, notes, listed)
