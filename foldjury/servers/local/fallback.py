"""A profile for the query when there is no ESM-2: its own residues, and those of its relatives in the library."""

import numpy as np

from foldjury.align.codebook import score_tables
from foldjury.align.viterbi import smith_waterman
from foldjury.features.profile import Profile, contrast, smooth
from foldjury.library.format import unpack_profile
from foldjury.servers.local.base import best_first, z_scores
from foldjury.servers.search import Search

BLOSUM_SHARE = 0.6
SCALE, SHIFT, GAPS = 3.5, -0.15, (3.5, 0.3)
RELATED_Z = 10.0
RELATIVES = 20


def library_profile(search: Search) -> Profile:
    own, library = search.homologues(), search.library
    if not len(search.chains):
        return own
    query = SCALE * contrast(smooth(own, BLOSUM_SHARE))
    tables = score_tables(query, search.resources.tensors("codebooks")["profile"], SHIFT)
    scores = z_scores(search, tables, search.resources.index().profile_codes, GAPS)
    borrowed = np.zeros_like(own)
    for chain, z in best_first(search.chains, scores, RELATIVES):
        if z >= RELATED_Z:
            profile = unpack_profile(library.profile[library.rows(chain)])
            i, j = smith_waterman(query @ contrast(smooth(profile)).T + SHIFT, *GAPS)[1].T
            borrowed[i] += profile[j]
    mixed = own + 3 * borrowed / np.maximum(borrowed.sum(1, keepdims=True), 1)
    return mixed / mixed.sum(1, keepdims=True)
