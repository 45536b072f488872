"""Threading on the distances predicted from ESM-2.

A template scores by how likely its own distances are under the query's predicted distributions. That depends on two
aligned pairs at once, so the alignment is refined by mean-field rounds, starting from the embedding's.
"""

import numpy as np

from foldjury.align.pairwise import mean_field, pair_sum
from foldjury.align.posterior import maximum_accuracy, posterior
from foldjury.errors import UnavailableError
from foldjury.servers.local.base import Floats
from foldjury.servers.local.judged import JudgedServer, Threading, extent
from foldjury.servers.local.profile_3d import by_profile_3d
from foldjury.servers.local.shortlists import by_embedding, chains_of
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search
from foldjury.structure.geometry import CONTACT_BINS, distance_bins
from foldjury.threads import thread_map

FROM_EMBEDDING, FROM_STRUCTURE = 90, 40
ROUNDS = 3
EMBEDDING_WEIGHT, DISTANCE_WEIGHT, SHIFT = 0.7, 0.08, 0.05
NEAREST = 5  # closer in sequence than this, distances say nothing
POOLED = 16  # pairs this far apart in sequence, or more, share one reference distribution
FLOOR = 0.2


def distance_potential(distances: Floats) -> Floats:
    """(residues, bins, residues): log-odds against the query's mean distribution at the same separation."""
    n = len(distances)
    separation = np.minimum(np.abs(np.arange(n)[:, None] - np.arange(n)), POOLED).astype(np.uint8)
    predicted = distances.any(2) & (separation >= NEAREST)
    reference = np.stack([distances[separation == k].sum(0) + 1e-3 for k in range(POOLED + 1)])
    reference /= reference.sum(1, keepdims=True)
    potential = np.empty((n, distances.shape[2], n), np.float32)
    for i in range(n):
        potential[i] = predicted[i] * np.log(FLOOR + (1 - FLOOR) * distances[i] / reference[separation[i]]).T
    return potential


class Contacts(JudgedServer):
    name = "contacts"

    def threadings(self, search: Search) -> list[Threading]:
        terms, library, n = search.shared(Terms), search.library, len(search.query.sequence)
        if terms.query.distances is None:
            raise UnavailableError("it needs ESM-2")
        potential, residues = distance_potential(terms.query.distances), np.arange(n)
        # What the query's own structure should score, and how sure its long-range contacts are.
        expected = np.einsum("ibj,ijb->", potential, terms.query.distances) / 2 + 1
        contacts = np.triu(terms.query.distances[..., :CONTACT_BINS].sum(2), 12)
        sureness = np.square(contacts).sum() / n

        def thread(chain: int) -> Threading:
            scores, *gaps = terms.embedding(chain)
            bins = distance_bins(library.backbone[library.rows(chain)])
            first = found = posterior(scores, *gaps)
            for _ in range(ROUNDS):
                field = mean_field(potential, bins, found.pairs)
                found = posterior(EMBEDDING_WEIGHT * scores + DISTANCE_WEIGHT * field + SHIFT, *gaps)
            pairs = maximum_accuracy(found.pairs)
            cells = tuple(pairs.T)
            fits = [pair_sum(potential, residues, bins, pairs, separation) for separation in (NEAREST, 12, 30)]
            kept = contacts[np.ix_(cells[0], cells[0])][bins[np.ix_(cells[1], cells[1])] < CONTACT_BINS + 2]
            features = [
                *(np.log1p(each.log_sum) for each in (first, found)),
                *(each.log_sum / n for each in (first, found)),
                *(each.pairs[cells].sum() / n for each in (first, found)),
                *(fit / expected for fit in fits),
                *(np.arcsinh(fit / n) for fit in fits),
                np.square(kept).sum() / (sureness * n + 1),
                np.log(expected / n),
                sureness,
                scores[cells].sum() / n,
                terms.structure(chain)[0][cells].sum() / n,
                terms.profile_sequence(chain)[cells].sum() / n,
            ]
            return Threading(chain, pairs, features + extent(search, chain, pairs))

        rankings = search.shared(by_embedding)[:FROM_EMBEDDING], search.shared(by_profile_3d)[:FROM_STRUCTURE]
        return thread_map(thread, chains_of(*rankings), search.threads)
