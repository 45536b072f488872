"""Profile hidden Markov models, in the manner of SAM-T98.

The query's model scores the template's sequence and the template's model scores the query's, each by the forward
algorithm. Gaps are dearer inside helices and strands. The alignment is the posterior one of both directions together.
"""

from collections.abc import Iterator

import numpy as np

from foldjury.align.posterior import log_sum, maximum_accuracy, posterior
from foldjury.servers.local.base import Candidate, Floats, LocalServer, rescore
from foldjury.servers.local.shortlists import by_profile, by_sequence, chains_of
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search
from foldjury.structure.alphabet import THREE_STATE

SHORTLIST = 60  # from each of two scans
# Opening and extension costs in helix, strand and coil.
TRANSITIONS = np.array([[2.6, 0.25], [2.6, 0.3], [1.5, 0.15]], np.float32)[THREE_STATE]
SHIFT = -0.05
ALIGNMENT_WEIGHT, ALIGNMENT_SHIFT = 0.5, 0.3


class Hmm(LocalServer):
    name = "hmm"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        query_gaps = terms.query.dssp @ TRANSITIONS

        def gaps(chain: int) -> tuple[Floats, Floats]:
            return query_gaps, TRANSITIONS[terms.labels(chain)[1]]

        def both_ways(chain: int) -> float:
            emissions = terms.profile_sequence(chain), terms.sequence_profile(chain)
            # Every cell is an equally likely start.
            return sum(log_sum(each + SHIFT, *gaps(chain)) - np.log(each.size) for each in emissions) / 2

        shortlist = chains_of(search.shared(by_sequence)[:SHORTLIST], search.shared(by_profile)[:SHORTLIST])
        for chain, score in rescore(search, shortlist, both_ways):
            emissions = ALIGNMENT_WEIGHT * (terms.profile_sequence(chain) + terms.sequence_profile(chain))
            probabilities = posterior(emissions + ALIGNMENT_SHIFT, *gaps(chain)).pairs
            yield Candidate(chain, score, maximum_accuracy(probabilities))
