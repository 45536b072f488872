"""Scans of the whole library. Each runs once for a query, whichever servers start from it."""

import numpy as np
from numpy.typing import NDArray

from foldjury.align.codebook import score_tables
from foldjury.align.posterior import log_sum
from foldjury.align.scan import scan
from foldjury.servers.local.base import best_first, rescore, z_scores
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

Ranked = list[tuple[int, float]]
KEPT = 400
SEQUENCE_GAPS, SEQUENCE_SHIFT = (3.5, 0.3), 0.0
PROFILE_GAPS, PROFILE_SHIFT = (3.2, 0.2), -0.15
LABEL_GAPS, LABEL_WEIGHTS, LABEL_SHIFT = (3.5, 0.2), (0.8, 0.4, 0.4), 0.0
LEARNED_GAPS, LEARNED_SHIFT = (3.0, 0.25), 0.15
STRUCTURE_RESCORED = 250


def chains_of(*rankings: Ranked) -> list[int]:
    return list(dict.fromkeys(chain for ranking in rankings for chain, _ in ranking))


def by_sequence(search: Search) -> Ranked:
    """Z-scores of the query's profile against the templates' sequences."""
    terms = search.shared(Terms)
    scores = z_scores(search, [terms.log_odds.T + SEQUENCE_SHIFT], terms.index.residue_codes, SEQUENCE_GAPS)
    return best_first(search.chains, scores, KEPT)


def by_profile(search: Search) -> Ranked:
    """Z-scores of the query's profile against the templates' profiles."""
    terms = search.shared(Terms)
    tables = score_tables(terms.contrast, search.resources.tensors("codebooks")["profile"], PROFILE_SHIFT)
    return best_first(search.chains, z_scores(search, tables, terms.index.profile_codes, PROFILE_GAPS), KEPT)


def label_tables(terms: Terms) -> list[NDArray[np.float32]]:
    tables = terms.log_odds.T + LABEL_SHIFT, terms.dssp.T, terms.burial.T
    return [weight * table for weight, table in zip(LABEL_WEIGHTS, tables, strict=True)]


def by_labels(search: Search) -> Ranked:
    """Z-scores against the templates' sequences, secondary structure and burial."""
    terms = search.shared(Terms)
    return best_first(search.chains, z_scores(search, label_tables(terms), terms.index.residue_codes, LABEL_GAPS), KEPT)


def _scan_learned(search: Search, name: str, count: int) -> list[int]:
    terms, library = search.shared(Terms), search.library
    tables = score_tables(
        getattr(terms.query, name).vectors, search.resources.tensors("codebooks")[name], LEARNED_SHIFT
    )
    codes = getattr(terms.index, f"{name}_codes")
    scores = scan(tables, codes, library.offsets, search.chains, LEARNED_GAPS, search.threads)
    return chains_of(best_first(search.chains, scores, count))


def by_structure(search: Search) -> list[int]:
    return _scan_learned(search, "structure", STRUCTURE_RESCORED)


def by_embedding(search: Search) -> Ranked:
    """The log of the sum over all alignments, by the learned embeddings."""
    terms = search.shared(Terms)
    return rescore(search, _scan_learned(search, "embedding", KEPT), lambda chain: log_sum(*terms.embedding(chain)))
