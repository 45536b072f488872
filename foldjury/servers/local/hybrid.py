"""Five sequence and profile variants with predicted secondary structure, merged by rank, in the manner of Inbgu."""

from collections.abc import Iterator

import numpy as np

from foldjury.align.viterbi import smith_waterman
from foldjury.features.profile import log_odds, substitutions
from foldjury.servers.local.base import Candidate, Floats, LocalServer, best_first
from foldjury.servers.local.shortlists import by_labels, by_profile, chains_of
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

SHORTLIST = 40  # from each of two scans
GAPS = (3.5, 0.2)
SECONDARY_WEIGHT = 0.4
ALIGNMENT_SHIFT = 0.1


class Hybrid(LocalServer):
    name = "hybrid"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        blosum = log_odds(substitutions())[terms.query.codes]

        def variants(chain: int) -> list[Floats]:
            sequence = blosum[:, terms.labels(chain)[0]]
            forward, backward = terms.profile_sequence(chain), terms.sequence_profile(chain)
            profiles, secondary = terms.profile_profile(chain), SECONDARY_WEIGHT * terms.secondary(chain)
            blend = (forward + backward + 2 * profiles) / 4
            return [scores + secondary for scores in (sequence, forward, backward, profiles - 0.1, blend)]

        chains = np.array(chains_of(search.shared(by_labels)[:SHORTLIST], search.shared(by_profile)[:SHORTLIST]))
        scores = np.array([[smith_waterman(v, *GAPS)[0] / np.log(v.size) for v in variants(chain)] for chain in chains])
        ranks = 1 + np.argsort(np.argsort(-scores, 0, kind="stable"), 0)
        for chain, score in best_first(chains, (scores / np.sqrt(ranks)).sum(1), len(chains)):
            yield Candidate(chain, score, smith_waterman(variants(chain)[-1] + ALIGNMENT_SHIFT, *GAPS)[1])
